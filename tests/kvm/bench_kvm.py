"""What a call costs the loop on a large host, by the CPU time of a replay that serves it."""

import itertools
import json
import select
import socket
import statistics
from pathlib import Path

import pytest

from kvm.kvm_text import FAULT, HVC, IRQ, WFI, Host
from support.bench import report
from support.cli import serve, wait_for

TURNS = 9
CALLS = [("Snapshot", {}), ("Snapshot", {"worst": 10}), ("Snapshot", {"vm": "vm7"})]
CALLS += [("Why", {"vm": "vm7"}), ("Health", {}), ("Metrics", {})]


def cpu_ms_once_asleep(server):
    folder = Path(f"/proc/{server.process.pid}")
    wait_for(lambda: ") S " in (folder / "stat").read_text(), interval=0.001)
    return int((folder / "schedstat").read_text().split()[0]) / 1e6


def measure(server, request):
    """The server works only after we have sent or read, so no turn of its loop is longer."""
    with server.connect() as client:
        marks_ms, size = [cpu_ms_once_asleep(server)], 0
        client.sendall(request)
        client.shutdown(socket.SHUT_WR)
        while True:
            select.select([client], [], [])
            marks_ms.append(cpu_ms_once_asleep(server))
            if not (piece := client.recv(1 << 20)):
                break
            size += len(piece)
    return max(b - a for a, b in itertools.pairwise(marks_ms)), marks_ms[-1] - marks_ms[0], size


def write_full_windows(path, count):
    """Each VM has four kinds of exit and a wait in every second."""
    hosts, ms = [Host(f"vm{i}", 1000 + 10 * i) for i in range(count)], 0
    lines = [host.lines.pop() for host in hosts]
    step_ms = 200 / count
    for _ in range(65):
        for host in hosts:
            host.ms, host.lines = ms, lines
            for reason in (FAULT, HVC, WFI, IRQ):
                host.run(step_ms).log(reason)
            ms = host.wait(("hog", 9, step_ms)).switch("S", ("hog", 9, 9)).ms
            host.on_cpu = host.vcpu
    path.write_text("".join(lines))
    return path


@pytest.mark.parametrize("count", [500, 4096], ids="{}_vms".format)
def test_calls(count, tmp_path):
    with serve(write_full_windows(tmp_path / "trace", count)) as server:
        for method, parameters in CALLS:
            request = json.dumps({"method": f"io.hyptraced.{method}", "parameters": parameters})
            turns = [measure(server, request.encode() + b"\n") for _ in range(TURNS)]
            held_ms, all_ms, size = map(statistics.median, zip(*turns, strict=True))
            call = f"{count} VMs, {method} {parameters or ''}"
            print(f"\n{call}: {all_ms:.1f} ms in all, {size / 1e6:.2f} MB", end="")
            report(f"{call}: the loop is held", "bound", 1, held_ms, 10, "ms")
