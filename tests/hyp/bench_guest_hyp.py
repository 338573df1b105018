"""What collecting costs for each hypervisor event, beside `cat trace_pipe`.

Our side is the whole daemon. One CPU is the peer's best case: for each event, its
merged pipe looks at the ring of every CPU.
"""

import pytest

from support import bench
from support.guest import EVERY_EVENT, cpu_reading, under_test
from support.machine import PKVM

MACHINE = PKVM.but(cpus=1)
REMOTE = "/sys/kernel/tracing/remotes/hypervisor"
SIZES = (2_000, 20_000)


@pytest.fixture(scope="module")
def guest(booted):
    booted.run("vmload")
    return booted


def instructions_for_each_event(guest, unit, count, rounds):
    """The halts leave time to read, so no ring overflows."""
    load = f"vmload --exits {rounds} --halt-us 500 > /dev/null; sleep 0.5"
    script = f"{count}; {cpu_reading(unit)}; {load}; {cpu_reading(unit)}; {count}"
    events, first_us, last_us, more_events = map(int, guest.run(script, 900).split())
    return (last_us - first_us) * 1000 / (more_events - events)


def peer(guest, rounds):
    guest.run(f"""
        systemctl stop hyptraced; cd {REMOTE}; echo 510 > buffer_size_kb
        echo 1 | tee events/hypervisor/hyp_*/enable tracing_on > /dev/null
        systemd-run -q --unit peer -p StandardOutput=truncate:/tmp/text cat $PWD/trace_pipe
        sleep 0.5""")
    cost = instructions_for_each_event(guest, "peer", "wc -l < /tmp/text", rounds)
    guest.run(f"""
        systemctl stop peer; if grep LOST /tmp/text; then exit 1; fi; rm /tmp/text; cd {REMOTE}
        echo 0 | tee tracing_on events/hypervisor/hyp_*/enable; echo > trace""")
    return cost


def ours(guest, form, rounds):
    guest.restart(under_test(f"[hyp]\nformat = {form}"), EVERY_EVENT)
    count = "sleep 0.5; hyptracectl snapshot | jq .hyp.total.events"
    cost = instructions_for_each_event(guest, "hyptraced", count, rounds)
    hyp = guest.ctl("snapshot")["hyp"]
    assert hyp["total"]["lost_events"] == 0
    assert ("in place" in hyp["provider"]) == (form == "auto")
    return cost


@pytest.mark.parametrize("rounds", SIZES)
def test_instructions_for_each_event(guest, rounds):
    theirs = peer(guest, rounds)
    for form, name in (("text", "as text"), ("auto", "in place")):
        work = f"live hyp {name}, each event, {rounds:,} halts"
        target = 12 if form == "auto" else 1 / 1.15
        bench.report(work, "cat trace_pipe", target, ours(guest, form, rounds), theirs, "insn")


def test_the_default_budget(guest):
    """This CPU runs an instruction each nanosecond."""
    guest.restart()
    read = cpu_reading("hyptraced")
    printed = guest.run(
        f"vmload --seconds 200 --halt-us 500 > /dev/null & sleep 15; {read}; sleep 60; {read}; kill $!",
        timeout=900,
    )
    first_us, last_us = map(int, printed.split())
    coverage = guest.ctl("snapshot")["hyp"]["last_60s"]["coverage"]
    bench.report("2,000 halts a second: time not traced", "bound", 1, 100 - 100 * coverage, 50, "%")
    bench.report("the same: CPU of the daemon", "bound", 1, (last_us - first_us) / 60e4, 1, "%")
