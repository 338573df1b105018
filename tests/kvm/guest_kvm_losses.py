"""Who took a real QEMU guest's time, on Debian's own kernel with the default configuration."""

import json

import pytest

from kvm.outcome import CGROUP, Outcome
from kvm.real_prometheus import dashboard_queries, unanswered
from support.cli import ctl, find
from support.machine import STOCK
from support.vmm import Vm

MACHINE = STOCK
SPIN = "cp /usr/bin/dash /tmp/hog; chrt -f 20 timeout {} chrt -f 10 /tmp/hog -c 'while :; do :; done' || true"


@pytest.fixture(scope="module")
def started(guest):
    guest.restart()
    status = find(guest.ctl("status")["collectors"], collector="kvm")
    assert (status["state"], status["provider"]) == ("running", "BPF on KVM's tracepoints")
    return guest


def waited(vm):
    return f"cut -d' ' -f2 /proc/{vm.pid}/task/{vm.vcpu_tids[0]}/schedstat"


def test_two_healthy_vms_raise_nothing_and_fill_the_dashboard(started, tmp_path):
    with Vm(started, "web", period_us=50_000) as web, Vm(started, "db", period_us=50_000):
        polled = f"cat /sys/kernel/debug/kvm/{web.pid}-*/halt_poll_{{success,fail}}_ns | paste -sd+"
        seen = Outcome(started, web, "sleep 12", truth=f"echo $(($({polled})))")
    assert seen.check["verdict"] == "ok"
    assert seen.why["verdict"].startswith("web lost little")
    assert seen.why["remedy"] is None
    assert seen.added("poll_ns") == pytest.approx(seen.truth, rel=0.05, abs=50e3)
    assert seen.vm["whole"]["total"]["threads_cpu_ns"] is not None
    assert seen.vm["whole"]["total"]["io_pressure_share"] < 0.01
    assert unanswered(seen.metrics, [*dashboard_queries(), "absent_name"], tmp_path) == [
        "absent_name"
    ]


def test_a_real_time_process(started):
    with Vm(started, "web") as web:
        seen = Outcome(started, web, SPIN.format(0.4) + "; sleep 0.05", truth=waited(web))
    assert seen.cause == ("process", "hog")
    assert seen.added("wait_ns") == pytest.approx(seen.truth, rel=0.05)
    rows = seen.vm["waited_behind"]
    assert sum(row["total"]["wait_ns"] for row in rows) == seen.vm["total"]["wait_ns"]
    assert find(rows, name="hog")["total"]["wait_ns"] == pytest.approx(0.4e9, rel=0.05)
    assert 'waited_behind_seconds_total{vm="web",uuid="",pod="",culprit="hog"' in seen.metrics


def test_its_own_limit(started):
    throttled = f"awk '/^throttled_usec/ {{ print $2 \"000\" }}' {CGROUP}/cpu.stat"
    with Vm(started, "web", runs="spin", unit="-p CPUQuota=5%") as web:
        seen = Outcome(
            started,
            web,
            f"echo 1000 100000 >{CGROUP}/cpu.max; sleep 22",
            truth=throttled,
        )
    assert seen.cause == ("limit", "web.service")
    assert seen.added("throttled_ns") == pytest.approx(seen.truth, rel=0.1)
    assert "CPUQuota" in seen.why["remedy"]
    starved = seen.rule("vcpu_starved")
    assert starved["verdict"] == "critical"
    assert "vm web, on its own CPU limit" in starved["text"]
    assert "vm web, on its own CPU limit" in started.journal()


def test_the_freezer_is_an_alarm_and_no_exits_time(started):
    with Vm(started, "web") as web:
        seen = Outcome(
            started,
            web,
            f"sleep 1; echo 1 >{CGROUP}/cgroup.freeze; sleep 22",
            then=f"""echo 0 >{CGROUP}/cgroup.freeze; sleep 1
                hyptracectl snapshot >/host/thawed.json""",
        )
    assert (seen.cause, seen.vm["state"]) == (("paused", "frozen"), "frozen")
    assert seen.added("frozen_ns") == pytest.approx(22e9, rel=0.02)
    assert "has been stopped" in find(seen.why["evidence"], topic="now")["text"]
    assert seen.rule("vcpu_blocked")["verdict"] == "critical"
    thawed = json.loads((started.share / "thawed.json").read_text())
    assert find(thawed["hyp"]["vms"], pid=web.pid)["total"]["max_exit_ns"] < 0.1e9
    incidents = started.until(lambda reply: reply["incidents"], "incidents")["incidents"]
    assert any("vm web" in json.dumps(incident) for incident in incidents)


def test_a_pause_and_a_vcpu_that_is_off_are_no_stall(started):
    with Vm(started, "web", qemu="-smp 2") as web:
        stop = f"sleep 25; {web.monitor_command('stop')} >/dev/null; sleep 22"
        seen = Outcome(started, web, stop)
    assert (seen.cause, seen.vm["state"]) == (("paused", "paused"), "paused")
    assert seen.added("offline_ns") >= 24e9
    assert seen.added("paused_ns") == pytest.approx(2 * 22e9, rel=0.05)
    assert seen.vm["total"]["lost_share"] < 0.01
    assert seen.check["verdict"] == "ok"


def test_a_vm_that_never_ran_is_listed_with_its_uuid(started):
    uuid = "c7a5fdbd-edaf-9455-926a-d65c16db1809"
    with Vm(started, "asleep", qemu=f"-S -uuid {uuid}"):
        vms = started.until(lambda r: any(vm["uuid"] for vm in r["hyp"]["vms"]))["hyp"]["vms"]
    vm = find(vms, name="asleep")
    assert (vm["state"], vm["uuid"], vm["vcpus"]) == ("dormant", uuid, 1)


def test_a_neighbour_live_and_in_a_recording(started):
    with Vm(started, "web") as web, Vm(started, "noisy", runs="spin", qemu="-S") as noisy:
        go, stop = noisy.monitor_command("cont"), noisy.monitor_command("stop")
        seen = Outcome(
            started,
            web,
            f"""sleep 2
            chrt -f -p 5 {noisy.vcpu_tids[0]}; chrt -f -p 50 $BASHPID
            hyptracectl record -o beside.txt.gz -- bash -c \\
                "{go}; sleep 0.4; chrt -o -p 0 {noisy.vcpu_tids[0]}; {stop}" >/dev/null 2>&1
            cp beside.txt.gz /host""",
        )
    assert seen.cause == ("vm", "noisy")
    replayed = json.loads(
        ctl("--file", started.share / "beside.txt.gz", "why", "--vm", "web").stdout
    )
    assert (replayed["cause"]["kind"], replayed["cause"]["name"]) == ("vm", "noisy")
