"""What is stuck, who waits for it, and what only looks like a hang."""

from support.cli import find, spans

ARRAY = {"timeline": "unbound", "driver": "dma_fence_array"}


def stuck_after(scene, ms=3000):
    scene.end(ms)
    return scene.snapshot()["total"]["stuck"]


def test_a_hung_job_is_the_root_of_all_that_wait_behind_it(scene):
    scene.job("ffmpeg-66", (41, 1), 1, 2, ring="vcn")
    scene.job("mpv-67", (31, 1), 3, needs=[(41, 1)])
    scene.job("mpv-67", (31, 2), 4)
    scene.wait("viewer-68", (31, 2), 5, driver="drm_sched")
    assert stuck_after(scene) == 3
    last = find(scene.snapshot()["stuck"], fence="31:2")
    assert (last["root"]["fence"], last["root"]["process"], last["cycle"]) == (
        "41:1",
        "ffmpeg",
        False,
    )
    assert [waiter["process"] for waiter in last["waiters"]] == ["viewer"]
    why = scene.why("31:2")
    assert why["kind"] == "stuck"
    assert [step["fence"] for step in why["path"]] == ["41:1", "31:1", "31:2", None]
    assert scene.why()["fence"] == "41:1"


def test_a_cycle_is_called_one(scene):
    scene.job("a-1", (11, 1), 1, needs=[(21, 1)])
    scene.job("b-2", (21, 1), 2, needs=[(31, 1)], ring="sdma")
    scene.job("c-3", (31, 1), 3, needs=[(11, 1)], ring="vcn")
    scene.job("d-4", (41, 1), 4, needs=[(31, 1)], ring="jpeg")
    assert stuck_after(scene) == 4
    assert all(stuck["cycle"] for stuck in scene.snapshot()["stuck"])
    assert "cycle" in scene.why("41:1")["because"]


def test_waits_past_the_limit_leave_their_fences_unjudged(scene):
    """Every wait times out, so nothing is stuck."""
    for context in range(1, 2048 + 11):
        scene.wait(f"app-{context}", (1000 + context, 1), 1, 100)
    assert stuck_after(scene) == 0
    assert scene.snapshot()["unjudged"] == 10


def test_the_limit_is_two_seconds(scene):
    scene.job("app-5", (11, 1), 0, 1)
    assert stuck_after(scene, 1999) == 0
    assert stuck_after(scene, 2001) == 1


def test_one_that_signals_at_last_was_stuck_and_is_cleared(scene):
    scene.job("app-5", (11, 1), 0, 1, 2500)
    assert stuck_after(scene) == 0
    assert scene.snapshot()["total"]["stuck_episodes"] == 1
    stream = spans(scene.path, "--fences")
    assert [span["label"] for span in stream if span["kind"] == "stuck"] == ["stuck", "cleared"]


def test_a_lazy_array_is_no_hang(scene):
    scene.fence(0, "app-5", "init", (3, 1))
    scene.event(1, "app-5", "hyptraced_array_member", "fence=9:1 member=3:1")
    scene.fence(1, "app-5", "init", (9, 1), **ARRAY)
    scene.fence(2, "app-5", "signaled", (3, 1))
    assert stuck_after(scene) == 0


def test_a_wait_that_spans_a_loss_is_no_hang(scene):
    scene.wait("app-5", (3, 1), 1)
    scene.lose(50, 7)
    scene.end(60)
    assert stuck_after(scene) == 0
    assert scene.snapshot()["unjudged"] == 1


def test_a_wrapped_buffer_is_no_hang_unless_the_file_proves_itself_whole(scene):
    scene.job("app-5", (11, 1), 0, 1)
    scene.fence(500, "other-7", "signaled", (998, 1), cpu=1)
    assert stuck_after(scene) == 1
    scene.whole = False
    assert scene.snapshot()["total"]["stuck"] == 0
    assert not [span for span in spans(scene.path, "--fences") if span["kind"] == "stuck"]


def test_a_later_signal_clears_a_fence_across_the_32_bit_wrap(scene):
    scene.job("app-5", (11, 2**32 - 1), 0, 1)
    scene.job("app-5", (11, 2**32), 2, 3)
    scene.fence(4, "<idle>-0", "signaled", (11, 0), "gfx", "drm_sched")
    assert stuck_after(scene) == 0


def test_an_earlier_signal_does_not_clear_a_fence_after_the_wrap(scene):
    scene.job("app-5", (11, 2**32 - 1), 0, 1, 2)
    scene.job("app-5", (11, 1), 3, 4)
    assert stuck_after(scene) == 1


def test_a_loop_of_waits_with_a_timeout_is_one_wait(scene):
    scene.fence(0, "app-5", "init", (3, 1))
    for begin in range(0, 3000, 100):
        scene.wait("app-5", (3, 1), begin, begin + 99)
    assert stuck_after(scene) == 1
    assert stuck_after(scene, 9000) == 0


def test_waits_for_a_fence_that_signalled_before_the_trace_are_no_hang(scene):
    for begin in range(0, 3000, 100):
        scene.wait("app-5", (3, 1), begin, begin + 0.01)
    scene.wait("app-5", (3, 1), 2999.99)
    assert stuck_after(scene) == 0


def test_a_commit_that_never_flips(scene):
    scene.with_bpf()
    scene.fence(0, "game-60", "init", (3, 1), "game")
    scene.commit(1, None, fence=(3, 1))
    scene.commit(2, None, dev="refused")
    scene.event(3, "kwin-50", "hyptraced_commit_failed", "commit=2001")
    scene.end(3000)
    section = scene.snapshot()
    assert section["total"]["stuck_flips"] == 1
    flip = find(section["stuck"], kind="flip")
    assert (flip["process"], flip["device"], flip["root"]["timeline"]) == ("kwin", "card", "game")
