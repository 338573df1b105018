"""Verdicts that rest on what the compositor and its clients did."""

import csv
import gzip
import io
import itertools
import json
import math
import re

import pytest

from fence.desktop_script import GAME, IDLE, KWIN, VIDEO, Desktop
from fence.fence_script import PERIOD, late_frames
from recorder.pftrace import Trace
from support.cli import ctl, find, snapshot, spans
from support.paths import shared

STEADY = range(1, 21)
HELD = ["busy", "waiting", "blocked", "stopped"]
CAUSES = {"busy": "process", "waiting": "process", "blocked": "kernel", "stopped": "paused"}


@pytest.fixture
def desktop(scene):
    return Desktop(scene)


def verdict(scene):
    run = ctl("--file", scene.save(), "check", "--json", status=None)
    return json.loads(run.stdout)["verdict"]


def break_for(desktop, thread, how, missed, *others):
    """After STEADY, `thread` keeps `missed` of the game's frames back. Returns the next seq."""
    desktop.frames(STEADY, GAME, *others)
    seq = STEADY[-1] + missed + 1
    desktop.stall(thread, how, STEADY[-1] * PERIOD + 0.3, seq * PERIOD - 5)
    if others:
        desktop.frames(range(STEADY[-1] + 1, seq + 1), *others)
    else:
        desktop.repaint(seq)
    desktop.frames(range(seq + 1, seq + 5), GAME, *others)
    return seq


@pytest.mark.parametrize("missed", [1, 4, 300])
@pytest.mark.parametrize("how", HELD)
@pytest.mark.parametrize(("thread", "kind"), [(KWIN, "compositor"), (GAME, "client")])
def test_a_thread_that_is_seen_to_stall_is_blamed_for_any_length(
    scene, desktop, thread, kind, how, missed
):
    seq = break_for(desktop, thread, how, missed)
    section = scene.snapshot()
    assert late_frames(section) == [(seq, missed, kind)]
    assert (section["total"]["seen_late_frames"], section["total"]["freezes"]) == (1, missed > 25)
    why = scene.why()
    assert why["cause"]["process"] == ("hog" if how == "waiting" else thread.split("-")[0])
    assert (why["activity"], why["cause"]["kind"], why["inferred"]) == (how, CAUSES[how], False)
    assert ("hog" in why["verdict"]) == (how == "waiting")
    assert find(section["applications"], process="game")["total"]["stalls"] == (kind == "client")


def test_a_client_that_sleeps_a_little_is_late_but_only_by_inference(scene, desktop):
    seq = break_for(desktop, GAME, "asleep", 4)
    section = scene.snapshot()
    assert late_frames(section) == [(seq, 4, "cadence")]
    assert section["total"]["seen_late_frames"] == 0
    why = scene.why()
    assert (why["cause"]["process"], why["activity"], why["inferred"]) == ("game", "asleep", True)


def test_a_client_that_sleeps_long_has_paused(scene, desktop):
    break_for(desktop, GAME, "asleep", 40)
    section = scene.snapshot()
    total = section["crtcs"][0]["total"]
    assert (total["late_frames"], section["total"]["stalls"], section["freeze_ns"]) == (0, 0, 0)
    assert (total["interval"]["max_ns"], total["longest_gap_ns"]) == (410e6, 10e6)


def test_a_compositor_that_slept_until_there_was_input_was_idle(scene, desktop):
    desktop.frames(STEADY, GAME)
    desktop.run(KWIN, 243, 243.5, by="libinput-40")
    desktop.repaint(25)
    assert scene.snapshot()["total"]["late_frames"] == 0


def test_an_application_is_not_late_for_the_end_of_anothers_animation(scene, desktop):
    desktop.frames(range(1, 6), GAME, VIDEO)
    desktop.frames(range(6, 31), VIDEO)
    desktop.stall(GAME, "busy", 290, 345)
    desktop.repaint(35)
    assert scene.snapshot()["total"]["late_frames"] == 0


