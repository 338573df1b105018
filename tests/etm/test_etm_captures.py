"""The public captures, against the figures that libopencsd's own tools gave for them."""

import gzip
import hashlib
import json
import struct
from pathlib import Path

import pytest
from etm_recording import autofdo

from support.cli import ctl, find, snapshot, spans
from support.paths import shared

FIGURES = (
    "trace_bytes",
    "instructions",
    "ranges",
    "taken_branches",
    "branch_pairs",
    "exceptions",
    "overflows",
)


def expected(name, file="perf.data"):
    return json.loads(shared(f"etm/{name}/expected.json").read_text())[file]


def etm_of(name, file="perf.data"):
    path = shared(f"etm/{name}/{file}")
    return snapshot(path, "--symfs", path.with_name("symfs"))["etm"]


def digest(table, arrow):
    lines = [f"{a:x}{arrow}{b:x}:{count}\n" for (a, b), count in sorted(table.items())]
    return hashlib.sha256("".join(lines).encode()).hexdigest()


@pytest.mark.parametrize(
    ("name", "file", "base"),
    [
        ("juno-cc1", "perf.data", 0x400000),
        ("juno-cc1", "windows.data", 0x400000),
        ("juno-uname", "perf.data", 0x7F8E58F000),
        ("model-ete", "perf.data", 0x10000),
    ],
)
def test_every_range_and_branch_is_the_librarys(name, file, base):
    want, path = expected(name, file), shared(f"etm/{name}/{file}")
    total = etm_of(name, file)["total"]
    assert {key: total[key] for key in FIGURES} == {key: want[key] for key in FIGURES}
    assert total["windows"] == want["aux_records"]

    profile = ctl("--file", path, "--symfs", path.with_name("symfs"), "profile").stdout
    ranges, branches = autofdo(profile, base)
    assert digest(ranges, "-") == want["ranges_sha256"]
    assert digest(branches, "->") == want["branch_pairs_sha256"]


def test_interleaved_cpus_are_kept_apart_or_their_wrong_code_is_found():
    """Which of the two depends on the library: it has the checks from 1.5.4 on."""
    want, etm = expected("juno-kernel"), etm_of("juno-kernel")
    if "CHK_RANGE_CONTINUE" in Path("/usr/include/opencsd/ocsd_if_types.h").read_text():
        assert etm["total"]["mismatches"] > 0
        assert etm["total"]["instructions"] <= want["perf"]["instruction_samples"]
        return
    path = shared("etm/juno-kernel/perf.data")
    profile = ctl("--file", path, "--symfs", path.with_name("symfs"), "profile", "vmlinux").stdout
    assert etm["total"]["instructions"] == sum(want["instructions_by_trace_id"].values())
    assert digest(autofdo(profile, 0xFFFFFFC000081000)[1], "->") == want["branch_pairs_sha256"]


@pytest.mark.parametrize("name", ["pixel5-loop", "model-trbe-loop"])
def test_missing_code_is_counted_and_named(name):
    etm, program = etm_of(name), "/data/local/tmp/etm_test_loop"
    assert (etm["total"]["instructions"], etm["total"]["trace_bytes"]) == (
        0,
        expected(name)["trace_bytes"],
    )
    assert find(etm["missing_code"], mapping=program)["reason"] == "not_found"
    error = ctl("--file", shared(f"etm/{name}/perf.data"), "profile", status=1).stderr
    assert "empty" in error and program in error and "--symfs" in error


def test_trace_that_was_never_saved_is_lost_bytes():
    want, total = expected("pixel7-lost"), etm_of("pixel7-lost")["total"]
    assert (total["trace_bytes"], total["lost_bytes"]) == (0, want["trace_bytes_announced"])
    labels = [span["label"] for span in spans(shared("etm/pixel7-lost/perf.data"), "--etm")]
    assert labels.count("not_saved") == total["dropped_windows"] == want["aux_records"]


def test_a_gzipped_pipe_reads_like_the_file():
    path = shared("etm/model-ete/perf.data")
    run = ctl(
        "--file",
        "-",
        "--symfs",
        path.with_name("symfs"),
        "snapshot",
        stdin=gzip.compress(path.read_bytes()),
    )
    assert (
        json.loads(run.stdout)["etm"]["total"]["instructions"]
        == expected("model-ete")["instructions"]
    )


def test_a_recording_of_other_events_is_refused_by_name(tmp_path):
    (tmp_path / "cycles.data").write_bytes(b"PERFILE2" + struct.pack("<Q", 16))
    assert "cs_etm" in ctl("--file", tmp_path / "cycles.data", "snapshot", status=1).stderr
