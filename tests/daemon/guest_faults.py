"""Faults that meet every collector at once, and the CPU budget under two storms."""

import json
import random
import time

import pytest

from support.cli import find, wait_for
from support.guest import DAEMON_PID, EMULATED, cpu_reading, under_test
from support.machine import PKVM
from support.vmload import loads

TRACEFS = "/sys/kernel/tracing"
MACHINE = PKVM.but(cpus=3, real_threads="a fault must race with the daemon on another CPU")
STATE = f"""
    cd {TRACEFS}; ls instances; cat set_event kprobe_events
    cd remotes/hypervisor; grep . tracing_on buffer_size_kb events/hypervisor/*/enable
    cut -d' ' -f1,3 /proc/modules | sort; ls -A /sys/fs/bpf
    grep -c bpf_prog_ /proc/kallsyms || true"""
DROP_IN = "/run/systemd/system/hyptraced.service.d"


@pytest.fixture(scope="module")
def machine(booted):
    # systemd's own filters would count as BPF programs that were left behind.
    booted.run(f"""
        modprobe vkms; mkdir -p {DROP_IN}
        printf '[Unit]\\nStartLimitIntervalSec=0\\n' > {DROP_IN}/restarts.conf
        systemctl daemon-reload; systemctl start hyptraced; systemctl stop hyptraced""")
    return booted


def state_of(guest):
    return guest.run(STATE).splitlines()[:-1]


@pytest.fixture
def guest(machine):
    """After each fault the kernel must be as it was found."""
    found = state_of(machine)
    yield machine
    machine.run("systemctl stop hyptraced")
    wait_for(lambda: state_of(machine) == found, 30, f"a kernel as it was found: {found}")
    assert (
        machine.attempt("grep -E 'bpf_prog_[0-9a-f]+_' /proc/kallsyms | grep -v _sd_").status == 1
    )


def guest_exits(reply):
    return sum(r["total"]["stays"] for r in reply["hyp"]["reasons"] if r["reason"] == "guest_exit")


def assert_counts_again(guest):
    """A VM and a run of fences, each of known size, are counted exactly."""
    before = guest.until(lambda r: r["hyp"]["state"] == r["fence"]["state"] == "running")
    printed = guest.run("fences storm 100 > /dev/null; vmload --name probe --cpu 0 --exits 60")
    tid = loads(printed)[0]["tid"]
    signaled = before["fence"]["total"]["signaled"] + 100

    def caught_up(reply):
        vcpus = [vcpu["total"] for vcpu in reply["hyp"]["vcpus"] if vcpu["tid"] == tid]
        whole = vcpus and vcpus[0]["traced_exits"] == vcpus[0]["guest_exits"]
        return whole and reply["fence"]["total"]["signaled"] >= signaled

    after = guest.until(caught_up)
    exits = find(after["hyp"]["vcpus"], tid=tid)["exits"]
    assert find(exits, reason="DABT_LOW")["total"]["count"] == 60
    assert after["fence"]["total"]["signaled"] == signaled
    assert after["fence"]["total"]["stuck"] == 0
    return after


def test_sigkill_at_any_point(guest):
    guest.configure(EMULATED)
    delays = random.Random(1)
    for most in (0.2, 0.6, 1.5, 3):
        guest.run(f"""
            systemctl restart --no-block hyptraced
            until pgrep -x hyptraced > /dev/null; do sleep 0.05; done
            sleep {delays.uniform(most / 2, most):.2f}; pkill -KILL -x hyptraced || true""")
    guest.run("systemctl restart hyptraced")
    assert_counts_again(guest)
    # The fixture's check then follows a kill, not a clean stop.
    guest.run(
        f"kill -STOP {DAEMON_PID}; systemctl stop --no-block hyptraced; pkill -KILL -x hyptraced || true"
    )


