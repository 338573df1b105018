"""Who took a VM's time, in constructed captures and in those of real guests."""

import contextlib
import json
import socket
import subprocess

import pytest

from kvm.kvm_text import FAULT, HVC, IRQ, SIGNAL, TO_VMM, WFI, Host
from support.cli import ctl, find, serve, snapshot
from support.paths import SOURCE, shared

MS = 1_000_000


def why(path, vm="web", **options):
    return json.loads(ctl("--file", path, "why", "--vm", vm, **options).stdout)


@pytest.mark.parametrize(
    "events, state, field, kind",
    [
        ([FAULT], "D", "memory_ns", "memory"),
        ([FAULT, TO_VMM], "S", "vmm_blocked_ns", "vmm"),
        ([HVC], "D", "kernel_blocked_ns", "kernel"),
        ([WFI, SIGNAL], "T", "frozen_ns", "paused"),
        ([WFI, SIGNAL], "S", "paused_ns", "paused"),
        ([FAULT, TO_VMM, TO_VMM], "S", "paused_ns", "paused"),
        ([HVC], "S", "offline_ns", None),
        ([WFI], "S", "halted_ns", None),
    ],
)
def test_a_sleep_has_its_cause(events, state, field, kind, tmp_path):
    path = Host().run(500).log(*events).sleep(state, 12_000).run(1).log(IRQ).save(tmp_path / "t")
    total = snapshot(path)["hyp"]["vms"][0]["total"]
    is_stall = field not in ("paused_ns", "offline_ns", "halted_ns")
    assert total[field] == 12_000 * MS
    assert total["lost_ns"] == is_stall * 12_000 * MS
    assert total["max_exit_ns"] == (12_000 * MS if kind in ("memory", "vmm", "kernel") else None)
    assert ctl("--file", path, "check", status=2 * is_stall).stdout.count("vm web") >= is_stall
    if kind:
        assert why(path)["cause"]["kind"] == kind
    else:
        assert "lost no time" in ctl("--file", path, "why", "--vm", "web", status=1).stderr


@pytest.mark.parametrize(
    "events, asked, unasked",
    [([WFI, SIGNAL], "paused_ns", "vmm_blocked_ns"), ([HVC], "offline_ns", "kernel_blocked_ns")],
)
def test_a_fault_on_resuming_leaves_the_pause_a_pause(events, asked, unasked, tmp_path):
    host = Host().run(500).log(*events).sleep("S", 12_000).sleep("D", 30).run(1).log(IRQ)
    total = snapshot(host.save(tmp_path / "t"))["hyp"]["vms"][0]["total"]
    assert (total[asked], total["blocked_ns"]) == (12_000 * MS, 12_030 * MS)
    assert total[unasked] == total["lost_ns"] == total["max_exit_ns"] == 30 * MS
    ctl("--file", tmp_path / "t", "check")


