"""Who is blamed under a real Weston, with the default configuration.

The truth is the client's own presentation feedback, and what the test did to whom.
"""

import json

import pytest

from fence.fence_guest import await_provider
from support.cli import find
from support.desktop import Compositor, animate
from support.machine import STOCK

MACHINE = STOCK
# Frames of a window that opens have no rate to break yet.
OPENING = 10


@pytest.fixture(scope="module")
def desktop(booted):
    booted.run("modprobe virtio-gpu")
    booted.restart()
    await_provider(booted, "flips", "BPF")
    with Compositor(booted, "weston") as compositor:
        yield compositor


class Run:
    """A client named game draws for a while; this is what it saw, and what we reported."""

    def __init__(self, desktop, seconds, stall=None, meanwhile=":"):
        printed = desktop.guest.run(f"""
            {animate(seconds, stall=stall, name="game")} & {meanwhile}
            wait; sleep 0.2; hyptracectl snapshot --fences --detail""")
        self.fence = json.loads(printed)["fence"]
        self.frames = desktop.presented()
        self.breaks = [frame.missed for frame in self.frames[OPENING:] if frame.missed > 1]
        self.troubles = [
            trouble
            for trouble in self.fence["late_frames"] + self.fence["stalls"]
            if self.frames[OPENING].seq <= trouble["vblank_seq"] <= self.frames[-1].seq
        ]
        games = [row for row in self.fence["applications"] if row["process"] == "game"]
        self.game = max(games, key=lambda row: row["pid"])["total"]
        print(len(self.frames), self.breaks, self.blamed(), self.game)

    def blamed(self):
        return [(trouble["cause"]["process"], trouble["activity"]) for trouble in self.troubles]


def test_fifty_frames_a_second_are_not_late(desktop):
    run = Run(desktop, 2.5, "pace 20 1")
    assert len(run.frames) > 110 and len(run.troubles) <= 1
    assert all(trouble["inferred"] for trouble in run.troubles)
    assert run.game["frames_per_second"] == pytest.approx(50, rel=0.05)
    assert desktop.guest.ctl("check --json")["verdict"] == "ok"


@pytest.mark.parametrize(
    ("how", "activity"), [("compute", "busy"), ("block", "blocked"), ("sleep", "asleep")]
)
def test_a_clients_stalls_are_put_down_to_it(desktop, how, activity):
    run = Run(desktop, 1.6, f"{how} 55 30")
    assert len(run.breaks) >= 2
    assert run.blamed() == [("game", activity)] * len(run.breaks)
    assert {trouble["inferred"] for trouble in run.troubles} == {how == "sleep"}
    assert run.game["frames"] == pytest.approx(len(run.frames), abs=6)


def test_a_clients_stalls_are_found_beside_a_moving_window(desktop):
    video = animate(2, "/tmp/other", name="video")
    run = Run(desktop, 2, "block 250 40", meanwhile=video)
    assert len(run.breaks) >= 2
    assert run.blamed() == [("game", "blocked")] * len(run.breaks)
    assert find(run.fence["applications"], process="video")["total"]["stalls"] == 0


def test_the_process_that_takes_the_cpu_is_the_cause(desktop):
    hog = "sleep 0.6; chrt -f 50 timeout 0.1 chrt -f 40 md5sum /dev/zero || true"
    run = Run(desktop, 1.2, meanwhile=hog)
    assert len(run.breaks) == 1
    assert run.blamed() == [("md5sum", "waiting")]
    assert "md5sum" in run.troubles[0]["why"]["verdict"]


def test_a_stopped_compositor_is_a_freeze_meanwhile_and_afterwards(desktop):
    stop = f"""sleep 0.6; kill -STOP {desktop.pid}; sleep 0.7
        hyptracectl why >/tmp/why.json; kill -CONT {desktop.pid}"""
    run = Run(desktop, 2, meanwhile=stop)
    meanwhile = json.loads(desktop.guest.run("cat /tmp/why.json"))
    assert (meanwhile["in_progress"], meanwhile["cause"]["process"]) == (True, desktop.name)
    assert run.blamed() == [(desktop.name, "stopped")]
    assert [run.troubles[0]["missed_vblanks"]] == run.breaks
    desktop.guest.until(
        lambda reply: "freeze" in [one["rule"] for one in reply["incidents"]], "incidents"
    )
