"""The captures in examples/."""

import os
import shutil
import subprocess

import pytest

from support.cli import ctl, spans
from support.paths import BUILD, EXAMPLES, SOURCE

EXAMPLE = EXAMPLES / "late-frames.txt.gz"


@pytest.mark.parametrize(("page", "lines"), [("README.md", 2), ("docs/fences.md", 10)])
def test_the_manual_shows_what_is_said_of_a_real_weston(page, lines):
    """In that capture, a real-time process named rival computes for 300 ms."""
    said = ctl("--file", EXAMPLES / "weston.txt.gz", "why", "--text").stdout.splitlines()
    assert said[0].endswith("late: rival took the CPU.")
    assert "\n".join(said[:lines]) in (SOURCE / page).read_text()


def test_the_example_blames_the_game():
    lines = ctl("--file", EXAMPLE, "why", "--text").stdout.splitlines()
    assert lines[0].startswith("Frame ") and lines[0].endswith("late.")
    assert lines[1].startswith("Cause: game[")
    assert [line.split()[0] for line in lines if line.endswith("<- cause")] == ["game"]


@pytest.mark.parametrize("verb", [["why"], ["snapshot", "--fences"], ["stream", "--fences"]])
def test_what_people_read_fits_80_columns(verb):
    lines = ctl("--file", EXAMPLE, *verb, "--text").stdout.splitlines()
    assert any("game" in line for line in lines)
    assert max(len(line) for line in lines if not line.startswith("Next: ")) <= 80


@pytest.mark.parametrize("name", ["plain.gz", "it's $(a) \x1b[2J\né*.gz"])
def test_the_next_command_can_be_pasted(name, tmp_path):
    shutil.copy(EXAMPLE, tmp_path / name)
    hint = ctl("--file", name, "why", "--text", cwd=tmp_path).stdout.splitlines()[-1]
    assert hint.isprintable()
    subprocess.run(
        ["bash", "-c", hint.removeprefix("Next: ")],
        cwd=tmp_path,
        env={**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}"},
        check=True,
    )
    assert b"game" in (tmp_path / "frame.pftrace").read_bytes()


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
