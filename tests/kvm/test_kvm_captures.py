"""KVM's tracepoints from captures."""

import pytest

from kvm.kvm_guest import exit_counts
from support.cli import ctl, find, snapshot, spans
from support.paths import shared
from support.vmload import loads

ENTRY = "kvm_entry: PC: 0x0000000000001000"
MMIO = "kvm_exit: TRAP: HSR_EC: 0x0024 (DABT_LOW), PC: 0x0000000000001000"
WFI = "kvm_exit: TRAP: HSR_EC: 0x0001 (WFx), PC: 0x0000000000001000"


def capture(folder, *events):
    """Each is a whole line, or (microseconds after second 10, text[, thread, tid])."""

    def line(micros, text, thread="web", tid=71):
        return f"{thread:>16}-{tid:<7} (     70) [001] ..... {10 + micros / 1e6:12.6f}: {text}"

    path = folder / "trace.txt"
    path.write_text("".join((e if isinstance(e, str) else line(*e)) + "\n" for e in events))
    return path


def only_vcpu(path):
    (vcpu,) = snapshot(path)["hyp"]["vcpus"]
    return vcpu


def test_five_vms_agree_with_what_the_workload_measured():
    hyp = snapshot(shared("hyp/qemu-x86/five-vms.txt"))["hyp"]
    runs = loads(shared("hyp/qemu-x86/five-vms.workload").read_text())
    assert len(runs) == len(hyp["vms"]) == 5
    for run in runs:
        vm = find(hyp["vms"], name=run["name"])
        assert vm["total"]["wall_ns"] == pytest.approx(run["wall_us"] * 1000, rel=0.01)
        assert vm["total"]["wait_ns"] == pytest.approx(run["runqueue_us"] * 1000, abs=3.2e6)
        assert vm["total"]["vmm_ns"] >= (run["rounds"] - 1) * run["vmm_us"] * 1000
        assert vm["total"]["vmm_exits"] == exit_counts(vm)["cpuid"] == run["rounds"]
        assert (vm["total"]["halted_ns"] > 0) == (run["halt_us"] > 0)


def test_text_and_trace_dat_give_the_same_figures():
    text, raw = (snapshot(shared(f"hyp/qemu/four-vms-kvm.{end}"))["hyp"] for end in ("txt", "dat"))
    assert (text["kvm"]["resolution_ns"], raw["kvm"]["resolution_ns"]) == (1000, 1)
    for one, other in zip(text["vms"], raw["vms"], strict=True):
        assert (one["name"], exit_counts(one)) == (other["name"], exit_counts(other))
        for key in ("guest_ns", "kernel_ns", "vmm_ns"):
            assert one["total"][key] == pytest.approx(other["total"][key], rel=0.002)


def test_what_was_not_traced_is_null(tmp_path):
    total = only_vcpu(capture(tmp_path, (0, ENTRY), (30, MMIO), (50, ENTRY)))["total"]
    assert (total["guest_ns"], total["kernel_ns"]) == (30_000, 20_000)
    unknown = (
        "vmm_ns",
        "halted_ns",
        "poll_ns",
        "wait_ns",
        "wait_share",
        "overhead_share",
        "hyp_ns",
    )
    assert {total[key] for key in unknown} == {None}


def test_a_halt_is_no_overhead_without_the_schedulers_events(tmp_path):
    woken = "kvm_vcpu_wakeup: wait time 9000000 ns, polling valid"
    vcpu = only_vcpu(capture(tmp_path, (0, WFI), (9010, woken), (9020, ENTRY)))
    assert (vcpu["total"]["halted_ns"], vcpu["exits"][0]["total"]["time_ns"]) == (9_000_000, 20_000)


def test_no_time_is_given_across_a_loss(tmp_path):
    path = capture(
        tmp_path, (0, ENTRY), (30, MMIO), "CPU:1 [LOST 8 EVENTS]", (500_000, ENTRY), (500_010, MMIO)
    )
    hyp = snapshot(path)["hyp"]
    assert (hyp["kvm"]["gaps"], hyp["kvm"]["total"]["wall_ns"]) == (1, 40_000)
    assert hyp["kvm"]["exits"][0]["total"]["max_ns"] is None


def test_a_vms_vcpus_are_summed_and_each_event_counts_in_its_second(tmp_path):
    events = [
        (second * 1_000_000 + 10 * tid + delay, text, f"CPU {tid - 71}/KVM", tid)
        for second in range(13)
        for tid in (71, 72)
        for delay, text in ((0, MMIO), (tid - 70, ENTRY))
    ]
    (vm,) = snapshot(capture(tmp_path, *events))["hyp"]["vms"]
    assert (vm["name"], vm["vcpus"]) == ("qemu-70", 2)
    (row,) = vm["exits"]
    assert [row[window]["count"] for window in ("last_1s", "last_10s", "total")] == [2, 20, 26]
    assert (row["last_10s"]["per_second"], row["last_10s"]["time_ns"]) == (2, 30_000)
    assert row["total"]["p50_ns"] == pytest.approx(1000, rel=1 / 16)
    assert row["total"]["p99_ns"] == 2000


def test_vmx_reasons_keep_their_names(tmp_path):
    def leave(reason):
        return f"kvm_exit: vcpu 3 reason {reason} rip 0xfff0 info1 0x0 info2 0x0"

    reasons = ("EPT_VIOLATION", "HLT", "INVALID_STATE FAILED_VMENTRY", "HLT")
    vcpu = only_vcpu(capture(tmp_path, *((i, leave(reason)) for i, reason in enumerate(reasons))))
    assert exit_counts(vcpu) == {"EPT_VIOLATION": 1, "HLT": 2, "INVALID_STATE": 1}
    assert (vcpu["vcpu"], vcpu["total"]["unpaired"]) == (3, 3)


def test_long_exits_and_waits_are_spans(tmp_path):
    def switch(out, into):
        return (
            f"sched_switch: prev_comm=x prev_pid={out} prev_prio=120 prev_state=R+ ==> "
            f"next_comm=y next_pid={into} next_prio=120"
        )

    path = capture(
        tmp_path,
        *((0, MMIO), (100, ENTRY), (200, MMIO), (2200, switch(71, 9))),
        *((9200, switch(9, 71), "other", 9), (9300, ENTRY)),
    )
    wait, long_exit = spans(path, "--hyp")
    keys = ("kind", "label", "start_ns", "duration_ns", "cpu", "pid", "process")
    assert [wait[k] for k in keys] == ["long_wait", "wait", 10_002_200_000, 7_000_000, 1, 71, "web"]
    assert [long_exit[k] for k in keys[:4]] == ["long_exit", "DABT_LOW", 10_000_200_000, 9_100_000]
    assert long_exit["values"]["handling_ns"] == 2_100_000


def test_a_name_stays_text_on_a_terminal(tmp_path):
    path = capture(tmp_path, (0, ENTRY, "a\x1b[2Jb"), (5, MMIO, "a\x1b[2Jb"))
    text = ctl("--file", path, "--text", "snapshot", "--hyp").stdout
    assert "[2Jb" in text
    assert "\x1b" not in text
