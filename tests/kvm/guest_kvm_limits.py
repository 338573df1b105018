"""The EL2 counter alone, limits and faults, on Debian's 7.3 booted protected."""

import pytest

from kvm.kvm_guest import ended, exit_counts, loads
from support.cli import find
from support.guest import PROTECTED, boot

RESIDENT_KB = "awk '/^RssAnon/ { print $2 }' /proc/$(systemctl show -P MainPID hyptraced)/status"


@pytest.fixture(scope="module")
def guest():
    with boot(kernel="7.3", cpus=2, append=PROTECTED) as machine:
        machine.restart("[hyp]\nvcpu_limit = 2")
        yield machine


def test_the_counter_gives_each_cpus_share_with_no_trace(guest):
    guest.run("vmload --cpu 1 --seconds 3")
    hyp = guest.ctl("snapshot")["hyp"]
    quiet, busy = (find(hyp["cpus"], cpu=cpu)["total"] for cpu in (0, 1))
    print(guest.run("hyptracectl --text snapshot --hyp"))
    assert (busy["stays"], busy["hyp_share"]) == (None, busy["el2_share"])
    assert 10 * quiet["el2_ns"] < busy["el2_ns"]
    assert 0.1e9 < busy["el2_ns"] < 3e9


def test_a_stopped_daemon_loses_nothing_but_what_is_past_the_limit(guest):
    before = guest.ctl("snapshot")["hyp"]["kvm"]["untracked_exits"]
    runs = loads(
        guest.run("""
        systemctl kill -s STOP hyptraced
        for name in a b c; do vmload --name $name --exits 100; done
        systemctl kill -s CONT hyptraced""")
    )
    hyp, *vcpus = ended(guest, *runs[:2])
    assert [(v["vm"], exit_counts(v)["DABT_LOW"]) for v in vcpus] == [("a", 100), ("b", 100)]
    assert before == 0
    assert hyp["kvm"]["untracked_exits"] > 100
    assert "raise `vcpu_limit`" in guest.run("hyptracectl --text snapshot --hyp").replace("\n", " ")


def test_a_reload_keeps_a_running_vms_figures(guest):
    guest.run("systemd-run -q -u steady vmload --seconds 600 --halt-us 50000")

    def steady(reply):
        return next((vm for vm in reply["hyp"]["vms"] if vm["name"] == "steady"), None)

    before = steady(guest.until(lambda r: steady(r) and steady(r)["total"]["halts"] > 30))
    guest.configure("")
    guest.run("systemctl reload hyptraced")
    after = guest.until(lambda r: r["hyp"]["kvm"]["gaps"] == 1 and not steady(r)["ended"])
    guest.run("systemctl stop steady")
    assert steady(after)["total"]["halts"] >= before["total"]["halts"]


def test_vms_that_come_and_go_leave_memory_flat(guest):
    def churn(count):
        guest.run(f"vmload --vms {count} --exits 2 > /dev/null")
        kvm = guest.until(lambda reply: not reply["hyp"]["kvm"]["running_vcpus"])["hyp"]["kvm"]
        return kvm["total"]["vmm_exits"], int(guest.run(RESIDENT_KB))

    exits, resident_kb = churn(100)
    more_exits, later_kb = churn(1000)
    print(resident_kb, later_kb)
    assert more_exits - exits == 2000
    assert later_kb - resident_kb < 256
