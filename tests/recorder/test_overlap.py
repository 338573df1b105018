"""What `why` learns from the recorder, in captures written to known times."""

import json
import re

from support.cli import ctl, find, serve
from support.paths import shared


def stay(cpu, start_us, length_us, reason="hvc", vcpu=0):
    times = (start_us / 1e6, (start_us + length_us) / 1e6)
    return (
        f"[00{cpu}]\t{times[0]:.6f}: hyp_enter reason={reason} vcpu={vcpu}\n"
        f"[00{cpu}]\t{times[1]:.6f}: hyp_exit reason=eret_host vcpu={vcpu}\n"
    )


def switch(cpu, us, old, state, new):
    return (
        f" x-1 [00{cpu}] {us / 1e6:.6f}: sched_switch: "
        f"prev_comm=t{old} prev_pid={old} prev_prio=120 "
        f"prev_state={state} ==> next_comm=t{new} next_pid={new} next_prio=120\n"
    )


def test_only_the_overlapping_part_on_the_cpus_involved_counts(tmp_path):
    (tmp_path / "in").write_text(
        switch(1, 1_000_000, 5, "S", 6)
        + stay(0, 1_000_900, 300)
        + " x-6 [001] 1.001000: sched_wakeup: comm=t5 pid=5 prio=120 target_cpu=001\n"
        + stay(1, 1_002_000, 50, "smc")
        + stay(2, 1_002_100, 700)
        + switch(1, 1_004_000, 6, "S", 5)
        + switch(1, 1_005_000, 5, "R+", 7)
        + switch(1, 1_005_500, 7, "S", 5)
    )
    with serve(tmp_path / "in") as server:
        times = {"from_ns": 1_001_000_000, "to_ns": 1_005_200_000}
        overlap = server.call("Overlap", **times, cpus="0", tids="5,99")["parameters"]
        assert "InvalidRequest" in server.call("Overlap", **times, cpus="4096")["error"]
    assert [(item["name"], item["time_ns"]) for item in overlap["reasons"]] == [
        ("hvc", 200_000),
        ("smc", 50_000),
    ]
    assert find(overlap["threads"], tid=5) == {
        "tid": 5,
        "name": "t5",
        "waits": 2,
        "wait_ns": 3_200_000,
        "behind": "t6",
    }
    assert find(overlap["threads"], tid=99)["wait_ns"] is None


def test_no_stay_is_claimed_only_of_a_time_that_was_traced(tmp_path):
    (tmp_path / "in").write_text(stay(0, 2_000_000, 10) + stay(0, 3_000_000, 10))
    with serve(tmp_path / "in") as server:
        for ms, known in ((1500, False), (2500, True), (3500, False)):
            times = {"from_ns": ms * 10**6, "to_ns": (ms + 20) * 10**6}
            overlap = server.call("Overlap", **times)["parameters"]
            assert (overlap["stays"], overlap["hyp_complete"]) == (0, known)


