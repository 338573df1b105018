"""Xorg with no compositor, and a client that paces itself. X gives no presentation feedback, so
the truth is what the test did."""

import pytest

from fence.desktop_run import documents
from fence.fence_guest import await_provider
from support.machine import STOCK

MACHINE = STOCK
pytestmark = pytest.mark.matrix
START = """
    printf '%s\\n' 'Section "Device"' 'Identifier "screen"' 'Driver "modesetting"' \\
        'Option "AccelMethod" "none"' EndSection >/tmp/xorg.conf
    systemd-run -q --collect -u xorg Xorg :1 vt7 -noreset -config /tmp/xorg.conf
    until [ -e /tmp/.X11-unix/X1 ]; do systemctl -q is-active xorg; sleep 0.2; done
    DISPLAY=:1 timeout 3 ico -sleep 0.02 || [ $? = 124 ]; sleep 11"""


@pytest.fixture(scope="module")
def guest(booted):
    booted.run("""
        modprobe virtio-gpu; systemctl start systemd-udevd; udevadm trigger --settle -s drm""")
    booted.restart()
    await_provider(booted, "flips", "BPF")
    booted.run(START, 400)
    yield booted
    booted.run("systemctl stop xorg")


def beside_ico(guest, pause_s, script):
    """The last 10 s of the fences, and `check`, after a script that runs while ico draws."""
    printed = guest.run(
        f"""{{
        DISPLAY=:1 ico -sleep {pause_s} -size 40x40 >/dev/null & sleep 1
        {script}
        {{ hyptracectl snapshot --fences; hyptracectl check --json || true; }} >/tmp/said
        kill $!; cat /tmp/said; }}""",
        400,
    )
    snapshot, health = documents(printed)
    print(snapshot["fence"]["last_10s"], health["summary"])
    return snapshot["fence"]["last_10s"], health


@pytest.mark.parametrize("pause_s", [0.02, 0.033])
def test_a_client_that_paces_itself_raises_nothing(guest, pause_s):
    counts, health = beside_ico(guest, pause_s, "sleep 3")
    assert health["verdict"] == "ok" and counts["frames"] > 100
    assert counts["late_frames"] < counts["frames"] / 100


def test_a_stopped_server_is_a_freeze(guest):
    script = "pkill -STOP -x Xorg; sleep 0.6; pkill -CONT -x Xorg; sleep 1.5"
    counts, _ = beside_ico(guest, 0.02, script)
    why = guest.ctl("why")
    assert (counts["freezes"], why["cause"]["process"], why["activity"]) == (1, "Xorg", "stopped")
