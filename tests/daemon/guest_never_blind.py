"""Hangs and freezes in a storm and across a restart, under the default budget."""

import json

import pytest

from fence.fence_guest import await_provider, fence_when
from support.cli import find

# Prints the guest's seconds until `check` exits with that status, for 10 s at most.
AWAIT_STATUS = """
    await_status() {
        local start=$EPOCHREALTIME status
        for _ in $(seq 40); do
            status=0; hyptracectl check >/tmp/check || status=$?
            [ $status != $1 ] || break
            sleep 0.25
        done
        awk "BEGIN { print $EPOCHREALTIME - $start }"
    }
"""


def rule(health, name):
    return find(health["rules"], rule=name)["verdict"]


def is_shedding(status):
    return status["daemon"]["budget"]["fence_duty"] < 1


def check(guest):
    return json.loads(guest.attempt("hyptracectl check --json").stdout)


def test_waits_that_began_before_the_daemon_are_found(guest):
    guest.run("modprobe vkms; modprobe vgem; modprobe virtio-gpu; rm -f /tmp/release")
    hangs = guest.start("fences hangs /tmp/release")
    frames = guest.start("frames -n 3 -e 3 -l 500000")
    guest.run(
        "until grep -qs dma_fence_default_wait /proc/[0-9]*/stack; do sleep 0.1; done; sleep 2.5"
    )
    guest.restart()
    assert rule(check(guest), "stuck_fence") == "critical"
    stuck = guest.ctl("snapshot")["fence"]["stuck"]
    waiters = {
        (waiter["process"].partition("/")[0], waiter["how"])
        for one in stuck
        for waiter in one["waiters"]
    }
    assert waiters == {
        ("by-sync-file", "poll"),
        ("by-dma-buf", "poll"),
        ("by-syncobj", "syncobj"),
        ("kworker", "wait"),
    }
    # A compositor that is killed may wait in close() for a commit that only its exit would free.
    guest.run("touch /tmp/release; pkill -USR1 -x game")
    frames.wait()
    hangs.wait()
    fence_when(guest, lambda fence: (fence["total"]["stuck"], fence["in_doubt"]) == (0, 0))


@pytest.mark.matrix
def test_a_storm_hides_no_hang_and_no_freeze(guest):
    guest.run("modprobe vkms; rm -f /tmp/release")
    guest.restart()
    await_provider(guest, "flips", "BPF")
    guest.run("systemd-run -q --unit storm fences paced 12000")
    try:
        guest.until(is_shedding, "status")
        shown = guest.run("frames -r 30 -n 60 -e 12 -l 250; sleep 0.5", 300)
        snapshot = guest.ctl("snapshot")
        late = {one["vblank_seq"]: one for one in snapshot["fence"]["late_frames"]}
        print(snapshot["daemon"]["budget"], snapshot["fence"]["last_10s"])
        for frame in map(json.loads, shown.splitlines()):
            if frame["planned"]:
                assert late[frame["vblank"]]["missed_vblanks"] == frame["missed"]

        seconds = guest.run(
            f"{AWAIT_STATUS}\nsystemd-run -q --unit hang fences stuck /tmp/release; await_status 2",
            300,
        )
        print(f"critical after {seconds.strip()} s")
        assert float(seconds) < 5
        assert rule(check(guest), "stuck_fence") == "critical"
        guest.run("systemctl restart hyptraced", 300)
        assert rule(check(guest), "stuck_fence") == "critical"
        guest.run("touch /tmp/release")
        fence_when(guest, lambda fence: fence["total"]["stuck"] == 0)
        guest.until(is_shedding, "status")
    finally:
        guest.run("systemctl stop storm")
    assert not is_shedding(json.loads(guest.run("sleep 5; hyptracectl status")))