def test_the_stays_of_a_late_frame_outlast_a_storm(tmp_path):
    """A stay of 2 us in every 20 from the middle of the frames until long after."""
    lines = [
        line for line in shared("fence/qemu/late-frames.txt").open() if not line.startswith("#")
    ]
    timed = [(float(re.search(r" ([\d.]+): ", line)[1]), line) for line in lines]
    timed += [(us / 1e6, stay(us // 20 % 4, us, 2)) for us in range(3_000_000, 6_000_000, 20)]
    (tmp_path / "in").write_text(
        "".join(line for _, line in sorted(timed, key=lambda pair: pair[0]))
    )
    with serve(tmp_path / "in") as server:
        why = server.call("Why")["parameters"]
        times = {"from_ns": why["due_ns"], "to_ns": why["end_ns"]}
        near = server.call("Overlap", **times)["parameters"]
        far = server.call("Overlap", from_ns=4_600_000_000, to_ns=4_700_000_000)["parameters"]
    assert near["hyp_complete"]
    assert abs(near["stays"] - (times["to_ns"] - times["from_ns"]) / 20_000) <= 1.1
    assert (far["stays"], far["hyp_complete"]) == (0, False)


def test_why_says_when_nothing_is_known():
    text = ctl("--file", shared("fence/qemu/late-frames.dat"), "why", "--text").stdout
    assert "Overlapped: hypervisor stays are not traced" in text


def test_why_vm_finds_the_worst_stall(tmp_path):
    (tmp_path / "in").write_text(
        stay(0, 1_000_000, 30, vcpu=91)
        + stay(0, 1_001_000, 900, "guest_exit", 91)
        + stay(1, 1_002_000, 5000, vcpu=92)
    )
    stall = json.loads(ctl("--file", tmp_path / "in", "why", "--vm", "91").stdout)
    assert (stall["stall_ns"], stall["stalls"], stall["span"]["label"]) == (
        900_000,
        2,
        "guest_exit",
    )
    assert (
        "no recent stall" in ctl("--file", tmp_path / "in", "why", "--vm", "web", status=1).stderr
    )


def test_the_socket_gives_all_that_the_client_prints():
    capture = shared("fence/qemu/late-frames.dat")
    with serve(capture) as server:
        why = server.call("Why")["parameters"]
        assert "InvalidRequest" in server.call("Why", vm="web", crtc=0)["error"]
    assert json.loads(ctl("--file", capture, "why").stdout) == why
    printed = " ".join(ctl("--file", capture, "why", "--text").stdout.split())
    assert [item["topic"] for item in why["evidence"]] == ["recently", "inferred", "overlapped"]
    for sentence in (why["verdict"], why["because"], *(item["text"] for item in why["evidence"])):
        assert sentence in printed
    assert (why["cause"]["kind"], why["cause"]["name"]) == ("fence", why["cause"]["process"])


def test_why_for_a_vm_holds_what_stall_says_and_its_cause(tmp_path):
    (tmp_path / "in").write_text(
        stay(0, 1_000_000, 30, vcpu=91) + stay(0, 1_001_000, 900, "smc", 91)
    )
    with serve(tmp_path / "in") as server:
        stall = server.call("Stall", vm="91")["parameters"]
        why = server.call("Why", vm="91")["parameters"]
    assert why.items() > stall.items()
    assert (why["cause"]["kind"], why["cause"]["name"]) == ("hypervisor", "smc")
    assert "stalled for 900us at 1.001000, the worst of 2" in why["verdict"]
    assert why["overlapped"]["hyp_ns"] == 900_000


def test_a_wait_is_put_down_to_the_vm_that_had_the_cpu():
    capture = shared("hyp/real-vms/web-and-noisy.txt.gz")
    cause = json.loads(ctl("--file", capture, "why", "--vm", "web").stdout)["cause"]
    assert (cause["kind"], cause["name"], cause["pid"]) == ("vm", "noisy", 287)


def test_the_hyp_stream_has_kvms_spans_too():
    capture = shared("hyp/real-vms/web-and-noisy.txt.gz")
    lines = ctl("--file", capture, "stream", "--hyp", "--process", "web").stdout.splitlines()
    spans = [span for span in map(json.loads, lines) if span["pid"]]
    assert {(span["kind"], span["process"]) for span in spans} == {
        ("long_exit", "web"),
        ("long_wait", "web"),
    }


def test_a_stay_is_found_by_the_name_of_its_threads_vm(tmp_path):
    (tmp_path / "in").write_text(
        stay(0, 1_000_000, 30, vcpu=91)
        + stay(0, 1_001_000, 70, vcpu=92)
        + " qemu-91 [000] 1.002000: kvm_vcpu_name: tid=91 pid=90 vcpu=0 vmm=qemu vm=web\n"
    )
    why = json.loads(ctl("--file", tmp_path / "in", "why", "--vm", "web").stdout)
    assert (why["span"]["kind"], why["stall_ns"], why["stalls"]) == ("stay", 30_000, 1)
    assert why["verdict"].startswith("web stalled")
