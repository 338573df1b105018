"""What hyptracectl says to a wrong call."""

import subprocess

import pytest

from support.cli import ctl
from support.paths import BUILD, EXAMPLES

CAPTURE = EXAMPLES / "four-vms.txt.gz"


@pytest.mark.parametrize(
    "words, complaint",
    [
        ("snapshot -xy", "there is no option -x"),
        ("snapshot --detail=1", "--detail takes no value"),
        ("--last 1s snapshot", "go after it"),
        ("status --json --text", "not both"),
        ("stream --hyp --process a --process b", "--process only once"),
        ("stream --incidents", "no incidents"),
        ("export -o - --crtc 0", "go with --frame"),
    ],
)
def test_a_wrong_call_names_what_is_wrong(words, complaint):
    assert complaint in ctl("--file", CAPTURE, *words.split(), status=2).stderr


def test_a_capture_in_the_verbs_place_is_pointed_to_file():
    assert "a capture is given with --file" in ctl(CAPTURE, "snapshot", status=2).stderr


def test_help_is_a_verb_too():
    assert ctl("help", "diff").stdout == ctl("diff", "--help").stdout


def test_export_does_not_overwrite_its_capture(tmp_path):
    (tmp_path / "in").write_bytes(CAPTURE.read_bytes())
    ctl("--file", tmp_path / "in", "export", "-o", "in", status=2, cwd=tmp_path)
    assert (tmp_path / "in").read_bytes() == CAPTURE.read_bytes()


def test_a_stream_with_no_source_says_why():
    run = ctl("--file", CAPTURE, "stream", "--fences")
    assert "the capture has no fence" in run.stderr and not run.stdout


@pytest.mark.parametrize(
    "words, status", [(["--file", CAPTURE, "check"], 3), (["diff", CAPTURE, CAPTURE], 125)]
)
def test_output_that_cannot_be_written_is_no_verdict(words, status):
    with open("/dev/full", "w") as full:
        assert subprocess.run([BUILD / "hyptracectl", *words], stdout=full).returncode == status
