"""Weston and Mutter on Debian's kernel, with the default configuration.

The truth is the client's own presentation feedback, and what the test did to whom.
guest_compositors.py has many more scenes.
"""

import json

import pytest

from fence.desktop_run import Desktop, beside_video, game
from support.cli import find
from support.machine import STOCK

MACHINE = STOCK


@pytest.fixture(scope="class")
def desktop(request, booted):
    with Desktop(booted, request.cls.COMPOSITOR) as compositor:
        yield compositor


def planned_breaks(run):
    print([(one.missed, one.blamed) for one in run.breaks], run.game["total"])
    assert run.false_reports == []
    assert run.game["total"]["frames"] == pytest.approx(len(run.shown), abs=6)
    return [one for one in run.breaks if one.planned]


class Healthy:
    """These come first, as `check` remembers the last 10 s."""

    def test_a_healthy_desktop_raises_nothing(self, desktop):
        run = desktop.watch_health(game("-n 210"))
        assert len(run.shown) > 205 and (run.breaks, run.false_reports) == ([], [])
        assert len(run.troubles) < len(run.shown) / 100
        assert (run.verdicts, run.incidents) == ({"ok"}, [])
        # The rest show the window's coming and going.
        assert len(run.shown) < run.growth("frames") <= len(run.shown) + 5
        assert run.game["total"]["frames"] == pytest.approx(len(run.shown), abs=6)
        assert run.fence["crtcs"][0]["connector"] == "Virtual-1"

    def test_fifty_frames_a_second_are_not_late(self, desktop):
        run = desktop.watch_health(game("-r 50 -n 125"))
        assert len(run.troubles) <= 1 and all(one["inferred"] for one in run.troubles)
        assert run.game["total"]["frames_per_second"] == pytest.approx(50, rel=0.05)
        assert run.verdicts == {"ok"}


class TestWeston(Healthy):
    COMPOSITOR = "weston"

    def test_a_stopped_compositor_is_a_freeze_meanwhile_and_afterwards(self, desktop):
        """Rules save one incident a minute, so this comes before the stalls that add up to one."""
        if desktop.earlier_incidents:
            desktop.run("sleep 61")
        run = desktop.watch(
            f"""{game("-n 30 -s freeze -l 1200")} &
            until pgrep -x -r T weston >/dev/null; do sleep 0.1; done
            sleep 0.5; hyptracectl why >why.json; wait $!""",
        )
        meanwhile = json.loads(desktop.run("cat why.json"))
        assert (meanwhile["in_progress"], meanwhile["cause"]["process"]) == (True, "weston")
        [frozen] = planned_breaks(run)
        assert frozen.blamed == ("weston", "stopped")
        assert frozen.report["missed_vblanks"] == frozen.missed
        known = len(desktop.earlier_incidents)
        listed = desktop.guest.until(lambda reply: len(reply["incidents"]) > known, "incidents")
        assert max(listed["incidents"], key=lambda one: one["id"])["rule"] == "freeze"

    @pytest.mark.parametrize("workers", ["--fifo 3", "--other 0"])
    def test_a_client_that_computes_is_late_itself_or_holds_up_a_commit(self, desktop, workers):
        run = desktop.watch(f"schedule_workers {workers}; " + game("-n 56 -s compute -l 55"))
        breaks = planned_breaks(run)
        assert len(breaks) == 3 and all(one.blamed == one.computing for one in breaks)
        assert all(one.report["inferred"] == one.held_back for one in breaks)
        assert "fifo" in workers or any(one.held_back for one in breaks)

    @pytest.mark.parametrize(("how", "activity"), [("block", "blocked"), ("sleep", "asleep")])
    def test_a_clients_stalls_are_put_down_to_it(self, desktop, how, activity):
        breaks = planned_breaks(desktop.watch(game(f"-n 56 -s {how} -l 55")))
        assert [one.blamed for one in breaks] == [("game", activity)] * 3
        assert {one.report["inferred"] for one in breaks} == {how == "sleep"}

    def test_a_clients_stalls_are_found_beside_a_moving_window(self, desktop):
        run = desktop.watch(beside_video(game("-n 42 -s block -l 250"), 90))
        assert [one.blamed for one in planned_breaks(run)] == [("game", "blocked")] * 2
        assert find(run.fence["applications"], process="video")["total"]["stalls"] == 0

    def test_the_process_that_takes_the_cpu_is_the_cause(self, desktop):
        [hogged] = planned_breaks(desktop.watch(game("-n 30 -s hog -l 100")))
        assert hogged.blamed == ("rival", "waiting")
        assert "rival" in hogged.report["why"]["verdict"]

    def test_the_frames_that_a_stopped_compositor_misses_are_the_clients_own(self, desktop):
        breaks = planned_breaks(desktop.watch(game("-n 56 -s freeze -l 60")))
        assert [one.blamed for one in breaks] == [("weston", "stopped")] * 3
        assert all(one.report["missed_vblanks"] == one.missed for one in breaks)


class TestMutter(Healthy):
    COMPOSITOR = "mutter"
