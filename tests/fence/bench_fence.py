"""Replay beside `trace-cmd report`, and memory under ever new contexts and names."""

import subprocess

import pytest

from fence.fence_dat import EVENTS_PER_JOB, write_dat
from support.bench import cpu_seconds, report, resident_bytes
from support.cli import serve, snapshot
from support.paths import BUILD

# A million take 100 s, so that both sizes reach the minute after which idle rows are reused.
NEW_NAMES = r"""BEGIN {
    for (n = 1; n <= count; n++) {
        time = sprintf("%d.%06d:", 100 + n / 10000, n % 10000 * 100)
        head = sprintf("p%d-%d [000] ..... %s", n, 1 + n % 4000000, time)
        tail = sprintf("driver=sw_sync timeline=t%d context=%d seqno=1", n, n)
        print head, "dma_fence_init:", tail
        if (n % 4 == 0) print head, "dma_fence_wait_start:", tail
        if (n % 4 == 1) {
            printf "%s drm_sched_job_queue: dev=d%d, fence=%d:1, ring=r%d, ", head, n, n, n
            print "job count:0, hw job count:0, client_id:1"
        }
        if (n % 8 > 1) print head, "dma_fence_signaled:", tail
    }
}"""


@pytest.mark.parametrize("millions", [1, 10])
def test_trace_dat_to_snapshot(tmp_path, millions):
    path, jobs = tmp_path / "jobs.dat", -(-millions * 10**6 // EVENTS_PER_JOB)
    write_dat(path, jobs)
    section = snapshot(path)["fence"]
    assert section["total"]["events"] == jobs * EVENTS_PER_JOB
    assert sum(ring["total"]["done"] for ring in section["rings"]) == jobs
    runs = 5 if millions == 1 else 2
    ours = cpu_seconds([BUILD / "hyptracectl", "--file", path, "snapshot"], runs)
    theirs = cpu_seconds(["trace-cmd", "report", "-i", path], runs)
    path.unlink()
    report(f"fence trace.dat to snapshot, {millions}M events", "trace-cmd report", 10, ours, theirs)


def peak_megabytes(fences):
    command = ["awk", "-v", f"count={fences}", NEW_NAMES]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE) as text,
        serve("-", stdin=text.stdout) as server,
    ):
        assert (
            server.call("Snapshot")["parameters"]["fence"]["total"]["signaled"] == fences * 3 // 4
        )
        return resident_bytes(server.process.pid, "VmHWM") / 1e6


def test_memory_is_flat():
    first, last = peak_megabytes(10**6), peak_megabytes(10**7)
    report(
        "peak memory, 10M fences with new names", "1M fences, plus 2%", 1, last, first * 1.02, "MB"
    )
