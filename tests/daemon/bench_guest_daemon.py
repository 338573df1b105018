"""The live daemon in the pKVM guest. Times are emulation's; only their ratios mean anything."""

import time

import pytest

from support import bench
from support.guest import boot

REMOTE = "/sys/kernel/tracing/remotes/hypervisor"
PID = "$(systemctl show -P MainPID hyptraced)"


@pytest.fixture(scope="module")
def guest():
    with boot(cpus=2) as machine:
        machine.run("modprobe vkms")
        yield machine


def resident_mb(guest):
    """Of the daemon and whatever else of ours is running."""
    kilobytes = guest.run("for p in $(pgrep hyptraced); do grep VmRSS /proc/$p/status; done")
    return sum(int(line.split()[1]) for line in kilobytes.splitlines()) * 1024 / 1e6


def test_idle(guest):
    guest.restart()
    count = f"cat /proc/{PID}/task/*/status | awk '/^voluntary/ {{ n += $2 }} END {{ print n }}'"
    time.sleep(8)
    # Starting a process faults pages in through the hypervisor, so nothing runs in between.
    before = int(guest.run(count))
    time.sleep(30)
    wakeups = int(guest.run(count)) - before
    bench.report("idle: wake-ups a second, all threads", "bound", 1, wakeups / 30, 2, "/s")
    bench.report("idle: resident memory", "bound", 1, resident_mb(guest), 8, "MB")


def test_memory_under_load(guest):
    guest.restart()
    guest.run("""
        systemd-run -q --unit exits vmload --name storm --cpu 1 --seconds 500
        systemd-run -q --unit fences fences storm 99999999""")
    sizes = []
    for _ in range(2):
        guest.run("for _ in $(seq 4); do sleep 10; hyptracectl snapshot > /dev/null; done")
        sizes.append(resident_mb(guest))
    guest.run("systemctl stop exits fences")
    bench.report("two storms: resident memory after 40 s", "bound", 1, sizes[0], 32, "MB")
    bench.report("two storms: resident memory after 80 s", "bound", 1, sizes[1], 32, "MB")


def cpu_during(guest, unit, exits):
    read = f"awk '/^usage_usec/ {{ print $2 }}' /sys/fs/cgroup/system.slice/{unit}.service/cpu.stat"
    load = f"vmload --name storm --cpu 1 --exits {exits} > /dev/null"
    first, last = guest.run(f"{read}; {load}; sleep 1; {read}", timeout=600).split()
    return int(last) - int(first)


@pytest.mark.parametrize("exits", [2_000, 20_000])
def test_hyp_collection(guest, exits):
    guest.run(f"""
        systemctl stop hyptraced; cd {REMOTE}
        echo 510 > buffer_size_kb; echo 1 | tee events/hypervisor/hyp_*/enable tracing_on > /dev/null
        systemd-run -q --unit peer -p StandardOutput=truncate:/tmp/text cat $PWD/trace_pipe""")
    theirs = cpu_during(guest, "peer", exits) / int(guest.run("wc -l < /tmp/text"))
    guest.run(f"""
        systemctl stop peer; cd {REMOTE}; rm /tmp/text
        echo 0 | tee tracing_on events/hypervisor/hyp_*/enable; echo > trace""")

    for form in ("text", "auto"):
        guest.restart(f"[hyp]\nformat = {form}")
        before = guest.ctl("snapshot")["hyp"]["total"]["events"]
        used = cpu_during(guest, "hyptraced", exits)
        ours = used / (guest.ctl("snapshot")["hyp"]["total"]["events"] - before)
        work = f"live hyp, format {form}, each event, {exits:,} exits"
        bench.report(work, "cat trace_pipe", 1 / 1.15, ours, theirs, "us")