@pytest.mark.parametrize("how", [*HELD, "asleep"])
def test_a_stall_is_found_while_another_window_moves(scene, desktop, how):
    seq = break_for(desktop, GAME, how, 5, VIDEO)
    section = scene.snapshot()
    assert (section["total"]["late_frames"], section["total"]["stalls"]) == (0, 1)
    game, video = (
        find(section["applications"], process=name)["total"] for name in ("game", "video")
    )
    assert (game["stalls"], game["stalled_ns"], game["longest_gap_ns"]) == (1, 50e6, 60e6)
    assert (game["seen_stalls"], video["stalls"]) == (how != "asleep", 0)
    assert (video["frames"] - game["frames"], video["frames_per_second"]) == (5, 100)
    why = scene.why("--process", "game")
    assert (why["application"], why["activity"], why["vblank_seq"]) == ("game", how, seq)
    assert why == scene.why()
    assert why["verdict"].endswith(": hog took the CPU.") == (how == "waiting")
    assert "no part" in ctl("--file", scene.save(), "why", "--process", "video", status=1).stderr


@pytest.mark.parametrize("thread", [KWIN, GAME])
def test_a_freeze_that_goes_on_comes_first_and_breaks_a_rule(scene, desktop, thread):
    break_for(desktop, GAME, "asleep", 4)
    desktop.frames(range(30, 41), GAME)
    desktop.run(thread, 400.3, 400.4, then="T")
    scene.end(1100)
    why = scene.why()
    assert (why["in_progress"], why["activity"]) == (True, "stopped")
    assert (why["cause"]["process"], why["late_ns"]) == (thread.split("-")[0], 700e6)
    assert verdict(scene) == "warning"


def test_a_compositor_that_is_stopped_over_a_still_screen_is_not_missed(scene, desktop):
    desktop.frames(STEADY, GAME)
    desktop.run(KWIN, 2000, 2001, then="T")
    scene.end(9000)
    assert verdict(scene) == "ok"


def test_a_compositor_that_is_busy_with_one_screen_is_not_frozen_on_another(scene, desktop):
    desktop.frames(STEADY, dev="left")
    desktop.run(KWIN, 201, 1199)
    for seq in range(21, 121):
        scene.commit(seq * PERIOD - 4, seq, dev="right")
    scene.commit(1198, 120, dev="left")
    assert scene.snapshot()["total"]["late_frames"] == 0


def test_a_freeze_is_found_under_variable_refresh(scene, desktop):
    desktop.frames(STEADY, GAME, flags=4)
    desktop.stall(KWIN, "blocked", 200.3, 795)
    desktop.repaint(80, flags=4)
    section = scene.snapshot()
    assert (section["total"]["late_frames"], section["total"]["freezes"]) == (None, 1)
    assert (scene.why()["cause"]["process"], verdict(scene)) == ("kwin", "warning")


def shown_at(*rates, seconds=10):
    return sorted(
        {
            math.ceil(1 + number * 100 / rate)
            for rate in rates
            for number in range(int(rate * seconds))
        }
    )


@pytest.mark.parametrize(
    "rates",
    [[99], [97], [91], [83.3], [80], [66], [49], [40], [7], [1], [40, 50], [50, 49], [24, 30, 60]],
    ids=str,
)
def test_a_steady_rate_of_any_value_is_not_late(scene, rates):
    scene.with_bpf()
    for seq in shown_at(*rates):
        scene.commit(seq * PERIOD - 2, seq)
    total = scene.snapshot()["total"]
    assert total["late_frames"] < max(total["frames"] / 100, 1)
    assert (total["seen_late_frames"], verdict(scene)) == (0, "ok")


def test_a_player_that_keeps_its_own_pace_is_not_late_as_it_begins(scene, desktop):
    for number in range(40):
        ms = 1 + number * 11.2
        desktop.draw(GAME, ms, by=IDLE if number > 1 else KWIN)
        desktop.repaint(math.ceil((ms + 4) / PERIOD))
    section = scene.snapshot()
    assert (section["total"]["late_frames"], section["total"]["frames"]) == (0, 40)
    assert section["crtcs"][0]["total"]["longest_gap_ns"] == 2 * PERIOD * 1e6