def test_sigstop_until_the_rings_overflow(guest):
    guest.restart(EMULATED, under_test("[hyp]\nring_size = 7K\n[fence]\nring_size = 64K"))
    printed = guest.run(f"""
        pid={DAEMON_PID}; kill -STOP $pid
        vmload --name storm --cpu 1 --exits 1500; fences storm 3000 > /dev/null; sleep 2
        kill -CONT $pid""")
    tid = loads(printed)[0]["tid"]
    reply = guest.until(lambda r: r["hyp"]["total"]["lost_events"] and r["fence"]["total"]["gaps"])
    assert reply["hyp"]["total"]["coverage"] < 1 and not reply["fence"]["total"]["complete"]
    assert reply["fence"]["total"]["signaled"] < 3000 and reply["fence"]["total"]["stuck"] == 0
    # What is summed in the kernel needs no daemon to be right.
    reply = guest.until(lambda r: any(v["tid"] == tid and v["exits"] for v in r["hyp"]["vcpus"]))
    exits = find(reply["hyp"]["vcpus"], tid=tid)["exits"]
    assert find(exits, reason="DABT_LOW")["total"]["count"] == 1500


def test_hotplug_in_a_loop(guest):
    guest.restart(EMULATED)
    guest.run("""
        vmload --name busy --cpu 1 --seconds 100 --vmm-us 20000 > /dev/null & load=$!
        for _ in $(seq 12); do for on in 0 1; do echo $on > /sys/devices/system/cpu/cpu2/online; done; done
        kill $load; wait""")
    guest.run("taskset -c 2 fences storm 10")
    guest.until(lambda reply: reply["fence"]["total"]["signaled"] == 10)
    hyp = assert_counts_again(guest)["hyp"]
    assert find(hyp["cpus"], cpu=2)["total"]["hotplugs"] == 24
    assert find(hyp["reasons"], reason="psci")["total"]["stays"] == 12
    assert hyp["total"]["unpaired"] <= 1 + 2 * hyp["total"]["clock_steps"]


def test_a_gpu_driver_is_unloaded_and_comes_back(guest):
    guest.restart(EMULATED)
    guest.run("frames -n 10 -r 30 -e 100; rmmod vkms; modprobe vkms; frames -n 10 -r 30 -e 100")
    fence = guest.until(lambda reply: reply["fence"]["total"]["frames"] >= 22)["fence"]
    # Each run also sets a mode, which shows a frame.
    assert (fence["total"]["frames"], fence["total"]["stuck_flips"]) == (22, 0)
    assert_counts_again(guest)


@pytest.mark.parametrize(
    "change", ["0 > tracing_on", "0 > events/enable", "8 > buffer_size_kb", "> trace"]
)
def test_another_tool_changes_our_instance(guest, change):
    guest.restart(EMULATED)
    # With events in the ring, and more to come before the daemon can act.
    guest.run(f"""
        pid={DAEMON_PID}; kill -STOP $pid; cd {TRACEFS}/instances/hyptraced-fence
        fences storm 10; echo {change}; fences storm 10; kill -CONT $pid; sleep 1.5""")
    guest.until(
        lambda r: r["fence"]["total"]["signaled"] == 20 or not r["fence"]["total"]["complete"],
        timeout=15,
    )
    assert_counts_again(guest)


def test_descriptors_run_out(guest):
    guest.restart(EMULATED)
    first = guest.ctl("status")["daemon"]["run_id"]
    guest.configure(EMULATED, under_test("[hyp]\nring_size = 255K\n[fence]\nring_size = 256K"))
    guest.run(f"pid={DAEMON_PID}; prlimit --pid $pid --nofile=12:; kill -HUP $pid")
    wait_for(lambda: "Too many open files" in guest.journal())
    guest.run(f"prlimit --pid {DAEMON_PID} --nofile=16384:; systemctl reload hyptraced")
    reply = assert_counts_again(guest)
    assert reply["daemon"]["run_id"] == first
    assert reply["hyp"]["total"]["coverage"] < 1 and not reply["fence"]["total"]["complete"]


