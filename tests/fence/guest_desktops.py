"""Real compositors on Debian's kernel, with the default configuration."""

import json

import pytest

from fence.fence_guest import await_provider
from support.desktop import Compositor, animate
from support.machine import STOCK

MACHINE = STOCK


@pytest.fixture(scope="module")
def guest(booted):
    booted.run("modprobe virtio-gpu")
    booted.restart()
    await_provider(booted, "flips", "BPF")
    return booted


def watch(compositor, seconds, meanwhile):
    """The client's own record of its frames, and how much each of our totals grew."""
    printed = compositor.guest.run(f"""
        totals() {{ sleep 1; hyptracectl snapshot | jq -c .fence.total; }}
        totals; {animate(seconds)} & {meanwhile}; wait $!; totals""")
    before, after = map(json.loads, printed.splitlines())
    assert after["complete"]
    grown = {key: after[key] - before[key] for key in ("frames", "late_frames", "missed_vblanks")}
    return compositor.presented(), grown


@pytest.mark.parametrize(
    "name", ["weston", "mutter", pytest.param("sway", marks=pytest.mark.matrix)]
)
def test_a_healthy_desktop_raises_nothing(guest, name):
    with Compositor(guest, name) as compositor:
        checks = "for _ in 1 2 3; do sleep 1; chrt -i 0 hyptracectl check >&2; done"
        frames, grown = watch(compositor, 4, checks)
        print(len(frames), grown, [frame for frame in frames if frame.missed], frames[:3])
        assert len(frames) > 200 and not any(frame.missed for frame in frames)
        assert grown["late_frames"] == 0
        # The first frame, one whose feedback came too late, and the window's going.
        assert len(frames) < grown["frames"] <= len(frames) + 4
    assert guest.ctl("incidents")["incidents"] == []


def test_the_frames_that_a_stopped_weston_misses_are_the_clients_own(guest):
    with Compositor(guest, "weston") as weston:
        stop = f"kill -STOP {weston.pid}; sleep 0.06; kill -CONT {weston.pid}"
        frames, grown = watch(weston, 3, f"sleep 0.5; for _ in 1 2 3; do sleep 0.5; {stop}; done")
        late = guest.ctl("snapshot --detail")["fence"]["late_frames"]
    truth = {frame.seq: frame.missed for frame in frames if frame.missed}
    assert len(truth) == grown["late_frames"] == 3
    assert truth.items() <= {one["vblank_seq"]: one["missed_vblanks"] for one in late}.items()
