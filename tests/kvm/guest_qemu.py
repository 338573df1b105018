"""A real QEMU guest on Debian's kernel, with the default configuration."""

from kvm.kvm_guest import warm
from support.cli import find
from support.machine import STOCK
from support.vmm import Vm

MACHINE = STOCK


def test_two_healthy_vms_are_counted_exactly_and_raise_nothing(guest):
    guest.restart()
    warm(guest)
    with Vm(guest, "web") as web, Vm(guest, "db", period_us=4000) as db:
        # Long enough for the rules that wait 10 s.
        guest.run("for _ in $(seq 15); do sleep 1; hyptracectl check; done")
        for vm in (web, db):
            vm.monitor("stop")
        hyp = guest.ctl("snapshot")["hyp"]
        for vm in (web, db):
            reported = find(hyp["vms"], pid=vm.pid)
            assert (reported["name"], reported["vmm"]) == (vm.name, "qemu")
            assert reported["total"]["guest_exits"] == vm.kvm_count("exits") > 1000
            vcpu = find(hyp["vcpus"], tid=vm.vcpu_tids[0])
            assert vcpu["cgroup"] == f"/system.slice/{vm.name}.service"
    assert guest.ctl("incidents")["incidents"] == []
