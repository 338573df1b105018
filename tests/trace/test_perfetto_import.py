"""Perfetto's scheduler, KVM and generic events, by the numbers of perfetto_trace.proto."""

import json

import pytest

from recorder.pftrace import field, varint
from support.cli import ctl, find, snapshot
from support.paths import shared

ROUNDS = 10
US = 1000
STARTS = range(10**9, 10**9 + ROUNDS * 1000 * US, 1000 * US)
VCPU, HOG = (11, "crosvm_vcpu0"), (20, "hog")


def message(*values):
    return b"".join(field(number, value) for number, value in enumerate(values, 1))


def event(time, pid, kind, body):
    return field(2, message(time, pid) + field(kind, body))


def bundle(*parts, cpu=0):
    return field(1, field(1, field(1, cpu) + b"".join(parts)) + field(10, 1))


def replay(trace, status=0):
    return ctl("--file", "-", "snapshot", "--detail", stdin=trace, status=status)


def kvm_events(exit_fields):
    return [
        event(at + late, VCPU[0], *rest)
        for at in STARTS
        for late, *rest in ((0, 376, b""), (600 * US, 377, exit_fields))
    ]


def full_sched():
    def switch(time, old, state, new):
        return event(time, old[0], 4, message(old[1], old[0], 120, state, new[1], new[0], 120))

    return b"".join(
        switch(at + 610 * US, VCPU, 1, HOG)
        + event(at + 800 * US, HOG[0], 20, message(VCPU[1], VCPU[0], 120, 1, 0))
        + switch(at + 900 * US, HOG, 256, VCPU)
        for at in STARTS
    )


def compact_sched():
    def column(number, values):
        return field(number, b"".join(map(varint, values)))

    def deltas(times):
        return [after - before for before, after in zip([0, *times], times, strict=False)]

    switches = [at + late * US for at in STARTS for late in (610, 900)]
    columns = {1: deltas(switches), 7: deltas([at + 800 * US for at in STARTS])}
    rounds = {2: [1, 256], 3: [HOG[0], VCPU[0]], 4: [120, 120], 6: [1, 0]}
    rounds |= {8: [VCPU[0]], 9: [0], 10: [120], 11: [0], 12: [1]}
    columns |= {number: values * ROUNDS for number, values in rounds.items()}
    names = field(5, VCPU[1]) + field(5, HOG[1])
    return field(4, names + b"".join(column(*item) for item in columns.items()))


def processes(*words):
    process = field(1, 10) + b"".join(field(3, word) for word in words)
    return field(1, field(2, field(1, process) + field(2, message(*VCPU, 10))))


@pytest.mark.parametrize("sched", [full_sched, compact_sched])
def test_a_vcpu_has_its_times_its_reasons_and_its_vms_name(sched):
    tree = processes("/usr/bin/qemu-system-aarch64", "-name", "guest=web")
    run = replay(bundle(*kvm_events(message(1, 2, 0)), sched()) + tree)
    hyp = json.loads(run.stdout)["hyp"]
    total = find(hyp["vms"], name="web", pid=10)["total"]
    assert (total["guest_exits"], total["guest_ns"]) == (ROUNDS, ROUNDS * 600 * US)
    assert total["wait_ns"] == ROUNDS * 100 * US
    assert '"WFx"' in run.stdout
    assert run.stderr == ""


def test_x86s_exits_come_empty_and_are_given_no_reason():
    run = replay(bundle(*kvm_events(b"")))
    assert json.loads(run.stdout)["hyp"]["kvm"]["total"]["guest_ns"] == ROUNDS * 600 * US
    assert '"IRQ"' not in run.stdout


def test_compact_columns_of_unequal_length_are_damage():
    short = field(
        4, field(5, "a") + field(1, b"\1\1") + b"".join(field(n, b"\0") for n in (2, 3, 4, 6))
    )
    assert "damaged" in replay(bundle(*kvm_events(b""), short)).stderr


def descriptor(*names):
    fields = b"".join(field(2, field(1, name) + field(3, n)) for n, name in enumerate(names, 1))
    return field(11, message(65536, field(1, "dma_fence_signaled") + fields, "dma_fence"))


DENSE = bundle(*(event(at, 7, 65536, message("d", "game", 1, at // US)) for at in STARTS))


def test_a_dense_event_is_read_by_a_descriptor_that_comes_later():
    run = replay(DENSE + bundle(descriptor("driver", "timeline", "context", "seqno"), cpu=1))
    assert find(json.loads(run.stdout)["fence"]["timelines"], timeline="game")
    assert (json.loads(run.stdout)["fence"]["total"]["signaled"], run.stderr) == (ROUNDS, "")


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        (b"", "whose descriptor the trace has lost"),
        (bundle(descriptor("a", "b")), "not understood, the first dma_fence_signaled"),
        (bundle(field(5, 1)), "may count ticks"),
    ],
)
def test_what_cannot_be_read_is_not_called_empty(rest, cause):
    assert cause in replay(DENSE + rest, 1).stderr


def test_a_phones_whole_trace_gives_perfettos_own_figures():
    run = replay(shared("fence/perfetto/api32_startup_warm.perfetto-trace").read_bytes())
    waits = json.loads(run.stdout)["fence"]["total"]
    assert (waits["cpu_waits"], waits["cpu_wait_ns"], run.stderr) == (54, 68_239, "")


def test_the_scheduler_of_6_17_gives_perfettos_own_figure():
    (ring,) = snapshot(shared("fence/perfetto/drm_sched_617.pftrace"))["fence"]["rings"]
    assert ring["total"]["executing_ns"] == 209_686
