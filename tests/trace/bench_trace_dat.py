"""Replay of a trace.dat, beside trace-cmd and its library."""

import pytest
from dat_writer import pages, trace_dat

from support.bench import cpu_seconds, report
from support.cli import snapshot
from support.paths import BUILD


@pytest.mark.parametrize("millions", [1, 10])
def test_replay(millions, tmp_path):
    path, runs = tmp_path / "trace.dat", 3 if millions == 1 else 1
    path.write_bytes(trace_dat([pages(cpu + 1, millions * 62500) for cpu in range(4)]))
    assert snapshot(path)["fence"]["total"]["signaled"] == millions * 250000
    ours = cpu_seconds([BUILD / "hyptracectl", "--file", path, "snapshot"], runs)
    theirs = cpu_seconds(["trace-cmd", "report", path], runs)
    report(f"replay trace.dat, {millions} M fence events", "trace-cmd report", 5, ours, theirs)
    walks = [
        cpu_seconds([BUILD / "tests/trace/dat_records", by, path, "count"], runs)
        for by in ("ours", "library")
    ]
    report(f"walk its {millions} M records", "libtracecmd", 1, *walks)