def test_memory_runs_out(guest):
    guest.restart(EMULATED)
    first = guest.ctl("status")["daemon"]["run_id"]
    # Left in place, the limit also meets systemd's next child, which shares init's memory and so
    # cannot be killed. The cgroup may have gone by the second write.
    guest.run("""
        cd /sys/fs/cgroup/system.slice/hyptraced.service
        echo 4096 > memory.max; echo max > memory.max || true""")
    wait_for(lambda: "oom-kill" in guest.journal())
    guest.run("systemctl restart hyptraced")
    assert assert_counts_again(guest)["daemon"]["run_id"] != first


def test_a_step_of_the_wall_clock_changes_only_the_offset(guest):
    guest.restart(EMULATED)
    before = guest.ctl("status")["daemon"]
    guest.run("date -s '-1 day'")
    after = assert_counts_again(guest)
    guest.run("date -s '+1 day'")
    step_ns = after["daemon"]["wall_offset_ns"] - before["wall_offset_ns"]
    assert step_ns == pytest.approx(-86400e9, abs=5e9)
    assert 0 < after["daemon"]["uptime_ns"] - before["uptime_ns"] < 600e9
    assert after["hyp"]["total"]["coverage"] > 0.9 and after["fence"]["total"]["complete"]


def use_during(guest, seconds):
    """The daemon's share of a CPU by its cgroup, with no client to serve; and a snapshot."""
    read = cpu_reading("hyptraced")
    start = time.monotonic()
    first, last = map(int, guest.run(f"{read}; sleep {seconds}; {read}").split())
    return (last - first) / 1e6 / (time.monotonic() - start), guest.ctl("snapshot")


@pytest.mark.parametrize("storm, duty", [("exits", "tracing_duty"), ("fences", "fence_duty")])
def test_the_budget_holds_under_a_storm(guest, storm, duty):
    """Emulation makes the daemon's fixed costs large, so the budget is too."""
    command = {
        "exits": "vmload --name storm --cpu 1 --seconds 500",
        "fences": "fences storm 99999999",
    }
    guest.restart(EMULATED)
    guest.run(f"systemd-run -q --unit storm {command[storm]}")
    try:
        # The first seconds also pay for QEMU's translation of the daemon's code.
        use_during(guest, 5)
        free, whole = use_during(guest, 5)
        budget = free / 3
        guest.configure(under_test(f"[budget]\ncpu = {budget * 100:.2f}%"))
        guest.run("systemctl reload hyptraced")
        guest.until(lambda reply: reply["daemon"]["budget"][duty] < 1, "status")
        held, cycled = use_during(guest, 20)
    finally:
        guest.run("systemctl stop storm")
    section = "hyp" if storm == "exits" else "fence"
    print(json.dumps({"free": free, "budget": budget, "held": held, **cycled["daemon"]["budget"]}))

    assert held < (budget + free) / 2
    assert 0 < cycled[section]["last_10s"]["coverage"] < 0.8
    if storm == "exits":
        assert cycled["daemon"]["budget"]["fence_duty"] == 1
        # The kernel's own count is never cycled, so it tells the true rate.
        vcpu = find(cycled["hyp"]["vcpus"], process="storm")["last_10s"]
        rate = find(cycled["hyp"]["reasons"], reason="guest_exit")["last_10s"]["stays_per_second"]
        print(f"exits a second: {rate} traced in turns, {vcpu['guest_exits'] / 10} counted")
        assert vcpu["traced_exits"] < 0.8 * vcpu["guest_exits"]
        assert rate == pytest.approx(vcpu["guest_exits"] / 10, rel=0.5)
    else:
        assert not cycled["fence"]["last_10s"]["complete"]
        assert whole["fence"]["total"]["signaled"] < cycled["fence"]["total"]["signaled"]
