"""Which frames are late, and whom `why` blames."""

import pytest

from fence.fence_script import PERIOD, late_frames
from support.cli import ctl, find

STEADY = list(range(2, 12))


def steady_commits(scene):
    scene.with_bpf()
    for seq in STEADY:
        scene.commit(seq * PERIOD - 8, seq)


def test_the_process_that_held_the_ring_is_blamed_not_the_one_that_queued(scene):
    steady_commits(scene)
    for seqno, done in enumerate((115, 120, 124), 1):
        scene.job("blender-77", (21, seqno), 108, 109 + seqno / 10, done)
    scene.job("firefox-88", (31, 1), 111, 111.5, 127)
    scene.commit(112, 13, fence=(31, 1))
    why = scene.why()
    assert (why["vblank_seq"], why["missed_vblanks"], why["kind"]) == (13, 1, "fence")
    assert (why["cause"]["process"], why["cause"]["timeline"]) == ("blender", "gfx")
    assert [(step["process"], step["state"]) for step in why["path"]] == [
        ("blender", "running"),
        ("firefox", "queued"),
        ("firefox", "running"),
        ("kwin", "commit"),
        ("kwin", "flip"),
    ]
    assert why["path"][0]["jobs"] == 3
    assert not why["inferred"]


def test_the_path_follows_a_dependency_to_another_ring(scene):
    steady_commits(scene)
    scene.job("ffmpeg-66", (41, 1), 110, 110.5, 131, ring="vcn")
    scene.job("mpv-67", (31, 1), 111, 131.2, 133, needs=[(41, 1)])
    scene.commit(112, 14, fence=(31, 1))
    why = scene.why()
    assert (why["missed_vblanks"], why["cause"]["process"]) == (2, "ffmpeg")
    assert find(why["path"], state="blocked")["process"] == "mpv"
    assert find(why["path"], cause=True)["reason"] == "dependency"


def test_a_held_commit_is_blamed_on_the_fence_that_was_polled(scene):
    steady_commits(scene)
    scene.job("game-60", (31, 1), 111, 111, 433)
    scene.event(112, "kwin-50", "hyptraced_fence_wait", "fence=31:1 by=syncobj")
    scene.commit(434, 44)
    why = scene.why()
    assert (why["kind"], why["missed_vblanks"], why["cause"]["process"]) == ("held", 32, "game")
    assert not why["inferred"]


def test_without_bpf_a_held_commit_is_inferred(scene):
    scene.screen([*STEADY, 14])
    scene.job("game-60", (31, 1), 111, 111, 133)
    why = scene.why()
    assert (why["kind"], why["missed_vblanks"], why["cause"]["process"]) == ("held", 2, "game")
    assert why["inferred"]


def test_with_no_fence_the_commit_or_the_display_is_late(scene):
    steady_commits(scene)
    scene.commit(123, 13)
    scene.commit(132, 16)
    assert late_frames(scene.snapshot()) == [(13, 1, "cadence"), (16, 2, "display")]
    assert (scene.why(13)["cause"]["process"], scene.why(13)["inferred"]) == (None, True)
    assert scene.why(16)["cause"]["process"] is None


