"""perf.data with branch stacks: of a real run of hot.c, and from real machines."""

import collections
import gzip
import json
import struct
import tarfile
from pathlib import Path

import etm_encoder
import pytest
from branch_recording import (
    ANY_CALL,
    CALL_STACK,
    NOT_TAKEN,
    RIGHT_PATH,
    WRONG_PATH,
    BranchRecording,
    packed,
    packed_file,
    sample,
    sums,
    taken,
    zstd,
)
from etm_recording import Recording, autofdo, profile, record, text

from support.cli import snapshot
from support.paths import shared

FAR = 0xAAAA00000000


@pytest.mark.parametrize("arch", ["aarch64", "x86_64"])
def test_ranges_and_branches_are_those_that_ran(program, data, arch):
    windows = program.windows()
    sample(program, data, windows, FAR, arch=arch)
    ranges, branches = sums(taken(program, window) for window in windows)
    assert autofdo(profile(data).stdout, program.base) == (ranges, branches)

    etm = snapshot(data)["etm"]
    instructions = sum(((last - first) // 4 + 1) * n for (first, last), n in ranges.items())
    assert etm["total"]["instructions"] == etm["binaries"][0]["instructions"] == instructions
    assert etm["total"]["branch_stacks"] == len(windows)
    assert etm["functions"][0]["function"] == "mix"


def test_call_stacks_are_those_of_trace(program, data, tmp_path):
    windows = program.windows()
    traced = record(program, tmp_path / "traced", windows)
    ours = profile(sample(program, data, windows, FAR), "--format", "folded").stdout
    stacks = collections.Counter(len(program.stacks[window.stop]) for window in windows)
    counts = collections.Counter()
    for line in ours.splitlines():
        counts[line.count(";") + 1] += int(line.split()[-1])
    assert counts == stacks
    assert ours == profile(traced, "--format", "folded").stdout


def test_without_the_binary_there_are_file_offsets_and_it_can_come_later(program, data, tmp_path):
    windows = program.windows()
    whole = sample(program, tmp_path / "whole", windows)
    sample(program, data, windows, FAR, "/gone/hot")
    offsets = profile(data, "--format", "autofdo-offsets").stdout
    ranges, branches = sums(taken(program, window) for window in windows)
    assert autofdo(offsets, program.text - program.offset) == (ranges, branches)
    assert "--symfs" in profile(data, status=1).stderr

    profile(data, "--format", "json", "-o", tmp_path / "saved")
    for form in ("llvm-ranges", "bolt", "folded"):
        later = profile(tmp_path / "saved", "--symfs", program.path.parent, "--format", form)
        assert later.stdout == profile(whole, "--format", form).stdout

    # The other input has the layout.
    profile(whole, "--format", "json", "-o", tmp_path / "placed")
    (tmp_path / "placed").write_text((tmp_path / "placed").read_text().replace("/hot", "/x/hot"))
    both = profile(tmp_path / "saved", "--file", tmp_path / "placed", "hot").stdout
    assert autofdo(both, program.base) == (ranges + ranges, branches + branches)


def test_filtered_branches_give_no_ranges_and_open_calls_no_profile(program, data):
    run = profile(sample(program, data, program.windows(), branch_type=ANY_CALL))
    ranges, branches = autofdo(run.stdout)
    assert branches and not ranges and "only some kinds of branch" in run.stderr
    sample(program, data, program.windows(), branch_type=CALL_STACK)
    assert "perf record -b" in profile(data, status=1).stderr


def test_gaps_guests_and_branches_not_taken(program, data):
    at = program.text
    recording = BranchRecording()
    recording.map(program)
    # As SPE: the branch, and the target of the one before.
    recording.branches([(at + 16, at + 20, NOT_TAKEN), (0, at + 4)])
    recording.branches([(at + 40, at), (0, 0), (at + 60, at + 32)])
    recording.branches([(at + 8, at), (at + 12, at + 24)])
    recording.branches([(at + 80, at)], misc=5)
    ranges, branches = autofdo(profile(recording.save(data)).stdout, program.base - at)
    assert ranges == {(4, 16): 1}
    assert branches == {(40, 0): 1, (60, 32): 1, (8, 0): 1, (12, 24): 1}
    assert snapshot(data)["etm"]["missing_code"][0]["reason"] == "guest"


def test_amds_wrong_paths_and_skylakes_repeated_entry_did_not_run(program, data):
    at = program.text
    recording = BranchRecording(arch="x86_64")
    recording.map(program, "/gone/other", build_id="")
    recording.branches(
        [(at + 16, at + 64, RIGHT_PATH), (at + 8, at + 32, WRONG_PATH), (at, at + 4)]
    )
    recording.branches([(at + 5000, at + 100)] * 2 + [(at, at + 4990)])
    recording.branches([(at + 220, at + 200)] * 2)
    written = profile(recording.save(data), "--format", "autofdo-offsets").stdout
    ranges, branches = autofdo(written, -program.offset)
    assert ranges == {(4, 16): 1, (4990, 5000): 1, (200, 220): 1}
    assert branches == {(0, 4): 1, (16, 64): 1, (0, 4990): 1, (5000, 100): 1, (220, 200): 2}


def test_the_kernels_build_id_is_found_under_the_path_of_its_vmlinux(data):
    kernel, recording = etm_encoder.linked("kernel"), BranchRecording()
    listed = struct.pack("<i24s", -1, bytes.fromhex(kernel.build_id)) + text("/boot/vmlinux-7.3")
    recording.records.append(recording._plain(67, listed, misc=1))
    recording.map(kernel, build_id="")
    recording.run(kernel, kernel.windows())
    (row,) = json.loads(profile(recording.save(data), "--list").stdout)["binaries"]
    assert (row["binary"], row["build_id"]) == ("vmlinux", kernel.build_id)


def test_lbr_of_simpleperf_is_its_own_result_and_the_range_that_it_leaves_out():
    run = profile(shared("branches/perf_lbr.data"), "lbr_test_loop", "--format", "autofdo-offsets")
    lines = shared("branches/inject_lbr.data").read_text().splitlines()
    ranges, branches = autofdo("\n".join([*lines[:3], "0", *lines[8:]]))
    assert autofdo(run.stdout) == ({**ranges, (0x948, 0x94D): 1}, branches)


def test_lbr_of_autofdo_has_the_ranges_of_its_unit_test_and_no_count_of_instructions():
    path = shared("branches/test.lbr.gz")
    ranges, _ = autofdo(profile(path, "test.binary", "--format", "autofdo-offsets").stdout)
    assert (len(ranges), ranges[0x4E80, 0x4E8E]) == (357, 1134)
    rows = json.loads(profile(path, "--list").stdout)["binaries"]
    assert rows[0]["binary"].endswith("test.binary") and rows[0]["instructions"] is None
    assert snapshot(path)["etm"]["total"]["instructions"] is None


@pytest.mark.parametrize("kind", [81, 83])
def test_a_compressed_recording_reads_like_the_plain_one(data, kind):
    path, form = shared("branches/test.lbr.gz"), ("test.binary", "--format", "autofdo-offsets")
    data.write_bytes(packed_file(gzip.decompress(path.read_bytes()), kind))
    run = profile(data, *form)
    assert (run.stdout, run.stderr) == (profile(path, *form).stdout, "")


def test_a_compressed_pipe_that_is_cut_says_so(program, data):
    recording = BranchRecording()
    recording.map(program)
    recording.run(program, program.windows() * 30)
    plain = profile(recording.save(data)).stdout
    recording.records[1:] = [packed(b"".join(recording.records[1:]))]
    assert profile(recording.save(data)).stdout == plain
    data.write_bytes(data.read_bytes()[:-300])
    assert "cut short" in profile(data).stderr


def test_trace_that_a_real_perf_has_compressed_is_decoded(tmp_path):
    """By `perf record -z -e cs_etm//u -a` on the stand-in: 100 turns of spin's 6 instructions."""
    with tarfile.open(Path(__file__).with_name("perf-z.tar.gz")) as archive:
        archive.extractall(tmp_path)
    run = profile(tmp_path / "z.data", "--symfs", tmp_path / "symfs", "--format", "folded")
    assert run.stdout == "hot_loop 600\n"


def test_trace_that_simpleperf_has_compressed_is_decoded(program, data):
    recording = Recording()
    recording.map(program)
    recording.run(program, program.windows())
    plain = profile(recording.save(data)).stdout
    *records, piece = recording.records
    trace = zstd(piece[48:])
    header = piece[:8] + struct.pack("<Q", len(trace)) + piece[16:48]
    recording.records = [packed(b"".join(records)), header + trace]
    assert profile(recording.save(data)).stdout == plain
