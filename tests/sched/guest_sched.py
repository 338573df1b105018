"""What the scheduler's programs tell of a real vCPU, and what a client's calls cost."""

import json

import pytest

from support.cli import find
from support.machine import STOCK
from support.vmm import Vm

MACHINE = STOCK
SOCKET = "UNIX:/run/hyptraced/hyptraced.sock"
HISTORY = {
    "method": "io.hyptraced.Stream",
    "more": True,
    "parameters": {"domain": "sched", "history": True, "min_ns": 5_000_000},
}


@pytest.fixture(scope="module")
def started(guest):
    guest.restart()
    status = find(guest.ctl("status")["collectors"], collector="sched")
    assert (status["state"], status["provider"][:3]) == ("running", "BPF")
    return guest


def troubles(guest, vm, script):
    """The vCPU's spans that begin in the script, and what that printed."""
    now = "hyptracectl status | jq .daemon.now_ns"
    began, *printed, stream = guest.run(f"""
        {now}
        {script}
        sleep 1; hyptracectl snapshot >/dev/null
        (echo '{json.dumps(HISTORY)}'; sleep 1) | timeout 0.5 socat - {SOCKET} |
            jq -cs '[.[].parameters.spans[]]' || true""").splitlines()
    spans = [span for span in json.loads(stream) if span["pid"] == vm.vcpu_tids[0]]
    return [span for span in spans if span["start_ns"] >= int(began)], printed


def total_ns(spans, **keys):
    return sum(span["duration_ns"] for span in spans if keys.items() <= span.items())


def test_a_wait_is_behind_the_process_that_had_the_cpu(started):
    with Vm(started, "web") as vm:
        waited = f"cut -d' ' -f2 /proc/{vm.pid}/task/{vm.vcpu_tids[0]}/schedstat"
        spans, (before, after) = troubles(
            started,
            vm,
            f"""cp /usr/bin/dash /tmp/hog; {waited}
            chrt -f 20 timeout 0.2 chrt -f 10 /tmp/hog -c 'while :; do :; done' || true
            sleep 0.1; {waited}""",
        )
    behind_hog = total_ns(spans, kind="cpu_wait", label="hog")
    assert behind_hog == pytest.approx(int(after) - int(before), rel=0.05)
    assert behind_hog > 180e6


@pytest.mark.parametrize(
    "stop, go",
    [
        ("kill -STOP $pid", "kill -CONT $pid"),
        ("echo 1 >$cgroup/cgroup.freeze", "echo 0 >$cgroup/cgroup.freeze"),
    ],
)
def test_a_signal_and_the_freezer_stop_it_and_the_shell_wakes_it(started, stop, go):
    with Vm(started, "web") as vm:
        spans, _ = troubles(
            started,
            vm,
            f"pid={vm.pid} cgroup=/sys/fs/cgroup/system.slice/web.service; {stop}; sleep 2; {go}",
        )
    stopped = find(spans, kind="stopped")
    assert (stopped["duration_ns"], stopped["label"]) == (pytest.approx(2e9, rel=0.02), "bash")


def test_throttling_is_seen_and_is_nobodys_fault(started):
    with Vm(started, "web", runs="spin", unit="-p CPUQuota=5%") as vm:
        throttled = "awk '/^throttled_usec/ { print $2 }' $cgroup/cpu.stat"
        spans, (before, after) = troubles(
            started,
            vm,
            f"""cgroup=/sys/fs/cgroup/system.slice/web.service; {throttled}; sleep 3; {throttled}
            echo 1 >$cgroup/cgroup.freeze""",
        )
        started.run("echo 0 >/sys/fs/cgroup/system.slice/web.service/cgroup.freeze")
    ours = total_ns(spans, kind="throttled", inferred=False)
    assert ours == pytest.approx((int(after) - int(before)) * 1000, rel=0.1)
    assert total_ns(spans, kind="cpu_wait") < ours / 20


def test_calls_are_not_charged_to_the_budget(started):
    figures = "hyptracectl status | jq .daemon.cpu_ns,.daemon.budget.charged_ns"
    # The budget books what was used at the next tick, which a reload brings about.
    book = f"kill -HUP $(systemctl show -P MainPID hyptraced); sleep 0.2; {figures}"
    used, charged, answered, used_after, charged_after = map(
        int,
        started.run(f"""{book}
            printf '{{"method":"io.hyptraced.%s"}}\\n' $(seq 1000 | sed 's/.*/Snapshot Health/') |
                socat -t 60 - {SOCKET} | grep -c parameters
            {book}""").split(),
    )
    assert answered == 2000
    assert charged_after - charged < (used_after - used) / 10
