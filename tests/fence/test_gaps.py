"""A loss, a pause or a restart hides no hang, and a driver's own ways raise no alarm."""

import errno
import json

import pytest

from fence.fence_script import PERIOD, late_frames
from support.cli import ctl, find

OK, WARNING, CRITICAL, UNKNOWN = range(4)
LIVE, SHED = 0x1901FF, 0x1D01FF
IDLE = "<idle>-0"


def check(scene, status, end_ms):
    scene.end(end_ms)
    return json.loads(ctl("--file", scene.save(), "check", "--json", status=status).stdout)


def sources(scene, ms, mask):
    scene.event(ms, IDLE, "hyptraced_fence_sources", f"on={mask:x}")


def kernel_lists(scene, ms, *waits, by="poll", timeout_ms=0, found=0):
    for fence, age_ms in waits:
        text = f"fence={fence} by={by} age_ns={age_ms * 10**6} timeout_ns={timeout_ms * 10**6}"
        text += f" found={found}"
        scene.event(ms, "viewer-8", "hyptraced_fence_pending", text)
    scene.event(ms, IDLE, "hyptraced_fences_checked", "untracked=0")


def job(scene, fence, timeout_ms, *times, **more):
    text = "fence={}:{} timeout_ns={}".format(*fence, timeout_ms * 10**6)
    scene.event(times[0], "llama-70", "hyptraced_job_limit", text)
    scene.job("llama-70", fence, *times, **more)


@pytest.mark.parametrize("lost_ms", [500, 3000])
def test_a_wait_that_spans_a_loss_is_unknown_until_it_is_seen_to_end(scene, lost_ms):
    scene.wait("viewer-8", (3, 1), 1)
    scene.end(lost_ms - 1)
    scene.lose(lost_ms, 1)
    scene.end(lost_ms + 1)
    check(scene, UNKNOWN, 100_000)
    section = scene.snapshot()
    assert section["total"]["stuck"] == (0 if lost_ms < 2000 else None)
    assert [one["in_doubt"] for one in section["stuck"]] == [True] * (lost_ms > 2000)
    scene.fence(100_001, "hung-9", "signaled", (3, 2))
    check(scene, OK, 100_002)


def test_a_new_wait_after_a_loss_proves_the_hang(scene):
    scene.wait("viewer-8", (3, 1), 1)
    scene.lose(500, 1)
    scene.end(501)
    scene.wait("other-9", (3, 1), 600)
    check(scene, CRITICAL, 3000)


def test_a_stuck_flip_is_unknown_after_a_loss_until_the_next_flip(scene):
    scene.with_bpf()
    scene.commit(1, 1)
    scene.commit(11, None)
    scene.end(3000)
    scene.lose(3001, 1)
    check(scene, UNKNOWN, 3002)
    assert scene.snapshot()["total"]["stuck_flips"] is None
    scene.commit(4001, 401)
    check(scene, OK, 20_000)


def test_a_hang_that_begins_in_a_pause_is_found_and_cleared_by_checks(scene):
    sources(scene, 0, LIVE)
    sources(scene, 10, SHED)
    kernel_lists(scene, 1000, ("3:1", 900))
    check(scene, OK, 1001)
    kernel_lists(scene, 2500, ("3:1", 2400))
    check(scene, CRITICAL, 2501)
    (stuck,) = scene.snapshot()["stuck"]
    assert [(one["process"], one["how"]) for one in stuck["waiters"]] == [("viewer", "poll")]
    sources(scene, 2600, LIVE)
    scene.lose(2700, 9)
    check(scene, CRITICAL, 2701)
    kernel_lists(scene, 3000)
    check(scene, OK, 20_000)
    assert scene.snapshot()["total"]["stuck_episodes"] == 1


def test_a_check_does_not_condemn_a_wait_that_was_given_up_in_time(scene):
    sources(scene, 0, LIVE)
    scene.fence(1, "game-6", "init", (3, 1))
    scene.wait("viewer-8", (3, 1), 2, 1800)
    kernel_lists(scene, 2100, ("3:1", 2098))
    check(scene, OK, 2101)
    assert scene.snapshot()["total"]["stuck_episodes"] == 0


def test_a_wait_that_ends_in_a_pause_is_no_hang(scene):
    sources(scene, 0, LIVE)
    scene.wait("viewer-8", (3, 1), 1)
    sources(scene, 10, SHED)
    kernel_lists(scene, 500)
    check(scene, OK, 9000)
    assert scene.snapshot()["unjudged"] == 0


