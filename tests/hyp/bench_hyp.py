"""Hypervisor text against mawk, and how long a snapshot takes."""

import subprocess
import time

import pytest

from hyp import hyp_text
from support import bench
from support.cli import serve, snapshot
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


@pytest.mark.parametrize("cpus, bound_ms", [(8, 1), (256, 10)])
def test_snapshot_latency(tmp_path, cpus, bound_ms):
    """Every second of every window is filled, as after a minute under load."""
    hyp_text.write(tmp_path / "trace", cpus * 100_000, cpus)
    times = []
    with serve(tmp_path / "trace") as server, server.connect() as client:
        hyp = server.call("Snapshot")["parameters"]["hyp"]
        assert len(hyp["cpus"]) == cpus and hyp["last_60s"]["coverage"] > 0.5
        for _ in range(2000):
            start = time.perf_counter()
            client.sendall(b'{"method":"io.hyptraced.Snapshot"}\0')
            while not client.recv(1 << 20).endswith(b"\0"):
                pass
            times.append((time.perf_counter() - start) * 1000)
        peak = bench.resident_bytes(server.process.pid, "VmHWM") / 1e6
    bench.report(f"snapshot p99, {cpus} CPUs", "bound", 1, sorted(times)[1979], bound_ms, "ms")
    bench.report(f"peak memory of that replay, {cpus} CPUs", "bound", 1, peak, 32, "MB")
    (tmp_path / "trace").unlink()


def test_our_json_writer_against_jansson(tmp_path):
    hyp_text.write(tmp_path / "trace", 800_000, 8)
    printed = subprocess.check_output([BUILD / "tests/hyp/json_speed", tmp_path / "trace"])
    ours, theirs = map(float, printed.split())
    bench.report(
        "writing a snapshot of 8 CPUs", "jansson's json_dumps alone", 1, ours, theirs, "us"
    )
