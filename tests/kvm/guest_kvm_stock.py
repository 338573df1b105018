"""Each VM's time on Debian's own kernels, under the hardened units."""

import collections
import re

import pytest

from kvm.kvm_guest import ended, exit_counts, source
from support.cli import find
from support.guest import DAEMON_PID, EMULATED, under_test, use
from support.machine import PROTECTED, Machine
from support.vmload import loads

MMIO = {"arm64": "DABT_LOW", "amd64": "npf"}
HALT = {"arm64": "WFx", "amd64": "hlt"}
STATES = ("guest", "kernel", "vmm", "halted", "poll", "wait", "blocked")
PEER = "/sys/kernel/tracing/instances/peer"
SECONDS_OF_SPINNING = "its VMs spin for seconds, which are billions of instructions"
RESIDENT_KB = f"awk '/^RssAnon/ {{ print $2 }}' /proc/{DAEMON_PID}/status"


@pytest.fixture(scope="class")
def guest(request):
    """On amd64 the module comes after the daemon; on arm64 a VM is there before it."""
    kernel, arch = request.cls.MACHINE.kernel, request.cls.MACHINE.arch
    with use(request.cls.MACHINE, fresh=True) as machine:
        machine.kernel, machine.arch = kernel, arch
        if arch == "arm64":
            machine.run("systemd-run -q -u early vmload --seconds 600 --halt-us 200000")
        machine.restart(EMULATED)
        machine.at_start = machine.ctl("status")
        machine.hooks = machine.run("attach kvm vmm_run").split()[1:]
        if arch == "amd64":
            machine.run("modprobe kvm_amd")
        machine.until(lambda reply: source(reply, "kvm")["provider"], "status")
        yield machine


def peer_counts(text, tid):
    """By reason, from ftrace's own text."""
    counts = collections.Counter()
    for line in re.findall(rf"-{tid} .* kvm_exit: +(.*)", text):
        match = re.match(r"TRAP: .*\((\w+)\)|(\w+): HSR|vcpu \d+ reason (.*) rip", line)
        counts[match[match.lastindex]] += 1
    return counts


class EveryKernel:
    def test_what_came_earlier_or_later_is_picked_up(self, guest):
        if guest.arch == "amd64":
            assert source(guest.at_start, "kvm")["reason"] == "KVM is not loaded"
        else:
            hyp = guest.until(lambda r: any(vm["last_1s"]["halts"] for vm in r["hyp"]["vms"]))[
                "hyp"
            ]
            guest.run("systemctl stop early")
            assert not find(hyp["vms"], name="early")["ended"]
        kvm = find(guest.ctl("status")["collectors"], collector="kvm")
        assert (kvm["state"], kvm["provider"]) == ("running", "BPF on KVM's tracepoints")

    def test_the_opener_tells_which_alternative_a_hook_took(self, guest):
        # On amd64 KVM was not loaded yet, so every alternative was tried.
        probe = "fentry" if guest.kernel != "6.1" and guest.arch == "arm64" else "kprobe"
        state = "absent" if guest.arch == "amd64" else "attached"
        assert guest.hooks == [state, f"{probe}/kvm_arch_vcpu_ioctl_run"]

    def test_a_known_load_is_counted_exactly_while_the_socket_is_polled(self, guest):
        printed = guest.run(f"""
            mkdir {PEER}; echo 1 > {PEER}/events/kvm/kvm_exit/enable
            echo 1 > {PEER}/events/kvm/kvm_vcpu_wakeup/enable
            yes '{{"method":"io.hyptraced.Snapshot"}}' |
                socat - UNIX:/run/hyptraced/hyptraced.sock > >(grep -c vcpus > polls) &
            (exec -a qemu-system vmload --exits 300 --halt-us 4000 --vmm-us 2000 \\
                -- -name 'guest=web,,1,debug-threads=on')
            kill $!; cat {PEER}/trace > peer.txt; rmdir {PEER}""")
        (load,) = loads(printed)
        hyp, vcpu = ended(guest, load)
        peer = (guest.share / "peer.txt").read_text()
        total, counts = vcpu["total"], exit_counts(vcpu)
        print(load, total, counts)

        assert int((guest.share / "polls").read_text()) > 50
        assert counts == peer_counts(peer, load["tid"])
        assert 300 <= counts[MMIO[guest.arch]] <= 304
        assert counts[HALT[guest.arch]] >= 290
        assert total["vmm_exits"] == 300
        assert total["halts"] == len(re.findall(rf"-{load['tid']} .* kvm_vcpu_wakeup:", peer))
        assert sum(total[f"{state}_ns"] for state in STATES) == pytest.approx(
            load["wall_ns"], rel=0.01
        )
        on_cpu = sum(total[f"{state}_ns"] for state in ("guest", "kernel", "vmm", "poll"))
        assert on_cpu == pytest.approx(load["cpu_ns"], rel=0.15)
        assert load["vmm_ns"] * 0.98 < total["vmm_ns"] < load["vmm_ns"] * 1.5
        assert total["halted_ns"] + total["poll_ns"] > 300 * 4e6 / 2 > total["blocked_ns"]
        assert sum(row["total"]["time_ns"] for row in vcpu["exits"]) == pytest.approx(
            total["kernel_ns"] + total["vmm_ns"] + total["blocked_ns"], rel=0.05
        )

        vm = find(hyp["vms"], pid=load["pid"])
        assert (vm["name"], vm["vmm"], vcpu["vcpu"], hyp["kvm"]["view"]) == (
            "web,1",
            "qemu",
            0,
            "host",
        )
        assert vm["total"] == total
        text = guest.run("hyptracectl --text snapshot --hyp")
        print(text)
        assert "web,1" in text
        assert max(map(len, text.splitlines())) <= 80

    def test_two_vms_on_one_cpu_wait_as_schedstat_says(self, guest):
        spin = "--cpu 1 --seconds 2 --spins 300000"
        runs = loads(guest.run(f"vmload --name a {spin} & vmload --name b {spin}; wait"))
        _, *vcpus = ended(guest, *runs)
        for run, vcpu in zip(runs, vcpus, strict=True):
            print(run, vcpu["total"])
            assert vcpu["total"]["wait_ns"] == pytest.approx(run["runqueue_ns"], rel=0.05)
            assert vcpu["total"]["wall_ns"] == pytest.approx(run["wall_ns"], rel=0.01)
            assert vcpu["total"]["wait_share"] > 0.3


