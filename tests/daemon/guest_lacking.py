"""A machine that lacks something is healthy, and what the daemon cannot see is unknown."""

import json

import pytest

from kvm.kvm_guest import source
from support.cli import find
from support.guest import under_test
from support.machine import PKVM

MACHINE = PKVM.but(cpus=1, qemu=(), skip_idle=True)
pytestmark = pytest.mark.matrix
# Longer than any rule waits before it breaks.
PATIENCE_S = 45


def test_ten_idle_minutes_without_a_gpu_are_always_ok(guest):
    guest.restart()
    printed = guest.run(
        """
        for _ in $(seq 600); do hyptracectl check || true; sleep 1; done >/tmp/verdicts
        cat /tmp/verdicts""",
        900,
    )
    verdicts = [line for line in printed.splitlines() if line.startswith("HYPTRACED")]
    assert len(verdicts) == 600 and [line for line in verdicts if "OK" not in line[:14]] == []
    status = guest.ctl("status")
    assert source(status, "flips")["reason"].startswith("DRM is not loaded")
    assert status["daemon"]["budget"]["hyp_duty"] == status["daemon"]["budget"]["fence_duty"] == 1


def test_vcpus_past_the_limit_make_check_unknown(guest):
    guest.restart(under_test("[hyp]\nvcpu_limit = 1"))
    load = "vmload --seconds 4 --halt-us 50000 >/dev/null &"
    printed = guest.run(
        f"{load} {load} sleep 3; hyptracectl check --json >/tmp/check || true; wait; cat /tmp/check"
    )
    health = json.loads(printed)
    assert health["verdict"] == "unknown" and "vcpu_limit" in health["summary"]


def run_by_hand(guest, prefix):
    """The status and the verdict of a daemon that root has started under this command."""
    text = guest.run(
        f"""systemctl stop hyptraced hyptraced.socket
        {prefix} bash -c '
            hyptraced --runtime-dir /tmp/run --state-dir /tmp/state 2>/tmp/log & sleep {PATIENCE_S}
            ask() {{ hyptracectl --socket /tmp/run/*.sock "$@"; }}
            ask status | jq -c .; ask check --json | jq -c .; kill $!; wait' >/tmp/replies
        cat /tmp/replies; cat /tmp/log >&2""",
        300,
    )
    return map(json.loads, text.splitlines())


def test_a_child_pid_namespace_is_healthy_and_said(guest):
    status, health = run_by_hand(guest, "unshare --pid --fork --mount-proc")
    assert "pid namespace" in status["daemon"]["reason"] and "hostPID" in status["daemon"]["remedy"]
    assert health["verdict"] == "ok"


def test_a_kernel_whose_btf_is_hidden_is_healthy(guest):
    hide = """unshare -m sh -c 'mount -t tmpfs none /sys/kernel/btf; exec "$@"' -"""
    status, health = run_by_hand(guest, hide)
    states = [
        find(status["collectors"], collector=name)["state"] for name in ("hyp", "kvm", "fence")
    ]
    assert states == ["running", "not_applicable", "running"]
    for name in ("hypervisor_nanoseconds", "kvm", "polls"):
        assert "CONFIG_DEBUG_INFO_BTF" in source(status, name)["remedy"]
    assert health["verdict"] == "ok"
