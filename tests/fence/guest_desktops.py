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
    """The client's own Frames, the count of ours, and our late ones.

    Lateness is left out where the window opens and closes: those frames are not the client's.
    """
    printed = compositor.guest.run(f"""
        snapshot() {{ hyptracectl snapshot --detail | jq -c '{{daemon, fence}}'; }}
        snapshot; {animate(seconds)} & {meanwhile}; wait $!; sleep 1; snapshot""")
    before, after = map(json.loads, printed.splitlines())
    began_ns, fence = before["daemon"]["now_ns"], after["fence"]
    assert fence["total"]["complete"]
    late = {
        frame["vblank_seq"]: frame["missed_vblanks"]
        for frame in fence["late_frames"]
        if 0.5 < (frame["shown_ns"] - began_ns) / 1e9 < seconds
    }
    count = fence["total"]["frames"] - before["fence"]["total"]["frames"]
    return compositor.presented(), count, late


@pytest.mark.parametrize(
    "name", ["weston", "mutter", pytest.param("sway", marks=pytest.mark.matrix)]
)
def test_a_healthy_desktop_raises_nothing(guest, name):
    with Compositor(guest, name) as compositor:
        # Its start, from a cold disk and with shaders to compile, has true freezes.
        guest.run("sleep 11; for _ in $(seq 30); do ! hyptracectl check || break; sleep 1; done")
        earlier = guest.ctl("incidents")["incidents"]
        checks = "for _ in 1 2 3; do sleep 1; chrt -i 0 hyptracectl check >&2; done"
        frames, count, late = watch(compositor, 4, checks)
    print(len(frames), count, late, [(at, one) for at, one in enumerate(frames) if one.missed])
    assert len(frames) > 200 and not any(frame.missed for frame in frames[10:])
    assert late == {}
    # The first frame, those whose feedback came too late, and the window's going.
    assert len(frames) < count <= len(frames) + 5
    assert guest.ctl("incidents")["incidents"] == earlier


def test_the_frames_that_a_stopped_weston_misses_are_the_clients_own(guest):
    with Compositor(guest, "weston") as weston:
        stop = f"kill -STOP {weston.pid}; sleep 0.06; kill -CONT {weston.pid}"
        frames, _, late = watch(weston, 3, f"sleep 0.5; for _ in 1 2 3; do sleep 0.5; {stop}; done")
    assert late == {frame.seq: frame.missed for frame in frames[10:] if frame.missed}
    assert len(late) == 3
