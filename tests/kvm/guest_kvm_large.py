"""As many VMs as the daemon can follow, and one more."""

import json

import pytest

from support.cli import find
from support.guest import cpu_reading, under_test, use
from support.machine import STOCK

MACHINE = STOCK.but(qemu=("-m", "4096"))
LIMIT = 4096
VMLOAD = "systemd-run -q -p TasksMax=infinity -u {0} vmload --name {0} --seconds 9999"


@pytest.mark.matrix
def test_4096_vms_are_followed_and_the_next_is_a_warning():
    with use(MACHINE, fresh=True) as guest:
        guest.restart(under_test(f"[hyp]\nvcpu_limit = {LIMIT}"))
        printed = guest.run(
            f"""cd /tmp; {{
            running() {{ hyptracectl snapshot --worst 1 | jq .hyp.kvm.running_vcpus; }}
            {VMLOAD.format("many")} --halt-us 30000000 --vms {LIMIT} --together
            until [ $(running) = {LIMIT} ]; do sleep 2; done
            sleep 2; {cpu_reading("hyptraced")}; sleep 4; {cpu_reading("hyptraced")}
            hyptracectl snapshot --worst 1 >full.json; hyptracectl metrics >metrics.txt
            curl -sS --unix-socket /run/hyptraced/hyptraced.sock http://localhost/snapshot >all.json
            cat /sys/fs/cgroup/system.slice/hyptraced.service/memory.peak
            {VMLOAD.format("late")} --halt-us 100000; sleep 3
            hyptracectl snapshot --worst 1 >over.json; hyptracectl check --json >check.json || true
            hyptracectl --text snapshot --hyp --worst 1 >over.txt
            }} >figures; cp *.json *.txt /host; cat figures""",
            timeout=900,
        )
        began_us, ended_us, peak = map(int, printed.split())
        print(f"{(ended_us - began_us) / 4e3:.0f} ms of CPU in a second; {peak / 1e6:.0f} MB")
        full, every, over, check = (
            json.loads((guest.share / f"{name}.json").read_text())
            for name in ("full", "all", "over", "check")
        )
        metrics, text = ((guest.share / f"{n}.txt").read_text() for n in ("metrics", "over"))

    assert len({vm["pid"] for vm in every["hyp"]["vms"]}) == len(every["hyp"]["vcpus"]) == LIMIT
    assert all(vm["total"]["halted_ns"] > 5e9 for vm in every["hyp"]["vms"])
    assert (full["hyp"]["kvm"]["untracked_exits"], full["hyp"]["vcpus_unlisted"]) == (0, LIMIT - 1)
    assert full["hyp"]["kvm"]["total"]["halted_ns"] > LIMIT * 5e9
    assert f"hyptraced_hyp_kvm_vcpus {LIMIT}\n" in metrics
    assert over["hyp"]["kvm"]["untracked_exits"] > 20
    assert over["hyp"]["kvm"]["total"]["halted_ns"] is None
    assert "exits are in no figure" in text
    assert find(check["rules"], rule="untracked_vcpus")["verdict"] == "unknown"
    assert check["status"] != 0