def test_a_wait_that_a_start_finds_is_unknown_until_it_ends_or_passes_the_limit(scene):
    sources(scene, 0, LIVE)
    kernel_lists(scene, 300, ("3:1", 250), ("4:1", 250), found=1)
    assert find(check(scene, UNKNOWN, 301)["rules"], rule="unjudged_fences")["value"] == 2
    kernel_lists(scene, 800, ("3:1", 750), found=1)
    assert find(check(scene, UNKNOWN, 801)["rules"], rule="unjudged_fences")["value"] == 1
    kernel_lists(scene, 2300, ("3:1", 2250), found=1)
    check(scene, CRITICAL, 2301)
    assert scene.snapshot()["in_doubt"] == 0


def test_so_is_a_flip(scene):
    sources(scene, 0, LIVE)
    scene.commit(300, None, flags=0x80)
    check(scene, UNKNOWN, 301)
    check(scene, CRITICAL, 2400)
    scene.commit(2501, 251)
    check(scene, OK, 20_000)


@pytest.mark.parametrize("by", ["poll", "nobody"])
def test_a_job_that_a_start_finds_has_its_own_timeout(scene, by):
    sources(scene, 0, LIVE)
    kernel_lists(scene, 300, ("11:1", 9000), by=by, timeout_ms=10_000, found=1)
    check(scene, OK, 301)
    kernel_lists(scene, 2300, ("11:1", 11_000), by=by, timeout_ms=10_000, found=1)
    check(scene, WARNING, 2301)
    scene.event(2400, "kworker/0:1-5", "hyptraced_job_timeout", "fence=11:1 ring=gfx dev=gpu")
    kernel_lists(scene, 2800, ("11:1", 11_500), by=by, timeout_ms=10_000, found=1)
    check(scene, CRITICAL, 2801)


def test_a_timeout_just_after_a_start_does_not_make_its_job_young(scene):
    sources(scene, 0, LIVE)
    scene.event(100, "kworker/0:1-5", "hyptraced_job_timeout", "fence=11:1 ring=gfx dev=gpu")
    kernel_lists(scene, 300, ("11:1", 9000), by="nobody", timeout_ms=2000, found=1)
    check(scene, CRITICAL, 301)


def test_a_timeout_in_a_pause_is_not_waited_for_twice(scene):
    sources(scene, 0, LIVE)
    sources(scene, 10, SHED)
    scene.event(10_000, "kworker/0:1-5", "hyptraced_job_timeout", "fence=11:1 ring=gfx dev=gpu")
    kernel_lists(scene, 12_100, ("11:1", 12_000), by="nobody", timeout_ms=10_000)
    check(scene, CRITICAL, 12_101)


def test_a_wait_for_jobs_that_were_not_seen_is_lawful_only_while_they_run(scene):
    sources(scene, 0, LIVE)
    scene.event(1, "viewer-8", "hyptraced_fence_wait", "fence=3:1 by=poll")
    kernel_lists(scene, 2500, ("3:1", 2499), timeout_ms=60_000)
    check(scene, OK, 9000)
    kernel_lists(scene, 9500, ("3:1", 9499))
    check(scene, CRITICAL, 9501)


@pytest.mark.parametrize(
    "ring_is_known, needs, status", [(False, [], OK), (True, [(21, 1)], OK), (True, [], CRITICAL)]
)
def test_a_queued_job_may_be_behind_one_from_before_the_start(scene, ring_is_known, needs, status):
    sources(scene, 0, LIVE)
    if ring_is_known:
        job(scene, (11, 1), 10_000, 1, 2, 3)
    job(scene, (11, 2), 10_000, 4, needs=needs)
    check(scene, status, 5000)
    check(scene, status or WARNING, 11_000)


def test_a_pause_sheds_no_frame(scene):
    sources(scene, 0, LIVE)
    for seq in range(1, 21):
        scene.commit(seq * PERIOD - 5, seq)
    sources(scene, 101, SHED)
    scene.commit(205, 46, fence=(3, 1))
    scene.lose(300, 1000)
    scene.event(455, "game-60", "hyptraced_fence_signal", "fence=3:1 errno=0")
    section = scene.snapshot()
    assert (section["total"]["frames"], late_frames(section)) == (21, [(46, 25, "fence")])
    assert section["late_frames"][0]["incomplete"]