def test_most_of_the_time_comes_before_the_worst_stall(tmp_path):
    host = Host().run(1).log(IRQ).wait(("backup", 8, 300))
    for _ in range(50):
        host.run(10).log(IRQ).wait(("make", 9, 19), ("kworker/0:1", 5, 1))
    reply = why(host.run(1).save(tmp_path / "t"), "70")
    assert (reply["cause"]["name"], reply["stall_ns"]) == ("make", 300 * MS)
    assert [loss["lost_ns"] // MS for loss in reply["losses"]] == [950, 300, 50]
    assert "off this VM's CPUs" in reply["remedy"]


def test_a_stall_that_goes_on_is_seen(tmp_path):
    host = Host().run(100).log(IRQ).switch("R", ("hog", 9, 9), 5000).wake()
    reply = why(host.save(tmp_path / "t"))
    assert (reply["cause"]["name"], reply["lost_ns"], reply["span"]) == ("hog", 5000 * MS, None)
    assert "waiting for a CPU for 5.00s" in find(reply["evidence"], topic="now")["text"]


def test_a_named_vcpu_starves_before_its_first_event_of_kvms(tmp_path):
    host = Host()
    host.on_cpu = ("swapper/0", 0, 0)
    host.switch("R", ("hog", 9, 9), 100).wake().ms += 400
    host.switch("R", host.vcpu).log("kvm_vcpu_wakeup: wait time 900000000 ns, polling valid")
    path = host.run(1).log(IRQ).save(tmp_path / "t")
    total = snapshot(path)["hyp"]["vms"][0]["total"]
    assert (total["halted_ns"], total["wait_ns"], total["wall_ns"]) == (
        100 * MS,
        400 * MS,
        501 * MS,
    )
    assert why(path)["cause"]["name"] == "hog"


@pytest.mark.parametrize("halts", [False, True])
def test_a_vcpu_that_left_its_cpu_before_the_schedulers_events_began(halts, tmp_path):
    host = Host().run(20).log(IRQ).run(20).log(WFI if halts else IRQ)
    host.on_cpu, host.ms = ("hog", 9, 9), host.ms + 6
    host.log("sched_wakeup: comm=cron pid=8 prio=120 target_cpu=000")
    host.switch("R", ("cron", 8, 8), 4).switch("S", ("hog", 9, 9))
    if halts:
        host.wake()
    host.ms += 400
    path = host.switch("R", host.vcpu).run(1).log(IRQ).save(tmp_path / "t")
    total = snapshot(path)["hyp"]["vms"][0]["total"]
    assert (total["halted_ns"], total["wait_ns"], total["wall_ns"]) == (
        10 * MS * halts,
        (400 if halts else 410) * MS,
        451 * MS,
    )
    assert why(path)["cause"]["name"] == "hog"


def test_waiting_beside_an_idle_cpu_is_its_limit(tmp_path):
    host = Host()
    for _ in range(20):
        host.run(20).log(IRQ).wait(("cron", 9, 5), ("swapper/0", 0, 75))
    reply = why(host.run(1).save(tmp_path / "t"))
    assert (reply["cause"]["kind"], reply["inferred"]) == ("limit", True)
    assert reply["losses"][0]["lost_ns"] == 20 * 80 * MS


@pytest.mark.parametrize("jobs", [40, 200])
@pytest.mark.parametrize("hog_first", [False, True])
def test_a_crowd_of_short_processes_hides_no_hog(jobs, hog_first, tmp_path):
    crowd = [(f"job{i}", 1000 + i, 0.1) for i in range(jobs)]
    host = Host().run(1).log(IRQ).wait(*crowd).run(1).log(IRQ)
    host.wait(*([("hog", 9, 400), *crowd] if hog_first else [*crowd, ("hog", 9, 400)]))
    (vm,) = snapshot(host.run(1).save(tmp_path / "t"))["hyp"]["vms"]
    assert find(vm["waited_behind"], name="hog")["total"]["wait_ns"] == 400 * MS
    assert why(tmp_path / "t")["cause"]["name"] == "hog"


def test_many_culprits_are_bounded_keep_the_heaviest_and_add_up(tmp_path):
    host = Host()
    for i in range(300):
        host.run(30).log(IRQ).wait((f"job{i}", 1000 + i, 2), *[("hog", 9, 8)] * (i >= 150))
    (vm,) = snapshot(host.run(1).save(tmp_path / "t"))["hyp"]["vms"]
    rows = vm["waited_behind"]
    assert len(rows) <= 16
    assert sum(row["total"]["wait_ns"] for row in rows) == vm["total"]["wait_ns"] == 1800 * MS
    assert (rows[0]["name"], rows[0]["total"]["wait_ns"]) == ("hog", pytest.approx(1200 * MS, 0.05))


def test_devices_are_apart_from_page_faults(tmp_path):
    host = Host()
    for address in [0x9000000] * 5 + [0xA003E50] * 2:
        host.run(1).log(FAULT, *[f"kvm_mmio: mmio write len 4 gpa {address:#x} val 0x0"] * 2)
    (vm,) = snapshot(host.run(1).log(FAULT).run(1).save(tmp_path / "t"))["hyp"]["vms"]
    assert (vm["total"]["mmio_exits"], vm["total"]["page_faults"]) == (7, 1)
    assert [(row["address"], row["exits"]) for row in vm["devices"]] == [
        ("0x9000000", 5),
        ("0xa003e50", 2),
    ]


def test_a_long_name_is_found_and_a_wrong_one_lists_the_right(tmp_path):
    name = "instance-" + "0123456789" * 30
    path = Host(name).run(1).log(IRQ).wait(("hog", 9, 50)).run(1).save(tmp_path / "t")
    assert why(path, name)["cause"]["name"] == "hog"
    assert "the VMs are instance-0" in ctl("--file", path, "why", "--vm", "db", status=1).stderr


def test_diff_matches_unnamed_vms_and_compares_time_lost(tmp_path):
    def run(pid, wait_ms):
        host = Host(None, pid)
        for _ in range(10):
            host.run(100 - wait_ms).log(IRQ).wait(("hog", 9, wait_ms))
        return host.run(1).save(tmp_path / str(pid))

    ctl("diff", run(70, 2), run(80, 3))
    changes = json.loads(ctl("diff", run(70, 2), run(90, 40), status=1).stdout)["changes"]
    assert find(changes, kind="lost", name="qemu")["verdict"] == "lost more"


def test_most_of_each_second_is_never_noise(tmp_path):
    def run(name, exit_ms):
        host = Host()
        for _ in range(4):
            host.run(1000 - exit_ms).log(FAULT).ms += exit_ms
        return host.run(1).save(tmp_path / name)

    changes = json.loads(ctl("diff", run("a", 1), run("b", 700), status=1).stdout)["changes"]
    assert find(changes, kind="exit")["verdict"] == "slower"


@pytest.mark.parametrize("count", [4096, 4097])
def test_past_4096_vcpus_the_sums_are_null_with_a_warning(count, tmp_path):
    hosts = [Host(None, 10 * (i + 1)).run(1).log(IRQ) for i in range(count)]
    (tmp_path / "t").write_text("".join(host.lines[i] for i in (0, 1) for host in hosts))
    run = ctl("--file", tmp_path / "t", "snapshot", "--worst", "3")
    hyp = json.loads(run.stdout)["hyp"]
    assert hyp["kvm"]["total"]["guest_ns"] == (4096 * MS if count == 4096 else None)
    assert ("more than 4096 vCPUs" in run.stderr) == (count > 4096)
    assert (len(hyp["vms"]), hyp["vcpus_unlisted"]) == (3, 4093)


def many_vms(path, count):
    """VM number i has i % 3 + 1 vCPUs, each of which runs for i + 1 ms."""
    host = Host(None)
    for i in range(count):
        for tid in range(10 * i + 11, 10 * i + 12 + i % 3):
            host.on_cpu = ("CPU 0/KVM", tid, 10 * i + 10)
            host.run(i + 1).log(IRQ)
    return host.save(path)


@pytest.mark.parametrize("count", [32, 33, 34, 500])
def test_a_snapshot_of_many_pages_is_whole_and_equals_one_made_at_once(count, tmp_path):
    with serve(many_vms(tmp_path / "t", count)) as server:
        whole = server.call("Snapshot", worst=count)["parameters"]["hyp"]
        request = b'{"method":"io.hyptraced.Snapshot"}\0'
        *replies, rest = server.exchange(request * 2).split(b"\0")
        head, body = server.exchange(b"GET /snapshot HTTP/1.1\r\n\r\n").split(b"\r\n\r\n")
        assert server.exchange(b"HEAD /snapshot HTTP/1.1\r\n\r\n") == head + b"\r\n\r\n"
        assert server.exchange(b'{"method":"io.hyptraced.Snapshot","oneway":true}\0') == b""
    assert (len(replies), rest, b"Content-Length" in head) == (2, b"", count <= 33)
    for paged in [json.loads(body), *(json.loads(reply)["parameters"] for reply in replies)]:
        assert paged["hyp"] == whole
    assert [vm["total"]["guest_ns"] for vm in whole["vms"]] == [
        (i % 3 + 1) * (i + 1) * MS for i in range(count)
    ]


def test_readers_of_pages_take_turns_and_one_may_leave(tmp_path):
    with serve(many_vms(tmp_path / "t", 500)) as server, contextlib.ExitStack() as stack:
        leaver, *clients = (stack.enter_context(server.connect()) for _ in range(4))
        for client in (leaver, *clients):
            client.sendall(b'{"method":"io.hyptraced.Snapshot"}\n')
            client.shutdown(socket.SHUT_WR)
        leaver.recv(1000)
        leaver.close()
        replies = [b""] * len(clients)
        while any(pieces := [client.recv(50_000) for client in clients]):
            replies = [reply + piece for reply, piece in zip(replies, pieces, strict=True)]
    for reply in replies:
        pids = [vm["pid"] for vm in json.loads(reply)["parameters"]["hyp"]["vms"]]
        assert pids == list(range(10, 5010, 10))


def test_real_guests_name_each_other():
    path = shared("hyp/real-vms/web-and-noisy.txt.gz")
    text = ctl("--file", path, "snapshot", "--hyp", "--text").stdout
    assert "of its time, mostly waiting behind the VM noisy." in text
    assert [vm["name"] for vm in snapshot(path, "--worst", "1")["hyp"]["vms"]] == ["web"]
    assert [vm["name"] for vm in snapshot(path, "--vm", "298")["hyp"]["vms"]] == ["noisy"]
    assert "vm web, behind the VM noisy" in ctl("--file", path, "check", status=2).stdout


def test_prometheus_alerts_name_the_vm():
    subprocess.run(["promtool", "test", "rules", SOURCE / "tests/kvm/vm_alerts.yml"], check=True)