def test_a_longer_stall_is_late_however_often_it_recurs(scene):
    scene.with_bpf()
    for seq in range(1, 400):
        if seq % 20 < 17:
            scene.commit(seq * PERIOD - 2, seq)
    total = scene.snapshot()["total"]
    assert (total["late_frames"], total["missed_vblanks"], verdict(scene)) == (19, 57, "ok")


@pytest.mark.parametrize("bpf", [True, False])
def test_a_fence_that_is_late_at_every_tenth_frame_is_no_rate(scene, bpf):
    flips = [seq for seq in range(1, 67) if seq % 11]
    for number, missed in enumerate(range(11, 66, 11), 1):
        begin = (missed - 1) * PERIOD + 1
        scene.job(GAME, (31, number), begin, begin, begin + 14)
        if bpf:
            scene.event(begin, KWIN, "hyptraced_fence_wait", f"fence=31:{number} by=poll")
    if bpf:
        scene.with_bpf()
        for seq in flips:
            scene.commit(seq * PERIOD - 2, seq)
    else:
        scene.screen(flips)
    assert late_frames(scene.snapshot()) == [(seq + 1, 1, "held") for seq in range(11, 66, 11)]


def test_the_cursor_keeps_no_cadence(scene):
    scene.with_bpf()
    for seq in [*STEADY, 25, 26]:
        scene.commit(seq * PERIOD - 2, seq, flags=8)
    total = scene.snapshot()["total"]
    assert (total["frames"], total["late_frames"]) == (22, 0)


def test_a_short_fence_is_not_blamed_for_a_long_break(scene):
    scene.with_bpf()
    for seq in STEADY:
        scene.commit(seq * PERIOD - 2, seq)
    scene.job(GAME, (31, 1), 239, 239, 241)
    scene.event(239.5, KWIN, "hyptraced_fence_wait", "fence=31:1 by=poll")
    scene.commit(248, 25)
    assert late_frames(scene.snapshot()) == [(25, 4, "cadence")]


@pytest.mark.parametrize(("flip_ms", "late"), [(3, 1), (0.1, None)], ids=["NVIDIA", "virtual"])
def test_flips_with_no_number_are_judged_if_they_wait_for_the_screen(scene, flip_ms, late):
    scene.with_bpf()
    for seq in [*STEADY, 24, 25]:
        which = f"commit={2 * seq + 1} crtc=0"
        scene.event(
            seq * PERIOD - flip_ms, KWIN, "hyptraced_commit", f"{which} flags=0 age_ns=0 dev=g"
        )
        scene.event(
            seq * PERIOD, KWIN, "hyptraced_flip", f"{which} seq=0 age_ns=0 period_ns=10000000 dev=g"
        )
    total = scene.snapshot()["total"]
    assert (total["late_frames"], total["missed_vblanks"]) == (late, late and 3)


def test_why_counts_the_frames_with_its_cause_and_draws_the_lost_time(scene, desktop):
    for number, thread in enumerate([KWIN, GAME, KWIN]):
        first = 1 + 24 * number
        desktop.frames(range(first, first + 20), GAME)
        desktop.stall(thread, "stopped", (first + 19) * PERIOD + 0.3, (first + 23) * PERIOD - 5)
        desktop.repaint(first + 23)
    text = ctl("--file", scene.save(), "why", "--text").stdout
    assert "2 of the last 3 late frames had this cause" in text
    assert [line.split()[-1] for line in text.splitlines() if "time lost" in line] == ["30.0ms"]


