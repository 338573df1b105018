"""Snapshots and a soak at a million events a second, from the stand-in tracefs of standin.c."""

import contextlib
import itertools
import random
import subprocess
import time

import pytest

from support import bench
from support.cli import Server, wait_for
from support.paths import BUILD

SOAK_EVENTS = 100_000_000
# Whole calls, HTTP, garbage, and streams that are dropped half way.
REQUESTS = [
    b'{"method":"io.hyptraced.Snapshot","parameters":{"detail":true}}\n',
    b'{"method":"io.hyptraced.Stream","more":true,"parameters":{"domain":"hyp"}}\0',
    b'{"method":"org.varlink.service.GetInfo"}\0',
    b"GET /metrics HTTP/1.1\r\n\r\n",
    b"{garbage\n",
]


@contextlib.contextmanager
def under_load(folder, cpus, events):
    command = [BUILD / "tests/hyp/standin", folder / "rig", str(cpus), str(events)]
    with subprocess.Popen(command) as process:
        try:
            wait_for((folder / "rig/socket").exists)
            server = Server(folder / "rig/socket", process)
            wait_for(lambda: hyp_of(server)["total"]["events"], interval=0.5)
            yield server
        finally:
            process.kill()


def hyp_of(server):
    return server.call("Snapshot")["parameters"]["hyp"]


def resident_mb(server, key="VmRSS"):
    return bench.resident_bytes(server.process.pid, key) / 1e6


def call_times_ms(client, count):
    """At random moments, so that their share falls into the bursts."""
    pauses, reply = random.Random(1), bytearray(1 << 20)
    for _ in range(count):
        time.sleep(pauses.uniform(0, 0.02))
        start = time.perf_counter()
        client.sendall(b'{"method":"io.hyptraced.Snapshot"}\0')
        while reply[client.recv_into(reply) - 1]:
            pass
        yield (time.perf_counter() - start) * 1000


@pytest.mark.parametrize("cpus, bound_ms", [(8, 1), (256, 10)])
def test_snapshot_latency(tmp_path, cpus, bound_ms):
    """It begins once every second of every window is filled."""
    with under_load(tmp_path, cpus, 10 * SOAK_EVENTS) as server:
        wait_for(lambda: hyp_of(server)["total"]["events"] > 62e6, 300, interval=1)
        with server.connect() as client:
            times = sorted(call_times_ms(client, 2000))
        hyp = hyp_of(server)
        assert len(hyp["cpus"]) == cpus and hyp["last_10s"]["events"] > 9e6
        peak = resident_mb(server, "VmHWM")
    for name, ms in (("median", times[1000]), ("p99", times[1979])):
        bench.report(f"snapshot {name} under load, {cpus} CPUs", "bound", 1, ms, bound_ms, "ms")
    bench.report(f"peak memory under that load, {cpus} CPUs", "bound", 1, peak, 32, "MB")


def test_soak_with_clients_that_come_and_go(tmp_path):
    """Memory grows until the windows are full, which takes 64 s."""
    requests = itertools.cycle(REQUESTS)
    clients, sizes = 0, []
    with under_load(tmp_path, 8, SOAK_EVENTS) as server:
        for events in (0.7 * SOAK_EVENTS, SOAK_EVENTS):
            while (total := hyp_of(server)["total"])["events"] < events:
                for _ in range(100):
                    with server.connect() as client:
                        client.sendall(next(requests))
                        assert client.recv(100)
                    time.sleep(0.001)
                clients += 100
            sizes.append(resident_mb(server))
    assert (total["events"], total["stays"]) == (SOAK_EVENTS, SOAK_EVENTS // 2)
    assert total["unpaired"] == total["gaps"] == 0
    work = f"soak with {clients:,} clients: memory at the end"
    bench.report(work, "at 70 million events", 0.98, sizes[1], sizes[0], "MB")
