"""What the guest tests of fences share."""

import json

from support.cli import find, wait_for
from support.guest import Setting

FENCES_ALONE = Setting(
    "[hyp]\nenabled = no\n[etm]\nenabled = no", why="each of the many starts takes half as long"
)
PATIENT = Setting(
    "[fence]\nidle_after = 2s", why="a busy host delays timers, and the workload calls that late"
)
FRAMES = "frames -r 30 -l 80"


def sources(guest):
    fence = find(guest.ctl("status")["collectors"], collector="fence")
    return {source["source"]: source for source in fence["sources"]}


def await_provider(guest, source, provider):
    def holds(status):
        listed = find(status["collectors"], collector="fence")["sources"]
        return provider in (find(listed, source=source)["provider"] or "")

    guest.until(holds, "status", 45)


def fence_when(guest, condition):
    """The fence section of the first snapshot for which the condition holds."""
    return guest.until(lambda reply: condition(reply["fence"]), "snapshot --detail", 25)["fence"]


def show_frames(guest, command):
    """Returns the workload's own record, and the snapshot once it has as many frames."""
    before = guest.ctl("snapshot")["fence"]["total"]["frames"]
    frames = [json.loads(line) for line in guest.run(command).splitlines()]
    last = f"hyptracectl why {frames[-1]['vblank']}"
    wait_for(lambda: guest.attempt(last).status == 0, 30, "the last frame")
    section = guest.ctl("snapshot --detail")["fence"]
    # Putting the first buffer on the screen, and taking the last one off, may be frames too.
    assert 0 <= section["total"]["frames"] - before - len(frames) <= 2
    return frames, section


def is_steady(frames, index):
    """As docs/fences.md has it: at least 3, and three quarters, of the last 8 were on the beat."""
    history = [frame["missed"] == 0 for frame in frames[max(index - 8, 1) : index]]
    return sum(history) >= 3 and sum(history) * 4 >= len(history) * 3


def check_late_frames(frames, section, kind):
    """Holds the report to the flips that the workload saw; returns the planned ones' entries."""
    shown = {frame["vblank"] for frame in frames}
    late = {one["vblank_seq"]: one for one in section["late_frames"] if one["vblank_seq"] in shown}
    planned = []
    for index, frame in enumerate(frames[1:], 1):
        reported = late.get(frame["vblank"], {"missed_vblanks": 0})
        # With no fence to blame it may be a part of the rate, or a sleep until an interrupt.
        if is_steady(frames, index) and (frame["planned"] or "cause" in reported):
            assert reported["missed_vblanks"] == frame["missed"], (frame, reported)
        assert reported["missed_vblanks"] <= frame["missed"], (frame, reported)
        if frame["planned"] and (is_steady(frames, index) or "cause" in reported):
            cause = reported["cause"]
            assert (reported["kind"], cause["timeline"], cause["process"]) == (
                kind,
                "game",
                "game",
            ), reported
            assert cause["pid"] == frame["game"]
            planned.append(reported)
    missed = sum(frame["missed"] > 0 for frame in frames)
    print(f"{missed} late by the flips, {len(late)} reported, {len(planned)} of them planned")
    assert len(planned) >= sum(frame["planned"] for frame in frames) * 3 // 4
    return planned
