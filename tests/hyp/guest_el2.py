"""The EL2 counters are given back when they cannot count, as under VHE."""

import pytest

from kvm.kvm_guest import source
from support.cli import wait_for
from support.guest import DAEMON_PID
from support.machine import STOCK

MACHINE = STOCK
pytestmark = pytest.mark.matrix


def test_they_are_given_back_with_no_vm_and_for_good_once_one_has_run(guest):
    def reason():
        return source(guest.ctl("status"), "el2_cycles")["reason"]

    def counters():
        # A kprobe's BPF program hangs on a perf event too, but we hold only its link.
        return guest.run(f"ls -l /proc/{DAEMON_PID}/fd").count("[perf_event]")

    guest.restart()
    guest.run("sleep 6")
    assert counters() == 0 and "until a guest runs" in reason()
    wait_for(lambda: guest.run("vmload --exits 40 --halt-us 100000") and "whole kernel" in reason())
    assert counters() == 0