def test_the_csv_has_a_row_for_each_frame(scene, desktop):
    seq = break_for(desktop, GAME, "busy", 5, VIDEO)
    rows = list(csv.DictReader(io.StringIO(ctl("--file", scene.save(), "frames").stdout)))
    screen = [row for row in rows if row["of"] == "screen"]
    assert [int(row["vblank_seq"]) for row in screen] == list(range(1, seq + 5))
    assert {row["interval_ns"] for row in screen} == {"", "10000000"}
    game = list(
        csv.DictReader(
            io.StringIO(ctl("--file", scene.save(), "frames", "--process", "game").stdout)
        )
    )
    assert game == [row for row in rows if row["process"] == "game"]
    assert find(game, vblank_seq=str(seq))["interval_ns"] == "60000000"


def test_a_late_frame_keeps_its_threads_activity_and_wakeups(scene, desktop):
    break_for(desktop, GAME, "blocked", 4)
    kept = [span for span in spans(scene.save(), "--fences") if span["kind"] == "activity"]
    assert find(kept, process="game", label="blocked")["duration_ns"] == 44.5e6
    sleep = find(kept, process="kwin", label="asleep", cause_label="game")
    waker = find(kept, id=sleep["cause"])
    assert (waker["process"], waker["label"], waker["end_ns"]) == ("game", "wakes", sleep["end_ns"])


def test_the_stream_does_not_cut_a_cause(scene):
    scene.with_bpf()
    scene.job("a-long-culprit-60", (31, 1), 900, 900, 1929)
    scene.commit(901, 194, fence=(31, 1))
    text = ctl("--file", scene.save(), "stream", "--fences", "--text").stdout
    assert "+102 a-long-culprit" in text


def test_with_no_frames_why_explains_the_worst_job(scene):
    for seqno, length in enumerate((3, 40, 5), 1):
        scene.job(
            f"app{seqno}-{seqno}", (11, seqno), seqno * 100, seqno * 100, seqno * 100 + length
        )
    why = scene.why()
    assert (why["fence"], why["cause"]["process"], why["cause"]["kind"]) == ("11:2", "app2", "job")


def test_the_table_keeps_a_heavy_latecomer_and_whole_sums(scene):
    ms = seqno = 0
    for turn in range(6):
        for tid in range(1000, 1601 if turn >= 3 else 1600):
            length, seqno = (10 if tid == 1600 else 1), seqno + 1
            scene.job(f"p{tid}-{tid}", (11, seqno), ms, ms, ms + length)
            ms += length
    for detail in ([], ["--detail"]):
        rows = scene.snapshot(*detail)["processes"]
        assert (rows[0]["process"], rows[-1]["process"]) == ("p1600", "(other)")
        assert sum(row["jobs"] for row in rows) == seqno
        assert sum(row["executing_ns"] for row in rows) == ms * 1e6


def test_on_i915_the_holder_of_the_engine_is_inferred(scene):
    scene.with_bpf()
    for thread, context, added, signaled in ((GAME, 30, 100, 153), (KWIN, 20, 103, 154)):
        scene.fence(added, thread, "init", (context, 1), driver="i915")
        scene.event(
            added, thread, "i915_request_add", f"dev=0, engine=0:0, ctx={context}, seqno=1, tail=0"
        )
        scene.fence(signaled, "<idle>-0", "signaled", (context, 1), driver="i915")
    scene.commit(104, 16, fence=(20, 1))
    why = scene.why()
    assert (why["cause"]["process"], why["inferred"]) == ("game", True)


def truly_late(name):
    """By the client's presentation feedback: the vblanks missed before each that showed a frame."""
    rows = [line.split() for line in shared(f"fence/compositors/{name}.truth").open()]
    seqs = [int(row[3]) for row in rows]
    return {seq: seq - before - 1 for before, seq in itertools.pairwise(seqs) if seq - before > 1}


@pytest.mark.parametrize(
    ("name", "culprit"), [("weston-freeze", "weston"), ("weston-client-stall", None)]
)
def test_westons_late_frames_are_those_of_its_client(name, culprit):
    late = snapshot(shared(f"fence/compositors/{name}.txt.gz"))["fence"]["late_frames"]
    assert {one["vblank_seq"]: one["missed_vblanks"] for one in late} == truly_late(name)
    assert {one["cause"]["process"] for one in late} == {culprit}


