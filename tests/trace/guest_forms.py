"""One workload, recorded by ftrace, trace-cmd and perf at once, in each form that they write."""

import pytest

from support.cli import ctl, find, snapshot
from support.vmload import loads

pytestmark = pytest.mark.matrix
ROUNDS, FENCES = 20, 10
EVENTS = [
    *(f"kvm:kvm_{name}" for name in ("entry", "exit", "userspace_exit", "vcpu_wakeup")),
    *(f"sched:sched_{name}" for name in ("switch", "waking", "wakeup")),
    *(f"dma_fence:dma_fence_{name}" for name in ("init", "enable_signal", "signaled", "destroy")),
]
OPTIONS = " ".join(f"-e {event}" for event in EVENTS)
RECORD = f"""
    mkdir /tmp/forms; cd /tmp/forms
    T=/sys/kernel/tracing/instances/forms
    mkdir $T; echo boot >$T/trace_clock; echo 1 >$T/options/record-tgid
    echo {" ".join(EVENTS)} >$T/set_event
    echo 'vmload --name web --cpu 1 --exits {ROUNDS} --spins 1000000 --halt-us 2000 >workload
          fences storm {FENCES}' >load
    trace-cmd start -B forms-dat -C mono {OPTIONS} >/dev/null
    perf record -q -B --no-bpf-event -a {OPTIONS} -o perf.data -- \\
        perf kvm -o kvm.data stat record -a sh load
    trace-cmd stop -B forms-dat; echo 0 >$T/tracing_on
    trace-cmd extract -B forms-dat -o trace.dat >/dev/null 2>&1
    cat $T/trace >ftrace
    cat $T/per_cpu/cpu*/trace >ftrace-per-cpu
    echo 1 >$T/options/latency-format; cat $T/trace >ftrace-latency
    echo 0 >$T/options/latency-format; echo 0 >$T/options/irq-info; cat $T/trace >ftrace-no-flags
    rmdir $T
    trace-cmd report -t >report
    trace-cmd report -t -l >report-l
    trace-cmd report -t -R >report-R
    trace-cmd report -t -N >report-N
    trace-cmd report -t --ts-diff >report-ts-diff
    perf script >script
    perf script --ns --header -F +pid >script-ns
    cp * /host"""
FORMS = [
    *("ftrace", "ftrace-latency", "ftrace-no-flags"),
    *("trace.dat", "report", "report-l", "report-R", "report-N", "report-ts-diff"),
    *("perf.data", "script", "script-ns"),
]


@pytest.fixture(scope="module")
def folder(guest):
    guest.run(RECORD, timeout=230)
    return guest.share


def vcpu_in(folder, form):
    [load] = loads((folder / "workload").read_text())
    vcpu = find(snapshot(folder / form)["hyp"]["vcpus"], tid=load["tid"])
    return vcpu["total"], {row["reason"]: row["total"]["count"] for row in vcpu["exits"]}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_has_the_workloads_figures(folder, form):
    [load] = loads((folder / "workload").read_text())
    total, exits = vcpu_in(folder, form)
    assert (exits["DABT_LOW"], total["halts"]) == (load["mmio_exits"], load["halts"])
    assert total["wall_ns"] == pytest.approx(load["wall_ns"], rel=0.01)
    assert snapshot(folder / form)["fence"]["total"]["signaled"] == FENCES

    # Each recorder reads the clock for itself, and some forms have only microseconds.
    binary, binary_exits = vcpu_in(folder, "trace.dat")
    assert exits == binary_exits
    for key in ("guest_ns", "halted_ns", "wait_ns"):
        assert total[key] == pytest.approx(binary[key], abs=2000 * total["guest_exits"])


def test_perf_kvm_stat_has_the_exits_and_no_waits(folder):
    total, exits = vcpu_in(folder, "kvm.data")
    assert exits == vcpu_in(folder, "trace.dat")[1]
    assert total["wait_ns"] is None


def test_the_cpus_files_one_after_another_are_refused(folder):
    refused = ctl("--file", folder / "ftrace-per-cpu", "snapshot", status=1)
    assert "not in time order" in refused.stderr
