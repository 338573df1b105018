"""Each kind of export in Perfetto's own trace processor, where that is beside the checkout."""

import os
import re
import subprocess

import pytest

from recorder.pftrace import Trace
from support.cli import ctl, serve
from support.paths import EXAMPLES, SHARED, SOURCE, shared

SQL = SHARED / "perfetto-sql"
pytestmark = pytest.mark.skipif(
    not SQL.exists() or "PERFETTO_DIST" not in os.environ,
    reason="it needs perfetto-sql beside the captures, and $PERFETTO_DIST",
)
QUERY = """select (select count(*) from stats where severity != 'info' and value > 0),
    (select count(*) from slice where dur < 0),
    (select count(*) from slice where dur > 0), (select sum(dur) from slice),
    (select count(*) from flow), (select count(*) from counter)"""
FRAMES = EXAMPLES / "late-frames.txt.gz"


def export(out, *arguments):
    ctl(*arguments, "-o", out)


def export_memory(out):
    with serve(FRAMES) as server:
        export(out, "--socket", server.path, "export")


def export_etm(out):
    folder = shared("etm/juno-uname")
    export(out, "--file", folder / "perf.data", "--symfs", folder / "symfs", "export")


KINDS = {
    "hypervisor": lambda out: export(out, "--file", EXAMPLES / "four-vms.txt.gz", "export"),
    "kvm": lambda out: export(out, "--file", shared("hyp/real-vms/web-and-noisy.txt.gz"), "export"),
    "frames": lambda out: export(out, "--file", FRAMES, "export"),
    "one frame": lambda out: export(out, "--file", FRAMES, "export", "--frame", last_late_frame()),
    "gpu jobs": lambda out: export(out, "--file", shared("fence/qemu/scheduler.dat"), "export"),
    "instruction trace": export_etm,
    "memory": export_memory,
    "incident": lambda out: out.symlink_to(SOURCE / "tests/release/a307db7/incidents/1.pftrace"),
}


def last_late_frame():
    return re.search(r"--frame (\d+)", ctl("--file", FRAMES, "why", "--text").stdout)[1]


@pytest.mark.parametrize("kind", KINDS)
def test_perfetto_finds_no_error_and_every_slice_flow_and_count(kind, tmp_path):
    KINDS[kind](tmp_path / "out")
    ours = Trace(tmp_path / "out")
    # Perfetto makes a slice of its own of each stay's kernel events, which older exports lack.
    slices = ours.slices + ours.on("Stays on CPU")
    lengths = [item.end - item.start for item in slices if item.end > item.start]
    printed = subprocess.check_output(["node", SQL, tmp_path / "out", "--", QUERY], text=True)
    assert lengths
    assert "ERROR" not in printed
    found = [int(cell) for cell in printed.splitlines()[-1].split("|")]
    assert found == [0, 0, len(lengths), sum(lengths), len(ours.flows), len(ours.counts)]


def test_perfettos_pkvm_module_finds_each_stay_with_its_reason(tmp_path):
    KINDS["hypervisor"](tmp_path / "out")
    reasons = {"hvc": "host_hcall", "smc": "host_smc", "host_abort": "host_mem_abort"}
    wanted = [
        [stay.track.split()[-1], str(stay.start), str(stay.end - stay.start), reason]
        for stay in Trace(tmp_path / "out").on("Stays on CPU")
        for reason in [reasons.get(stay.arguments["reason"], "NULL")]
    ]
    query = """INCLUDE PERFETTO MODULE pkvm.hypervisor;
        select cpu, ts, dur, reason from pkvm_hypervisor_events"""
    printed = subprocess.check_output(["node", SQL, tmp_path / "out", "--", query], text=True)
    found = [line.strip().split(" | ") for line in printed.splitlines() if " | " in line]
    assert wanted
    assert sorted(found) == sorted(wanted)