class TestNewAmd64(EveryKernel):
    MACHINE = Machine("7.3", "amd64", real_threads=SECONDS_OF_SPINNING)

    def test_a_stopped_daemon_loses_nothing_but_what_is_past_the_limit(self, guest):
        guest.restart(under_test("[hyp]\nvcpu_limit = 2"), EMULATED)
        before = guest.ctl("snapshot")["hyp"]["kvm"]["untracked_exits"]
        runs = loads(
            guest.run("""
            systemctl kill -s STOP hyptraced
            for name in a b c; do vmload --name $name --exits 100; done
            systemctl kill -s CONT hyptraced""")
        )
        hyp, *vcpus = ended(guest, *runs[:2])
        assert [(v["vm"], v["total"]["vmm_exits"]) for v in vcpus] == [("a", 100), ("b", 100)]
        assert before == 0
        assert hyp["kvm"]["untracked_exits"] > 100
        assert "raise `vcpu_limit`" in guest.run("hyptracectl --text snapshot --hyp").replace(
            "\n", " "
        )

    def test_a_reload_keeps_a_running_vms_figures(self, guest):
        guest.run("systemd-run -q -u steady vmload --seconds 600 --halt-us 50000")

        def steady(reply):
            return next((vm for vm in reply["hyp"]["vms"] if vm["name"] == "steady"), None)

        before = steady(guest.until(lambda r: steady(r) and steady(r)["total"]["halts"] > 30))
        guest.configure(EMULATED)
        guest.run("systemctl reload hyptraced")
        after = guest.until(lambda r: r["hyp"]["kvm"]["gaps"] == 1 and not steady(r)["ended"])
        guest.run("systemctl stop steady")
        assert steady(after)["total"]["halts"] >= before["total"]["halts"]

    def test_vms_that_come_and_go_leave_memory_flat(self, guest):
        """The first round fills what is kept of ended VMs. Each of those takes 16 to 22 kB, by
        the second in which it ran, so it takes thousands to show a quarter of a kB for each."""

        def churn(count):
            guest.run(f"vmload --vms {count} --exits 2 > /dev/null", timeout=400)
            kvm = guest.until(lambda reply: not reply["hyp"]["kvm"]["running_vcpus"])["hyp"]["kvm"]
            return kvm["total"]["vmm_exits"], int(guest.run(RESIDENT_KB))

        exits, resident_kb = churn(300)
        more_exits, later_kb = churn(3000)
        print(resident_kb, later_kb)
        assert more_exits - exits == 6000
        assert (later_kb - resident_kb) / 3000 < 0.25


@pytest.mark.matrix
class TestNewArm64Protected(EveryKernel):
    MACHINE = Machine("7.3", append=PROTECTED, real_threads=SECONDS_OF_SPINNING)

    def test_the_counter_gives_each_cpus_share_with_no_trace(self, guest):
        guest.restart(EMULATED)
        guest.run("vmload --cpu 1 --seconds 3")
        hyp = guest.ctl("snapshot")["hyp"]
        quiet, busy = (find(hyp["cpus"], cpu=cpu)["total"] for cpu in (0, 1))
        print(guest.run("hyptracectl --text snapshot --hyp"))
        assert (busy["stays"], busy["hyp_share"]) == (None, busy["el2_share"])
        assert 10 * quiet["el2_ns"] < busy["el2_ns"]
        assert 0.1e9 < busy["el2_ns"] < 3e9


@pytest.mark.matrix
class TestOldArm64(EveryKernel):
    MACHINE = Machine("6.1", real_threads=SECONDS_OF_SPINNING)

    def test_under_vhe_the_el2_share_is_null(self, guest):
        guest.run("vmload --seconds 1.2")
        hyp = guest.ctl("snapshot")["hyp"]
        assert (hyp["total"]["el2_share"], hyp["total"]["hyp_share"], hyp["cpus"]) == (
            None,
            None,
            [],
        )


@pytest.mark.matrix
class TestOldAmd64(EveryKernel):
    MACHINE = Machine("6.1", "amd64", real_threads="on one thread its nested guests hang")


@pytest.mark.matrix
class TestStableArm64(EveryKernel):
    MACHINE = Machine("6.12", real_threads=SECONDS_OF_SPINNING)


@pytest.mark.matrix
class TestStableAmd64(EveryKernel):
    MACHINE = Machine("6.12", "amd64", real_threads=SECONDS_OF_SPINNING)
