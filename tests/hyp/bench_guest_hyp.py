"""What collecting costs for each hypervisor event, beside `cat trace_pipe`.

Our side is the whole daemon. One CPU is the peer's best case: for each event, its
merged pipe looks at the ring of every CPU.
"""

import pytest

from support import bench
from support.guest import EVERY_EVENT, cpu_reading, under_test

MACHINE = bench.MACHINE
REMOTE = "/sys/kernel/tracing/remotes/hypervisor"
WARM_UP, BASE, HALTS = 2_000, 200, 6_000


@pytest.fixture(scope="module")
def guest(booted):
    booted.run(f"{bench.NO_HALT_POLLING}; vmload")
    return booted


def measure(guest, unit, count, rounds):
    """Nanoseconds of the unit, and events. The halts leave time to read, so no ring overflows."""
    load = f"vmload --exits {rounds} --halt-us 500 > /dev/null; sleep 0.5"
    read = cpu_reading(unit)
    events, first_us, last_us, more = bench.numbers(
        guest, f"{count}; {read}; {load}; {read}; {count}"
    )
    return (last_us - first_us) * 1000, more - events


def instructions_for_each_event(guest, unit, count):
    """The first run touches memory. The second is taken from the third, for the VM's start."""
    _, base, whole = (measure(guest, unit, count, n) for n in (WARM_UP, BASE, BASE + HALTS))
    return (whole[0] - base[0]) / (whole[1] - base[1])


def peer(guest):
    guest.run(f"""
        systemctl stop hyptraced; cd {REMOTE}; echo 510 > buffer_size_kb
        echo 1 | tee events/hypervisor/hyp_*/enable tracing_on > /dev/null
        systemd-run -q --unit peer -p StandardOutput=truncate:/tmp/text cat $PWD/trace_pipe
        sleep 0.5""")
    cost = instructions_for_each_event(guest, "peer", "wc -l < /tmp/text")
    guest.run(f"""
        systemctl stop peer; if grep LOST /tmp/text; then exit 1; fi; rm /tmp/text; cd {REMOTE}
        echo 0 | tee tracing_on events/hypervisor/hyp_*/enable; echo > trace""")
    return cost


def ours(guest, form):
    guest.restart(under_test(f"[hyp]\nformat = {form}"), EVERY_EVENT)
    count = "sleep 0.5; hyptracectl snapshot | jq .hyp.total.events"
    cost = instructions_for_each_event(guest, "hyptraced", count)
    hyp = guest.ctl("snapshot")["hyp"]
    assert hyp["total"]["lost_events"] == 0, hyp["total"]
    assert ("in place" in hyp["provider"]) == (form == "auto"), hyp["provider"]
    return cost


def test_instructions_for_each_event(guest):
    theirs = peer(guest)
    for form, name, target in (("text", "as text", 1 / 1.15), ("auto", "in place", 12)):
        work = f"live hyp {name}, each event of {HALTS:,} halts"
        bench.report(work, "cat trace_pipe", target, ours(guest, form), theirs, "insn")


def under_halts(guest, settle_s, seconds):
    """The daemon's percent of a CPU, and the percent of the time that is traced."""
    read = cpu_reading("hyptraced")
    covered = "hyptracectl snapshot | jq '.hyp.total.covered_ns, .daemon.now_ns'"
    covered_ns, from_ns, first_us, last_us, more_ns, to_ns = bench.numbers(
        guest,
        f"""vmload --seconds 200 --halt-us 500 > /dev/null &
        sleep {settle_s}; {covered}; {read}; sleep {seconds}; {read}; {covered}; kill $!; wait""",
    )
    return (last_us - first_us) / seconds / 1e4, 100 * (more_ns - covered_ns) / (to_ns - from_ns)


def test_the_budget(guest):
    """This CPU runs an instruction each nanosecond. What was saved up is spent first."""
    guest.restart(EVERY_EVENT)
    need, _ = under_halts(guest, 2, 3)
    half = under_test(f"[budget]\ncpu = {need / 2:.3f}%")
    for budget, settle_s, settings in ((1, 25, []), (need / 2, 10, [half])):
        guest.restart(*settings)
        used, traced = under_halts(guest, settle_s, 20)
        work = f"2,000 halts a second, which need {need:.2f}%, in {budget:.2f}%"
        bench.report(f"{work}: not traced", "bound", 1, 100 - traced, 50, "%")
        bench.report(f"{work}: CPU", "bound", 1, used, budget, "%")
