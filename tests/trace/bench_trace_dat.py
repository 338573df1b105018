"""Our reader of trace.dat, beside trace-cmd's library."""

import pytest

from support.bench import cpu_seconds, report
from support.dat import pages, trace_dat
from support.paths import BUILD


@pytest.mark.parametrize("millions", [1, 10])
def test_walk(millions, tmp_path):
    path = tmp_path / "trace.dat"
    path.write_bytes(trace_dat([pages(cpu + 1, millions * 62500) for cpu in range(4)]))
    walks = [
        cpu_seconds([BUILD / "tests/trace/dat_records", by, path, "count"], 3)
        for by in ("ours", "library")
    ]
    path.unlink()
    report(f"walk a trace.dat, {millions}M records", "libtracecmd", 1, *walks)
