"""Nanoseconds, the EL2 counter and a recording, on a protected machine."""

import json
import re

import pytest

from kvm.kvm_guest import ended, exit_counts, source
from support.cli import find, snapshot, wait_for
from support.guest import DAEMON_PID, EVERY_EVENT
from support.vmload import loads


def stream(guest):
    """Starts `stream`, and returns a function that gives its spans so far."""
    job = guest.start("hyptracectl stream --hyp --min 0 || true")

    def spans():
        return [json.loads(line) for line in job.stdout.split("\n")[:-1]]

    wait_for(lambda: guest.run("vmload --exits 1") and spans(), interval=0.5)
    return spans


def stays_in_text(strace_files):
    """(CPU, reason, enter, exit) in microseconds, from the text that the kernel gave the daemon."""
    event = r"\[(\d+)\]\\t *(\d+)\.(\d+): hyp_(enter|exit) reason=(\w+)"
    stays = []
    for path in strace_files:
        entered = None
        for cpu, seconds, micros, what, reason in re.findall(event, path.read_text()):
            time = int(seconds + micros)
            if what == "exit" and entered:
                stays.append((int(cpu), *entered, time))
            entered = (reason, time) if what == "enter" else None
    return stays


def test_nanoseconds_agree_with_the_text_of_the_same_events(guest):
    guest.restart(EVERY_EVENT)
    assert source(guest.ctl("status"), "hypervisor_nanoseconds")["state"] == "flowing"
    spans = stream(guest)
    printed = guest.run(f"""
        strace -ff -e trace=read -s 9000 -o /tmp/reads -p {DAEMON_PID} 2> /tmp/strace &
        until grep -q attached /tmp/strace; do sleep 0.1; done
        vmload --cpu 1 --exits 300 --vmm-us 2000; sleep 1
        kill $!; wait; cp /tmp/reads.* .""")
    (load,) = loads(printed)
    hyp, vcpu = ended(guest, load)
    text = [stay for stay in stays_in_text(guest.share.glob("reads.*")) if stay[0] == 1]
    first, last = text[0][2], text[-1][3]
    wait_for(
        lambda: (
            any(s["kind"] == "second" and s["start_ns"] > last * 1000 for s in spans())
            or not guest.run("vmload --exits 1")
        ),
        interval=0.5,
    )
    stays = [s for s in spans() if s["kind"] == "stay" and s["cpu"] == 1]
    ours = [
        (1, s["label"], s["start_ns"] // 1000, (s["start_ns"] + s["duration_ns"]) // 1000)
        for s in stays
        if first <= s["start_ns"] // 1000 <= text[-1][2]
    ]
    print(len(text), "stays; coarse events:", hyp["coarse_events"], "of", hyp["total"]["events"])

    # Many reads were full, so many events were printed twice.
    assert len(text) > 1500
    assert ours == text
    assert sum(s["start_ns"] % 1000 > 0 for s in stays) > len(stays) / 2
    assert hyp["resolution_ns"] == 1
    assert hyp["coarse_events"] < hyp["total"]["events"] / 4
    assert vcpu["total"]["traced_exits"] == vcpu["total"]["guest_exits"]
    assert exit_counts(vcpu)["DABT_LOW"] == 300
    assert vcpu["total"]["traced_guest_ns"] < vcpu["total"]["guest_ns"]
    long_exits = [s for s in spans() if s["kind"] == "long_exit" and s["pid"] == load["tid"]]
    assert sum(s["label"] == "DABT_LOW" and s["cpu"] == 1 for s in long_exits) == 299
    assert {s["process"] for s in long_exits} == {"vmload"}


def test_the_el2_counter_follows_the_traced_share(guest):
    def totals():
        cpu = find(guest.ctl("snapshot")["hyp"]["cpus"], cpu=1)["total"]
        return cpu["el2_ns"], cpu["hyp_ns"]

    def spent(script):
        before = totals()
        guest.run(f"{script}; sleep 1.5")
        return [after - earlier for after, earlier in zip(totals(), before, strict=True)]

    guest.run("""
        for state in 0 1 0 1 0 1; do echo $state > /sys/devices/system/cpu/cpu1/online; done""")
    unplugged = totals()[0]
    wait_for(lambda: guest.run("vmload --cpu 1; sleep 1") and totals()[0] > unplugged)
    idle = spent("true")
    light = spent("vmload --cpu 1 --exits 50 --halt-us 10000")
    storm = spent("vmload --cpu 1 --exits 2000")
    print("counted and traced:", idle, light, storm)
    assert idle[0] < light[0] / 3 < storm[0] / 6
    assert 0.8 < light[0] / light[1] < 2
    assert 0.8 < storm[0] / storm[1] < 2


def test_a_recording_replays_to_the_same_counts_and_name(guest):
    instance = "/sys/kernel/tracing/instances/hyptraced-kvm"
    load = "exec -a firecracker vmload --exits 40 --halt-us 3000 -- --id fn-7 > load"
    (load,) = loads(guest.run(f"hyptracectl record -o vm.txt -- bash -c '{load}' >&2; cat load"))
    _, live = ended(guest, load)
    replayed = find(snapshot(guest.share / "vm.txt")["hyp"]["vcpus"], tid=load["tid"])
    assert (replayed["vm"], exit_counts(replayed)) == ("fn-7", exit_counts(live))
    for key in ("wall_ns", "halted_ns"):
        assert replayed["total"][key] == pytest.approx(live["total"][key], rel=0.1)
    guest.run(f"until [ ! -e {instance} ]; do sleep 0.1; done", timeout=20)
