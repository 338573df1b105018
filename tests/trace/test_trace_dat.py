"""trace.dat, against libtracecmd and cut or damaged."""

import gzip
import json
import random
import re
import subprocess

import pytest

from support.cli import ctl, snapshot
from support.dat import PAGE, packed_dat, pages, trace_dat, zlib_block
from support.paths import BUILD, shared

RECORDED = [
    "fence/amdgpu-busy/trace.dat.gz",
    "fence/amdgpu-steamvr/repaired-v7.dat",
    "fence/qemu/scheduler.dat",
    "hyp/qemu/four-vms-kvm.dat",
]


def records(reader, path):
    program = BUILD / "tests/trace/dat_records"
    if not program.exists():
        pytest.skip("configure found no libtracecmd")
    return subprocess.check_output([program, reader, path])


def totals(data):
    return json.loads(ctl("--file", "-", "snapshot", stdin=data).stdout)["fence"]["total"]


def convert(source, target, compression):
    options = ["--file-version", "7", "--compression", compression]
    subprocess.run(
        ["trace-cmd", "convert", "-i", source, "-o", target, *options],
        check=True,
        capture_output=True,
    )
    return target.read_bytes()


@pytest.mark.parametrize("name", RECORDED)
def test_records_are_those_of_libtracecmd(name, tmp_path):
    data = shared(name).read_bytes()
    (tmp_path / "dat").write_bytes(gzip.decompress(data) if name.endswith(".gz") else data)
    ours = records("ours", tmp_path / "dat")
    assert ours.count(b"\n") > 4000
    assert ours == records("library", tmp_path / "dat")


@pytest.mark.parametrize("compression", ["none", "zstd"])
def test_both_versions_give_the_planted_count(compression, tmp_path):
    (tmp_path / "6").write_bytes(trace_dat([pages(1, 1000), b"", pages(2, 500)]))
    assert records("ours", tmp_path / "6") == records("library", tmp_path / "6")
    for data in (
        (tmp_path / "6").read_bytes(),
        convert(tmp_path / "6", tmp_path / "7", compression),
    ):
        assert totals(data)["signaled"] == 1500


def test_zlib_blocks_give_the_planted_count():
    first = pages(1, 1000)
    blocks = [zlib_block(first[: 10 * PAGE]), zlib_block(first[10 * PAGE :])]
    assert totals(packed_dat({0: blocks, 4095: [zlib_block(pages(2, 500))]}))["signaled"] == 1500


def test_an_instance_is_read_and_no_event_counts_twice():
    assert totals(trace_dat([b"", b""], instance=[pages(1, 100), pages(2, 50)]))["signaled"] == 150
    run = ctl("--file", "-", "snapshot", stdin=trace_dat([pages(1, 100)], instance=[pages(1, 100)]))
    assert json.loads(run.stdout)["fence"]["total"]["signaled"] == 100
    assert "several instances" in run.stderr


def test_a_pages_loss_is_counted():
    total = totals(trace_dat([pages(1, 100, lost=123)]))
    assert (total["lost_events"], total["complete"]) == (123, False)


def test_foreign_options_are_passed_over():
    options = [(8, b"25419 25419\n"), (14, b"x"), (3, b"\xff" * 9), (999, b"")]
    assert totals(trace_dat([pages(1, 100)], options))["signaled"] == 100


def test_the_capture_that_trace_cmd_cannot_read():
    original, repaired = (
        shared(f"fence/amdgpu-steamvr/{name}.dat.gz") for name in ("original", "repaired-v6")
    )
    assert snapshot(original)["fence"] == snapshot(repaired)["fence"]


def test_a_file_cut_in_its_events_gives_those_before_and_says_so():
    run = ctl("--file", "-", "snapshot", stdin=trace_dat([pages(1, 100)])[: 6 * PAGE])
    total = json.loads(run.stdout)["fence"]["total"]
    assert (total["signaled"], total["complete"]) == (44, False)
    assert "cut short" in run.stderr


def test_cuts_and_damage_never_crash(tmp_path):
    (tmp_path / "6").write_bytes(trace_dat([pages(1, 60), pages(2, 60)]))
    chance = random.Random(1)
    for whole in ((tmp_path / "6").read_bytes(), convert(tmp_path / "6", tmp_path / "7", "zstd")):
        for _ in range(40):
            damaged = bytearray(whole)
            for _ in range(8):
                damaged[chance.randrange(10, len(whole))] = chance.choice([0, 0x7F, 0xFF])
            for data in (whole[: chance.randrange(10, len(whole))], bytes(damaged)):
                run = ctl("--file", "-", "snapshot", stdin=data, status=None)
                assert run.returncode == 0 or re.search("is a trace.dat|not understood", run.stderr)
                assert not re.search(r"\bsignal\b", run.stderr)
