"""What a call costs the loop on a host of 500 VMs, by the CPU time of a replay that serves it."""

import json
from pathlib import Path

from kvm.kvm_text import FAULT, HVC, IRQ, WFI, Host
from support.cli import serve

CALLS = 20


def cpu_ms(server):
    return int(Path(f"/proc/{server.process.pid}/schedstat").read_text().split()[0]) / 1e6


def test_calls_on_500_vms(tmp_path):
    hosts, ms = [Host(f"vm{i}", 1000 + 10 * i) for i in range(500)], 0
    lines = [host.lines.pop() for host in hosts]
    for _ in range(65):
        for host in hosts:
            host.ms, host.lines = ms, lines
            for reason in (FAULT, HVC, WFI, IRQ):
                host.run(0.4).log(reason)
            ms = host.wait(("hog", 9, 0.4)).switch("S", ("hog", 9, 9)).ms
            host.on_cpu = host.vcpu
    (tmp_path / "trace").write_text("".join(lines))
    calls = [("Snapshot", {}), ("Snapshot", {"worst": 10}), ("Snapshot", {"vm": "vm7"})]
    calls += [("Why", {"vm": "vm7"}), ("Health", {}), ("Metrics", {})]
    with serve(tmp_path / "trace") as server:
        for method, parameters in calls:
            request = json.dumps({"method": f"io.hyptraced.{method}", "parameters": parameters})
            began_ms = cpu_ms(server)
            sizes = [len(server.exchange(request.encode() + b"\n")) for _ in range(CALLS)]
            each_ms = (cpu_ms(server) - began_ms) / CALLS
            print(f"\n{method} {parameters}: {each_ms:.1f} ms, {sizes[0] / 1e6:.2f} MB", end="")
