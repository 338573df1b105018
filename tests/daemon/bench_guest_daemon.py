"""The live daemon in the pKVM guest. Times are emulation's; only their ratios mean anything."""

import time

import pytest

from support import bench
from support.cli import find
from support.guest import DAEMON_PID, EMULATED, cpu_reading, under_test
from support.machine import PKVM

MACHINE = PKVM.but(cpus=2, real_threads="its storms last for minutes")


@pytest.fixture(scope="module")
def guest(booted):
    booted.run("modprobe vkms")
    return booted


def resident_mb(guest):
    """Of the daemon and whatever else of ours is running."""
    kilobytes = guest.run("for p in $(pgrep hyptraced); do grep VmRSS /proc/$p/status; done")
    return sum(int(line.split()[1]) for line in kilobytes.splitlines()) * 1024 / 1e6


def test_idle(guest):
    guest.restart(EMULATED)
    count = (
        f"cat /proc/{DAEMON_PID}/task/*/status | awk '/^voluntary/ {{ n += $2 }} END {{ print n }}'"
    )
    time.sleep(8)
    # Starting a process faults pages in through the hypervisor, so nothing runs in between.
    before = int(guest.run(count))
    time.sleep(30)
    wakeups = int(guest.run(count)) - before
    bench.report("idle: wake-ups a second, all threads", "bound", 1, wakeups / 30, 2, "/s")
    bench.report("idle: resident memory", "bound", 1, resident_mb(guest), 8, "MB")


def test_memory_under_load(guest):
    guest.restart(EMULATED)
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


def test_rates_in_turns(guest):
    """A VM that exits on a grid of the clock, so that tracing cannot slow it as it does a storm."""
    guest.restart(EMULATED)
    guest.run(
        "systemd-run -q --unit beat vmload --name beat --cpu 1 --seconds 500 --period-us 5000"
    )
    read = cpu_reading("hyptraced")
    first, last = map(int, guest.run(f"sleep 2; {read}; sleep 10; {read}").split())
    guest.configure(under_test(f"[budget]\ncpu = {(last - first) / 10e6 / 3:.2%}"))
    guest.run("systemctl reload hyptraced")
    guest.until(lambda reply: reply["daemon"]["budget"]["tracing_duty"] < 1, "status")
    time.sleep(62)
    hyp = guest.ctl("snapshot")["hyp"]
    guest.run("systemctl stop beat")

    counted = find(hyp["vcpus"], process="beat")["last_60s"]["exits_per_second"]
    traced = find(hyp["reasons"], reason="guest_exit")["last_60s"]["stays_per_second"]
    work = f"error of a rate traced {hyp['last_60s']['coverage']:.0%} of the time"
    bench.report(work, "bound", 1, abs(traced / counted - 1) * 100, 5, "%")
