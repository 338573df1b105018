"""Hypervisor text against mawk, and our JSON writer against jansson."""

import subprocess

import pytest

from hyp import hyp_text
from support import bench
from support.cli import snapshot
from support.paths import BUILD, SOURCE


@pytest.mark.parametrize("events", [1_000_000, 10_000_000])
def test_text_to_snapshot(tmp_path, events):
    trace = tmp_path / "trace"
    hyp_text.write(trace, events)
    peer = ["mawk", "-f", SOURCE / "tests/hyp/sums.awk", trace]
    stays, unpaired, seconds = map(float, subprocess.check_output(peer).split())
    total = snapshot(trace)["hyp"]["total"]
    assert (total["stays"], total["unpaired"]) == (stays, unpaired)
    assert total["hyp_ns"] == pytest.approx(seconds * 1e9)

    ours = bench.cpu_seconds([BUILD / "hyptracectl", "--file", trace, "snapshot"])
    theirs = bench.cpu_seconds(peer, runs=3)
    bench.report(f"hyp text to snapshot, {events:,} events", "mawk", 10, ours, theirs)
    trace.unlink()


def test_our_json_writer_against_jansson(tmp_path):
    hyp_text.write(tmp_path / "trace", 800_000, 8)
    printed = subprocess.check_output([BUILD / "tests/hyp/json_speed", tmp_path / "trace"])
    ours, theirs = map(float, printed.split())
    bench.report(
        "writing a snapshot of 8 CPUs", "jansson's json_dumps alone", 1, ours, theirs, "us"
    )