def test_mutters_own_slow_frame_is_not_put_down_to_a_fence_of_a_millisecond():
    capture = shared("fence/compositors/mutter-fence-mouse.txt.gz")
    why = json.loads(ctl("--file", capture, "why", "24828").stdout)
    assert why["cause"]["process"] != "game"


@pytest.mark.parametrize("name", ["mutter-fence250", "mutter-fence-mouse"])
def test_a_client_of_mutter_has_the_frames_and_stalls_that_it_saw(name, tmp_path):
    """These were recorded on one CPU, where sched_wakeup fires in the waker as sched_waking does."""
    with gzip.open(shared(f"fence/compositors/{name}.txt.gz"), "rt") as capture:
        lines = [
            line.replace("sched_wakeup", "sched_waking") + line if "sched_wakeup" in line else line
            for line in capture
        ]
    (tmp_path / "in").write_text("".join(lines))
    truth = [line.split() for line in shared(f"fence/compositors/{name}.truth").open()]
    [game] = snapshot(tmp_path / "in")["fence"]["applications"]
    assert game["process"] == "game"
    assert game["total"]["frames"] == pytest.approx(len(truth), rel=0.03)
    assert game["total"]["seen_stalls"] == sum(row[-1] == "1" for row in truth)


def test_a_late_fence_is_found_while_another_window_moves(scene, desktop):
    desktop.frames(STEADY, GAME, VIDEO)
    scene.job(GAME, (31, 1), 191, 191, 491)
    scene.event(191.55, KWIN, "hyptraced_fence_wait", "fence=31:1 by=poll")
    desktop.frames(range(21, 51), VIDEO)
    desktop.frames(range(51, 55), GAME, VIDEO)
    total, why = scene.snapshot()["total"], scene.why()
    assert (total["late_frames"], total["stalls"], total["freezes"]) == (0, 1, 1)
    assert (why["application"], why["cause"]["fence"], why["inferred"]) == ("game", "31:1", False)


def test_an_export_of_a_late_frame_has_the_threads_activity(scene, desktop, tmp_path):
    seq = break_for(desktop, GAME, "blocked", 4)
    ctl("--file", scene.save(), "export", "--frame", seq, "-o", tmp_path / "frame.pftrace")
    trace = Trace(tmp_path / "frame.pftrace")
    assert {"blocked", "wakes"} <= {item.name for item in trace.on("Activity of game")}
    assert trace.arrows("signal", "unblocked")


def test_a_screen_has_its_connectors_name_and_mode(scene, desktop):
    mode = "crtc=0 width=2560 height=1440 period_ns=10000000 connector=DP-2 dev=card"
    scene.event(0.1, KWIN, "hyptraced_screen", mode)
    seq = break_for(desktop, KWIN, "stopped", 4)
    assert scene.why()["verdict"] == f"Frame {seq} on DP-2 was 4 refreshes (40.0 ms) late."
    text = ctl("--file", scene.save(), "snapshot", "--fences", "--text").stdout
    assert re.search(r"^DP-2 +2560x1440.100", text, re.M), text


def test_the_low_is_the_rate_of_the_slowest_hundredth(scene, desktop):
    """Of 200 intervals, 3 are of 50 ms."""
    for first in (1, 55, 109, 163):
        desktop.frames(range(first, first + 50 + (first > 160)), GAME)
        if first < 160:
            desktop.stall(GAME, "busy", (first + 49) * PERIOD + 0.3, (first + 54) * PERIOD - 9.5)
    section = scene.snapshot()
    for row in (section["crtcs"][0], section["applications"][0]):
        assert row["total"]["low_frames_per_second"] == pytest.approx(20, rel=0.02)
        assert row["total"]["interval"]["p50_ns"] == pytest.approx(10e6, rel=0.02)


