"""Plain nVHE: a ring size that would oops the kernel, and a clock that drops round each VM run."""

import pytest

from support.cli import find
from support.guest import EVERY_EVENT, under_test
from support.machine import Machine
from support.vmload import loads

MACHINE = Machine(append="kvm-arm.mode=nvhe")


@pytest.mark.parametrize("form", ["auto", "text"])
def test_large_clock_steps_invent_no_time(guest, form):
    guest.restart(under_test(f"[hyp]\nformat = {form}\nring_size = 96K"), EVERY_EVENT)
    printed = guest.run("vmload --name web --cpu 1 --exits 50 --vmm-us 10000")
    [load] = loads(printed)
    hyp = guest.until(lambda reply: reply["hyp"]["total"]["clock_steps"] >= 100)["hyp"]
    assert ("in place" in hyp["provider"]) == (form == "auto")

    # Each step is about the uptime, which is far longer than the whole workload.
    vcpu = find(hyp["vcpus"], tid=load["tid"])["total"]
    assert vcpu["hyp_ns"] + vcpu["guest_ns"] < load["wall_ns"]
    assert hyp["total"]["max_stay_ns"] < load["wall_ns"]
    assert hyp["total"]["covered_ns"] <= 2 * guest.ctl("status")["daemon"]["uptime_ns"]
