"""Hypervisor residency on a real pKVM kernel, under the hardened unit."""

import json
import re

import pytest

from support.cli import find, wait_for
from support.guest import EVERY_EVENT, Setting, under_test
from support.vmload import loads

REMOTE = "/sys/kernel/tracing/remotes/hypervisor"
VMS = {"web": 500, "db": 300, "vault": 200, "batch": 100}
SETTINGS = f"cd {REMOTE}; grep . tracing_on buffer_size_kb events/hypervisor/*/enable"
TEXT = under_test("[hyp]\nformat = text")
RING_ALONE = Setting(
    "[hyp]\nkvm = no\n[fence]\nenabled = no", why="loading BPF is most of each of the many starts"
)


def as_text(more=""):
    return TEXT, RING_ALONE, EVERY_EVENT, under_test(f"[hyp]\n{more}")


@pytest.fixture(scope="module")
def machine(booted):
    booted.found = booted.run(SETTINGS)
    return booted


@pytest.fixture
def guest(machine):
    """Every test must also leave the kernel as it was found."""
    yield machine
    machine.run("systemctl stop hyptraced")
    assert machine.run(SETTINGS) == machine.found


def hyp_status(guest):
    return find(guest.ctl("status")["collectors"], collector="hyp")


def is_traced(reply):
    hyp = find(reply["collectors"], collector="hyp")
    return hyp["state"] == "running" and "remotes/hypervisor" in hyp["provider"]


def run_and_count(guest, exits):
    """A VM's exits must all be seen as stays, whatever happened before."""

    def seen(reply):
        reasons = [r for r in reply["hyp"]["reasons"] if r["reason"] == "guest_exit"]
        return sum(reason["total"]["stays"] for reason in reasons)

    # A gap is counted when it begins, so wait for its end.
    before = seen(guest.until(lambda reply: reply["hyp"]["last_1s"]["coverage"] == 1))
    guest.run(f"vmload --name probe --cpu 1 --exits {exits}")
    return guest.until(lambda reply: seen(reply) >= before + exits)["hyp"]


def test_four_vms_match_the_kernels_own_count(guest):
    guest.restart(TEXT, EVERY_EVENT)
    assert is_traced(guest.ctl("status"))
    # They last 2 s: a cgroup is read beside the loop, and only while its process is there.
    commands = " & ".join(
        f"systemd-run -q --scope --unit vm-{name} vmload --name {name} --cpu {cpu} --exits {exits}"
        f" --vmm-us {200_000 // exits} --period-us {2_000_000 // exits}"
        + " --protected"
        * (name == "vault")
        for cpu, (name, exits) in enumerate(VMS.items())
    )
    printed = guest.run(f"""
        peer=/sys/kernel/tracing/instances/peer
        mkdir $peer; echo 1 > $peer/events/kvm/kvm_exit/enable
        {commands} & wait
        cat $peer/trace > peer.txt; rmdir $peer
        echo 0 > /sys/devices/system/cpu/cpu3/online; sleep 1
        echo 1 > /sys/devices/system/cpu/cpu3/online""")
    threads = re.findall(r"-(\d+) +\[\d+\].* kvm_exit:", (guest.share / "peer.txt").read_text())
    hyp = guest.until(
        lambda reply: (
            any(r["reason"] == "psci" for r in reply["hyp"]["reasons"])
            and reply["hyp"]["total"]["hotplugs"] == 2
        )
    )["hyp"]

    runs = loads(printed)
    assert {load["name"]: load["mmio_exits"] for load in runs} == VMS
    assert [load["name"] for load in runs if load["protected"]] == ["vault"]
    for load in runs:
        vcpu = find(hyp["vcpus"], tid=load["tid"])
        assert vcpu["total"]["guest_exits"] == threads.count(str(load["tid"])) >= VMS[load["name"]]
        assert (vcpu["process"], vcpu["pid"]) == (load["name"], load["pid"])
        assert vcpu["cgroup"] == f"/system.slice/vm-{load['name']}.scope"
        assert 0 < vcpu["total"]["hyp_ns"] < load["wall_ns"]
        assert find(hyp["vms"], pid=vcpu["pid"])["total"]["stays"] == vcpu["total"]["stays"]

    assert find(hyp["reasons"], reason="guest_exit")["total"]["stays"] == len(threads)
    assert (hyp["resolution_ns"], hyp["total"]["lost_events"], hyp["odd_lines"]) == (1000, 0, 0)
    # The call that switches tracing on logs only its exit; a clock step costs two.
    assert hyp["total"]["unpaired"] <= 1 + 2 * hyp["total"]["clock_steps"]
    assert find(hyp["cpus"], cpu=3)["total"]["firmware_ns"] > 1e9
    for cpu in hyp["cpus"]:
        shares = [cpu["total"][f"{part}_share"] for part in ("hyp", "guest", "firmware", "host")]
        assert sum(shares) == pytest.approx(1, abs=0.01)
    assert hyp["total"]["coverage"] > 0.9

    tid = runs[0]["tid"]
    quiet = guest.until(lambda r: not find(r["hyp"]["vcpus"], tid=tid)["last_1s"]["stays"])
    assert find(quiet["hyp"]["vcpus"], tid=tid)["last_1s"]["stays_per_second"] == 0
    text = guest.run("hyptracectl --text snapshot --hyp")
    print(text)
    assert all(name in text for name in VMS)
    assert max(map(len, text.splitlines())) <= 80