def test_an_applications_threads_are_listed_beneath_it(scene, desktop):
    break_for(desktop, GAME, "blocked", 4)
    [game] = scene.snapshot()["applications"]
    [thread] = game["threads"]
    assert (thread["tid"], thread["frames"]) == (60, game["total"]["frames"])
    assert thread["blocked_ns"] == 44.5e6


def test_a_client_that_slept_for_a_busy_thread_was_held_up_by_that(scene, desktop):
    desktop.frames(STEADY, GAME)
    desktop.run(VIDEO, 192, 245)
    desktop.draw(GAME, 244.9, by=VIDEO)
    desktop.repaint(25)
    why = scene.why()
    assert (why["cause"]["process"], why["activity"], why["inferred"]) == ("video", "busy", False)


def test_a_compositor_that_is_ready_beside_an_idle_cpu_is_taken_to_be_throttled(scene, desktop):
    desktop.frames(STEADY, GAME)
    desktop.run(KWIN, 200.3, 200.4, then="R")
    desktop.switch(244, 0, "<idle>-0", "R", KWIN)
    desktop.switch(245, 0, KWIN, "S", "<idle>-0")
    desktop.repaint(25)
    why = scene.why()
    assert (why["activity"], why["cause"]["kind"], why["inferred"]) == ("throttled", "limit", True)


def test_why_takes_a_flip_that_is_stuck_before_a_late_frame(scene, desktop):
    seq = break_for(desktop, GAME, "busy", 4)
    scene.commit((seq + 5) * PERIOD, None)
    scene.end(3500)
    why = scene.why()
    assert (why["kind"], why["in_progress"], why["cause"]["kind"]) == ("stuck", True, "display")


@pytest.mark.parametrize("spare_cpu", [False, True])
def test_a_commit_that_finds_no_cpu_is_put_down_to_who_had_it(scene, desktop, spare_cpu):
    """The kernel's worker, which finishes the commit, would have taken an idle one."""
    desktop.frames(STEADY, GAME)
    desktop.run(KWIN, 206.8, 207.1)
    scene.commit(207, 24)
    for cpu, hog in [(0, "hog-99"), (1, "make-98")][: 2 - spare_cpu]:
        desktop.switch(207.2, cpu, IDLE, "R", hog)
        desktop.switch(235, cpu, hog, "S", IDLE)
    why = scene.why()
    assert (why["kind"], why["missed_vblanks"], why["inferred"]) == ("display", 3, True)
    assert why["cause"]["name"] == ("card" if spare_cpu else "hog")


def test_frames_that_wake_nobody_are_counted_after_a_long_start(scene, desktop):
    """On a busy CPU the client may draw before the compositor has gone to sleep."""
    desktop.repaint(1)
    desktop.draw(GAME, 14, work=2)
    for seq in range(2, 22):
        desktop.run(GAME, seq * PERIOD - 9.5, seq * PERIOD - 9.45, by=KWIN)
        desktop.run(KWIN, seq * PERIOD - 9, seq * PERIOD - 8)
        desktop.run(GAME, seq * PERIOD - 8.9, seq * PERIOD - 8.4, by=KWIN)
        desktop.repaint(seq)
    [game] = scene.snapshot()["applications"]
    assert (game["total"]["frames"], game["total"]["inferred_frames"]) == (20, 19)


@pytest.mark.parametrize("how", ["busy", "asleep"])
def test_a_recurring_stall_is_no_rate_though_it_costs_one_refresh(scene, desktop, how):
    """As under sway, which asks for a frame long before it needs it."""
    for first in range(1, 76, 15):
        desktop.frames(range(first, first + 13), GAME)
        desktop.stall(GAME, how, (first + 12) * PERIOD - 2, (first + 14) * PERIOD - 4)
        desktop.repaint(first + 14)
    assert [missed for _, missed, _ in late_frames(scene.snapshot())] == [1] * 5
