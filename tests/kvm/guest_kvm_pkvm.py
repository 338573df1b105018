"""Both views of a VM, the EL2 counter and a recording, on a protected machine."""

import json

import pytest

from kvm.kvm_guest import ended, exit_counts, source
from support.cli import find, snapshot, wait_for
from support.guest import EVERY_EVENT
from support.vmload import loads

# All but the kernel's threads. Some have ended by their turn.
PIN_ALL = "for pid in $(ps -N -o pid= -p 2 --ppid 2); do taskset -apc {} $pid || true; done"


def stream(guest):
    """Starts `stream`, and returns a function that gives its spans so far."""
    job = guest.start("hyptracectl stream --hyp --min 0 || true")

    def spans():
        return [json.loads(line) for line in job.stdout.split("\n")[:-1]]

    wait_for(lambda: guest.run("vmload --exits 1") and spans(), interval=0.5)
    return spans


def test_the_hosts_view_and_the_hypervisors_agree(guest):
    guest.restart(EVERY_EVENT)
    guest.until(lambda r: source(r, "hypervisor_nanoseconds")["state"] == "flowing", "status")
    spans = stream(guest)
    (load,) = loads(guest.run("vmload --cpu 1 --exits 300 --vmm-us 2000; sleep 1"))
    hyp, vcpu = ended(guest, load)
    assert (hyp["resolution_ns"], hyp["coarse_events"]) == (1, 0)
    assert vcpu["total"]["traced_exits"] == vcpu["total"]["guest_exits"]
    assert exit_counts(vcpu)["DABT_LOW"] == 300
    assert vcpu["total"]["traced_guest_ns"] < vcpu["total"]["guest_ns"]
    # A stream is in order, so the spans of a later VM show that this one's have all come.
    (later,) = loads(guest.run("vmload --exits 2 --vmm-us 2000"))
    wait_for(lambda: any(s["kind"] == "long_exit" and s["pid"] == later["tid"] for s in spans()))
    long_exits = [s for s in spans() if s["kind"] == "long_exit" and s["pid"] == load["tid"]]
    assert sum(s["label"] == "DABT_LOW" and s["cpu"] == 1 for s in long_exits) == 299
    assert {s["process"] for s in long_exits} == {"vmload"}


@pytest.fixture
def replugged(guest):
    """CPU 1 has been off, and has every process.

    The CPUs share one clock, so what another one does would count as this one's time at EL2.
    """
    guest.run(f"""
        for state in 0 1 0 1 0 1; do echo $state > /sys/devices/system/cpu/cpu1/online; done
        {PIN_ALL.format(1)}""")
    yield
    guest.run(PIN_ALL.format("0-3"))


def test_the_el2_counter_follows_the_traced_share(guest, replugged):
    def totals():
        cpu = find(guest.ctl("snapshot")["hyp"]["cpus"], cpu=1)["total"]
        return cpu["el2_ns"], cpu["hyp_ns"]

    def spent(script):
        before = totals()
        guest.run(f"{script}; sleep 1.5")
        return [after - earlier for after, earlier in zip(totals(), before, strict=True)]

    unplugged = totals()[0]
    wait_for(lambda: guest.run("vmload --cpu 1; sleep 1") and totals()[0] > unplugged)
    idle = spent("true")
    light = spent("vmload --cpu 1 --exits 50 --halt-us 10000")
    # It may come and go between two looks at the ring, so it has to fit in that.
    storm = spent("vmload --cpu 1 --exits 800")
    print("counted and traced:", idle, light, storm)
    assert guest.ctl("snapshot")["hyp"]["total"]["lost_events"] == 0
    assert idle[0] < light[0] / 3 < storm[0] / 6
    assert 0.8 < light[0] / light[1] < 2
    assert 0.8 < storm[0] / storm[1] < 2


def test_a_recording_replays_to_the_same_counts_and_name(guest):
    instance = "/sys/kernel/tracing/instances/hyptraced-kvm"
    load = """exec -a firecracker vmload --seconds 600 --halt-us 3000 -- --id fn-7 > load &
        sleep 0.1; until hyptracectl snapshot | grep -q fn-7; do sleep 0.1; done; kill $!; wait"""
    (load,) = loads(guest.run(f"hyptracectl record -o vm.txt -- bash -c '{load}' >&2; cat load"))
    _, live = ended(guest, load)
    replayed = find(snapshot(guest.share / "vm.txt")["hyp"]["vcpus"], tid=load["tid"])
    assert (replayed["vm"], exit_counts(replayed)) == ("fn-7", exit_counts(live))
    for key in ("wall_ns", "halted_ns"):
        assert replayed["total"][key] == pytest.approx(live["total"][key], rel=0.1)
    guest.run(f"until [ ! -e {instance} ]; do sleep 0.1; done", timeout=20)