def test_seen_plus_lost_is_written(guest):
    guest.restart(*as_text("ring_size = 7K\nevents = selftest"))
    # The daemon is held up for part of it, so that the ring surely overflows.
    guest.run(f"""
        write() {{ for ((i = 0; i < $2; i++)); do echo $i; done > {REMOTE}/write_event; }}
        write 0 1000
        systemctl kill -s STOP hyptraced; write 0 4000; systemctl kill -s CONT hyptraced
        write 0 1000""")

    def accounted(reply):
        seen = sum(event["count"] for event in reply["hyp"]["other_events"])
        return seen + reply["hyp"]["total"]["lost_events"]

    hyp = guest.until(lambda reply: accounted(reply) >= 6000)["hyp"]
    assert find(hyp["other_events"], name="selftest")["count"] + hyp["total"]["lost_events"] == 6000
    assert hyp["total"]["lost_events"] > 1000
    assert hyp["total"]["stays"] == 0


def test_a_size_that_the_kernel_cannot_load_is_rounded_at_reload(guest):
    guest.restart(*as_text("ring_size = 96K"))
    assert guest.run(f"cat {REMOTE}/buffer_size_kb") == "95 (loaded)\n"
    before = run_and_count(guest, 20)
    run_id = guest.ctl("status")["daemon"]["run_id"]

    guest.configure(*as_text("ring_size = 32M"))
    guest.run("systemctl reload hyptraced")
    guest.until(lambda reply: "765 KiB" in json.dumps(reply), "status")
    wait_for(lambda: guest.run(f"cat {REMOTE}/tracing_on") == "1\n")
    after = run_and_count(guest, 20)
    assert after["total"]["stays"] > before["total"]["stays"]
    assert after["total"]["gaps"] == 4
    assert guest.ctl("status")["daemon"]["run_id"] == run_id


def test_a_bad_configuration_is_refused_and_the_old_one_stays(guest):
    guest.restart(*as_text())
    guest.configure(under_test("[hyp]\nring_size = lots"))
    assert guest.attempt("systemctl reload hyptraced").status != 0
    guest.run("systemctl kill -s HUP hyptraced")
    wait_for(lambda: "the old one stays in force" in guest.journal())
    assert 'test.conf:2: ring_size cannot be "lots"' in guest.journal()
    assert run_and_count(guest, 20)["total"]["gaps"] == 0


def test_the_socket_starts_the_daemon_and_stream_follows_it(guest):
    guest.configure(*as_text())
    guest.run("systemctl reset-failed; systemctl start hyptraced.socket")
    guest.until(is_traced, "status")
    assert (
        guest.run("systemctl start hyptraced; systemctl show -P WatchdogUSec hyptraced") == "2min\n"
    )
    stream = guest.start("timeout 100 hyptracectl stream --hyp --history --process steady")
    [load] = loads(guest.run("vmload --name steady --cpu 2 --exits 40 --halt-us 30000"))

    def exits():
        spans = [json.loads(line) for line in stream.stdout.split("\n")[:-1]]
        return [span for span in spans if span["label"] == "guest_exit"]

    wait_for(lambda: len(exits()) >= 40)
    assert {(span["cpu"], span["pid"]) for span in exits()} == {(2, load["tid"])}


def test_sigkill_leaves_nothing_behind(guest):
    guest.restart(*as_text())
    assert guest.run(SETTINGS) != guest.found
    first = guest.ctl("status")["daemon"]["run_id"]
    guest.run("systemctl kill -s KILL hyptraced")
    wait_for(lambda: guest.run("systemctl show -P NRestarts hyptraced") == "1\n")
    guest.run("systemctl start hyptraced")
    assert guest.until(is_traced, "status")["daemon"]["run_id"] != first
    run_and_count(guest, 20)


def test_a_ring_in_use_is_left_alone_and_taken_up_later(guest):
    guest.run(f"systemd-run -q --unit peer cat {REMOTE}/trace_pipe")
    wait_for(lambda: "(loaded)" in guest.run(f"cat {REMOTE}/buffer_size_kb"))
    guest.restart(*as_text())
    status = hyp_status(guest)
    assert status["state"] in ("unavailable", "degraded")
    assert "another program reads it" in status["reason"] and "trace_pipe" in status["remedy"]
    assert guest.run(f"cat {REMOTE}/tracing_on") == "0\n"
    guest.run("systemctl stop peer")
    guest.until(is_traced, "status")


def test_tracing_that_someone_else_began_is_left_alone(guest):
    guest.run(f"echo 1 > {REMOTE}/tracing_on")
    guest.restart(*as_text())
    assert "switched hypervisor tracing on" in hyp_status(guest)["reason"]
    guest.run("systemctl stop hyptraced")
    assert guest.run(f"cat {REMOTE}/tracing_on") == "1\n"
    guest.run(f"echo 0 > {REMOTE}/tracing_on; echo > {REMOTE}/trace")


def test_a_second_reader_is_a_declared_gap(guest):
    guest.restart(*as_text())
    guest.run(f"systemd-run -q --unit peer cat {REMOTE}/per_cpu/cpu1/trace_pipe")
    hyp = guest.until(lambda reply: reply["hyp"]["last_1s"]["coverage"] == 0)["hyp"]
    assert hyp["state"] == "degraded" and "takes events away" in hyp["reason"]
    assert hyp["last_1s"]["hyp_share"] is None
    guest.run("systemctl stop peer")
    guest.until(is_traced, "status")
    assert run_and_count(guest, 20)["total"]["gaps"] == 4


@pytest.mark.parametrize("file", ["tracing_on", "events/hypervisor/hyp_exit/enable", "trace"])
def test_a_change_by_another_tool_is_undone_and_counted(guest, file):
    guest.restart(*as_text())
    guest.run(f"echo 0 > {REMOTE}/{file}")
    guest.until(lambda reply: reply["hyp"]["total"]["gaps"] >= 4)
    assert run_and_count(guest, 20)["total"]["coverage"] < 1