@pytest.mark.parametrize(
    "timeout_ms, end_ms, status",
    [(10_000, 9000, OK), (10_000, 11_000, CRITICAL), (500, 1900, OK), (9 * 10**12, 10**6, OK)],
)
def test_a_running_job_has_its_own_timeout(scene, timeout_ms, end_ms, status):
    job(scene, (11, 1), timeout_ms, 0, 1)
    job(scene, (11, 2), timeout_ms, 2)
    scene.wait("llama-70", (11, 2), 3, driver="drm_sched")
    check(scene, status, end_ms)


def test_a_long_job_that_ends_in_its_time_was_never_stuck(scene):
    job(scene, (11, 1), 10_000, 0, 1, 5000)
    job(scene, (11, 2), 10_000, 2, 5000, 5001)
    assert scene.snapshot()["total"]["stuck_episodes"] == 0


def test_with_no_known_timeout_it_is_a_warning_until_the_driver_gives_up(scene):
    scene.job("llama-70", (11, 1), 0, 1)
    assert find(check(scene, WARNING, 4000)["rules"], rule="long_job")["value"] == 1
    scene.event(4001, "kworker/0:1-5", "hyptraced_job_timeout", "fence=11:1")
    check(scene, CRITICAL, 4002)


def test_a_queue_behind_jobs_that_complete_is_no_hang(scene):
    for n in range(1, 6):
        scene.job("a-5", (11, n), 0, n * 1000 - 999, n * 1000)
    scene.job("b-6", (21, 1), 0)
    check(scene, OK, 5500)
    check(scene, CRITICAL, 7500)


@pytest.mark.parametrize(
    "ran_ms, error, outcome",
    [
        (700, 0, "done"),
        (700, errno.ECANCELED, "timed_out"),
        (5, errno.ETIME, "timed_out"),
        (5, errno.EFAULT, "failed"),
    ],
)
def test_the_timeout_handler_is_only_a_question(scene, ran_ms, error, outcome):
    scene.with_bpf()
    job(scene, (11, 1), 500, 0, 1, ran_ms + 1)
    scene.event(ran_ms, "kworker/0:1-5", "hyptraced_job_timeout", "fence=11:1 ring=gfx dev=gpu")
    if error:
        scene.event(ran_ms + 1, IDLE, "hyptraced_fence_error", f"fence=11:1 errno={error}")
    total = scene.snapshot()["rings"][0]["total"]
    assert [key for key in ("done", "failed", "timed_out") if total[key]] == [outcome]


@pytest.mark.parametrize(
    "flags, end_ms, status", [(3, 60_000, OK), (1, 5000, OK), (1, 11_000, CRITICAL)]
)
def test_a_screen_may_go_off_and_a_modeset_take_long(scene, flags, end_ms, status):
    scene.with_bpf()
    scene.commit(1, 1)
    scene.commit(11, None, flags=flags)
    check(scene, status, end_ms)


def test_a_commit_may_end_with_no_frame(scene):
    scene.with_bpf()
    scene.commit(1, 1)
    scene.commit(11, None)
    scene.event(12, "kworker/0:1-5", "hyptraced_commit_done", "commit=11001")
    check(scene, OK, 5000)
    assert scene.snapshot()["total"]["frames"] == 1


def test_a_driver_that_is_not_atomic_has_frames(scene):
    scene.with_bpf()
    scene.screen([*range(1, 11), 14])
    assert late_frames(scene.snapshot()) == [(14, 3, "cadence")]


def test_a_flip_hook_that_never_fires_gives_way_to_deliveries(scene):
    scene.with_bpf()
    for seq in range(1, 11):
        scene.commit(seq * PERIOD - 5, None)
        scene.delivered(seq * PERIOD, seq)
    check(scene, OK, 5000)
    assert scene.snapshot()["total"]["frames"] == 9


def test_two_polls_of_one_fence_are_one_wait(scene):
    for ms in (1, 2):
        scene.event(ms, "mutter-5", "hyptraced_fence_wait", "fence=3:1 by=poll")
    scene.event(3, "mutter-5", "hyptraced_fence_wait_over", "fence=3:1 by=poll")
    scene.fence(11, "game-6", "signaled", (3, 1))
    total = scene.snapshot()["total"]
    assert (total["cpu_waits"], total["cpu_wait_ns"]) == (1, 10**7)