@pytest.mark.parametrize(
    "flips",
    [
        pytest.param([*STEADY, 60, 61, 62], id="idle"),
        pytest.param([2 + step * 5 // 2 for step in range(40)], id="film"),
        pytest.param(list(range(2, 80, 2)), id="half rate"),
        pytest.param([2, 5, 6, 11, 13, 20, 21, 25, 31], id="typing"),
    ],
)
def test_a_screen_that_keeps_its_own_pace_misses_nothing(scene, flips):
    scene.screen(flips, last=120)
    total = scene.snapshot()["total"]
    assert (total["frames"], total["late_frames"]) == (len(flips), 0)


def test_a_broken_half_rate_is_late(scene):
    scene.screen([*range(2, 22, 2), 23])
    assert late_frames(scene.snapshot()) == [(23, 1, "cadence")]


def test_a_blanked_screen_misses_nothing(scene):
    steady_commits(scene)
    scene.commit(112, 12, flags=3)
    scene.commit(121, 15, flags=1)
    scene.commit(162, 17)
    total = scene.snapshot()["total"]
    assert (total["frames"], total["late_frames"]) == (len(STEADY) + 1, 0)


def test_the_first_frame_after_a_rest_is_late_only_by_its_fence(scene):
    scene.with_bpf()
    scene.commit(9, 2)
    scene.job("game-60", (31, 1), 900, 900, 929)
    scene.commit(901, 94, fence=(31, 1))
    assert late_frames(scene.snapshot()) == [(94, 2, "fence")]


def test_the_kernels_own_commit_breaks_no_cadence(scene):
    steady_commits(scene)
    scene.commit(143, 15, thread="kworker/0:2-8")
    assert scene.snapshot()["total"]["late_frames"] == 0


def test_variable_refresh_has_no_period_to_miss(scene):
    scene.with_bpf()
    for seq in (2, 3, 4, 5, 9):
        scene.commit(seq * PERIOD - (35 if seq == 9 else 8), seq, flags=4)
    section = scene.snapshot()
    assert (section["total"]["frames"], section["total"]["late_frames"]) == (5, None)
    assert section["crtcs"][0]["variable_refresh"]
    assert section["crtcs"][0]["period_ns"] is None


def test_without_bpf_variable_refresh_is_told_by_its_periods(scene):
    ms = 0
    for seq in range(1, 40):
        ms += 7 + seq * 5 % 13
        scene.vblank(seq, ms, flip=seq != 30)
    section = scene.snapshot()
    assert section["crtcs"][0]["variable_refresh"]
    assert not section["late_frames"]


def test_an_answered_vblank_request_is_no_frame(scene):
    scene.screen(STEADY, last=20)
    scene.delivered(121, 14, what="queued")
    scene.delivered(140, 14)
    total = scene.snapshot()["total"]
    assert (total["frames"], total["late_frames"]) == (len(STEADY), 0)


def test_the_vblank_counter_may_wrap(scene):
    for step in range(1, 20):
        scene.vblank(2**32 - 10 + step, step * PERIOD, flip=step != 15)
    section = scene.snapshot()
    assert late_frames(section) == [(6, 1, "cadence")]
    assert section["crtcs"][0]["total"]["judged"] >= 16


def test_a_loss_breaks_no_cadence(scene):
    scene.screen([*STEADY, 14, 15])
    scene.lose(135, 2)
    total = scene.snapshot()["total"]
    assert (total["late_frames"], total["lost_events"], total["complete"]) == (0, 2, False)


def test_two_cards_stay_apart(scene):
    steady_commits(scene)
    scene.commit(22, 3, dev="other")
    scene.commit(33, 6, dev="other")
    section = scene.snapshot()
    assert find(section["crtcs"], device="card")["total"]["late_frames"] == 0
    assert find(section["crtcs"], device="other")["total"]["late_frames"] == 1
    assert scene.why(6, "--device", "card")["kind"] == "on_time"
    assert scene.why(6, "--device", "other")["missed_vblanks"] == 2


def test_the_worst_frame_outlives_the_list_of_recent_ones(scene):
    scene.with_bpf()
    scene.commit(2, 1)
    scene.commit(12, 10)
    for seq in range(12, 300, 3):
        scene.commit(seq * PERIOD - 15, seq)
    section = scene.snapshot()
    assert len(section["late_frames"]) == 32
    assert section["worst_frames"][0]["vblank_seq"] == 10
    assert scene.why(10)["missed_vblanks"] == 8


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ([], 1, "no frame has been late"),
        (["77"], 1, "no frame was shown at vblank 77"),
        (["--crtc", "3"], 1, "no frame has been shown there"),
        (["5:5"], 1, "not among"),
        (["5:x"], 1, "CONTEXT:SEQNO"),
        (["soon"], 2, "by its number"),
        (["99999999999"], 2, "by its number"),
    ],
)
def test_why_says_when_it_has_no_answer(scene, arguments, status, words):
    scene.screen(STEADY)
    assert words in ctl("--file", scene.save(), "why", *arguments, status=status).stderr
