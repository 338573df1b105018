"""The capture that the README shows."""

import pytest

from support.cli import ctl, spans
from support.paths import EXAMPLES

EXAMPLE = EXAMPLES / "late-frames.txt.gz"


def test_the_example_blames_the_game():
    lines = ctl("--file", EXAMPLE, "why", "--text").stdout.splitlines()
    assert lines[0].startswith("Frame ") and lines[0].endswith("late.")
    assert lines[1].startswith("Cause: game[")
    assert [line.split()[0] for line in lines if line.endswith("<- cause")] == ["game"]


@pytest.mark.parametrize("verb", [["why"], ["snapshot", "--fences"], ["stream", "--fences"]])
def test_what_people_read_fits_80_columns(verb):
    lines = ctl("--file", EXAMPLE, *verb, "--text").stdout.splitlines()
    assert any("game" in line for line in lines)
    assert max(map(len, lines)) <= 80


def test_stream_filters():
    everything = spans(EXAMPLE, "--fences")
    chosen = spans(EXAMPLE, "--fences", "--timeline", "game")
    assert chosen == [span for span in everything if span["track"] == "game"]
    assert len(chosen) >= 120
    slow = spans(EXAMPLE, "--fences", "--process", "game", "--min", "35ms")
    assert len([span for span in slow if span["kind"] == "fence"]) >= 12
    assert all(span["duration_ns"] >= 35e6 for span in slow)


def test_a_late_frames_span_leads_to_the_fence_of_the_game():
    stream = spans(EXAMPLE, "--fences")
    by_id = {span["id"]: span for span in stream}
    frame = [span for span in stream if span["label"] == "late"][-1]
    assert by_id[by_id[frame["cause"]]["cause"]]["process"] == "game"


def test_the_device_filter_tells_two_gpus_apart(scene):
    scene.job("app-5", (11, 1), 0, 1, 2, dev="left")
    scene.job("app-5", (21, 1), 0, 1, 2, dev="right")
    assert [span["device"] for span in spans(scene.save(), "--fences", "--device", "right")] == [
        "right"
    ]
