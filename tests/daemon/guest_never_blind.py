"""Hangs and freezes in a storm and across a restart, under the default budget."""

import json

import pytest

from fence.fence_guest import await_provider, fence_when
from support.bench import NO_HALT_POLLING
from support.cli import find
from support.machine import prepare
from support.paths import SOURCE

STORMS = {
    "fence": "fences paced 12000",
    "hyp": "vmload --name storm --cpu 1 --seconds 500 --halt-us 150",
}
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


def shedding(status):
    budget = status["daemon"]["budget"]
    return [name for name in ("hyp", "fence", "etm") if budget[f"{name}_duty"] < 1]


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
    # Neither an eventfd nor a flip tells its age.
    stuck = fence_when(guest, lambda fence: fence["in_doubt"] == 0)["stuck"]
    assert find(stuck, kind="flip")["process"] == "compositor"
    waiters = {
        (waiter["process"].partition("/")[0], waiter["how"])
        for one in stuck
        for waiter in one["waiters"]
    }
    assert waiters == {
        ("by-sync-file", "poll"),
        ("by-dma-buf", "poll"),
        ("by-syncobj", "syncobj"),
        ("by-eventfd", "syncobj"),
        ("kworker", "wait"),
    }
    # A compositor that is killed may wait in close() for a commit that only its exit would free.
    guest.run("touch /tmp/release; pkill -USR1 -x game")
    frames.wait()
    hangs.wait()
    fence_when(guest, lambda fence: not fence["stuck"] and not fence["in_doubt"])


def load_long_jobs(guest, timeout_ms):
    guest.put(prepare("build-module", str(SOURCE / "tests/fence/long_jobs")) / "long_jobs.ko")
    guest.run(f"""
        modprobe -a vgem virtio-gpu gpu-sched; rm -f /tmp/release
        [ -e /dev/long_jobs ] || insmod long_jobs.ko
        echo {timeout_ms} >/sys/module/long_jobs/parameters/timeout_ms""")


@pytest.mark.matrix
def test_waits_for_lawful_long_jobs_are_healthy_after_a_restart(guest):
    load_long_jobs(guest, 3_600_000)
    jobs = guest.start("fences jobs /tmp/release")
    guest.run("until pgrep by-eventfd; do sleep 0.1; done; sleep 2.5")
    guest.restart()
    guest.run("for _ in 1 2 3 4; do hyptracectl check; sleep 1; done")
    fence = guest.ctl("snapshot")["fence"]
    # Six jobs, and the array or chain link of three waits.
    assert (fence["watched"], fence["total"]["stuck_episodes"]) == (9, 0)
    guest.run("touch /tmp/release")
    jobs.wait()
    fence_when(guest, lambda fence: fence["watched"] == 0)


@pytest.mark.matrix
def test_a_job_past_its_timeout_is_found_though_nobody_waits(guest):
    load_long_jobs(guest, 2000)
    job = guest.start("fences job /tmp/release")
    guest.run("sleep 2.5")
    guest.restart()
    assert check(guest)["verdict"] in ("warning", "critical"), job.stderr
    fence_when(guest, lambda fence: fence["hung"] == 1)
    guest.run("touch /tmp/release")
    job.wait()
    fence_when(guest, lambda fence: fence["watched"] == 0)


@pytest.mark.matrix
@pytest.mark.parametrize("storm", STORMS)
def test_a_storm_hides_no_hang_and_no_freeze(guest, storm):
    guest.run(f"modprobe vkms; rm -f /tmp/release; {NO_HALT_POLLING}")
    guest.restart()
    await_provider(guest, "flips", "BPF")
    guest.run(f"systemd-run -q --unit storm {STORMS[storm]}")
    try:
        # Ten seconds' worth of the budget go first, and a guest second of this takes ten of ours.
        assert shedding(guest.until(shedding, "status", 300)) == [storm]
        shown = guest.run("frames -r 30 -n 60 -e 12 -l 250; sleep 0.5", 300)
        snapshot = guest.ctl("snapshot")
        late = {one["vblank_seq"]: one for one in snapshot["fence"]["late_frames"]}
        print(snapshot["fence"]["last_10s"], guest.run("hyptracectl status --text"))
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
        guest.until(shedding, "status", 300)
    finally:
        calm = guest.run("systemctl stop storm; sleep 5; hyptracectl status")
    assert not shedding(json.loads(calm))
