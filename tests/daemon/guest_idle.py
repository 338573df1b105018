"""A machine that lacks something is healthy."""

import json

import pytest

from support.machine import STOCK

MACHINE = STOCK.but(qemu=())
pytestmark = pytest.mark.matrix
POLL = "for _ in $(seq {}); do hyptracectl check >/tmp/last || cat /tmp/last; sleep 1; done"


def test_ten_idle_minutes_without_a_gpu_are_always_ok(guest):
    guest.restart()
    assert guest.run(POLL.format(600), 900) == ""
    snapshot = guest.ctl("snapshot")
    assert snapshot["daemon"]["uptime_ns"] > 600e9
    assert (snapshot["fence"]["crtcs"], snapshot["fence"]["total"]["coverage"]) == ([], 1)


def run_by_hand(guest, prefix):
    """The status and the verdict of a daemon that has run for longer than any rule's delay."""
    text = guest.run(
        f"""systemctl stop hyptraced hyptraced.socket
        {prefix} bash -c '
            hyptraced 2>/tmp/log & sleep 45
            hyptracectl status; hyptracectl check --json; kill $!; wait'
        rm -rf /run/hyptraced/*; systemctl start hyptraced.socket""",
        300,
    )
    return map(json.loads, text.splitlines())


def test_a_child_pid_namespace_is_healthy_and_said(guest):
    status, health = run_by_hand(guest, "unshare --pid --fork --mount-proc")
    assert "pid namespace" in status["daemon"]["reason"]
    assert health["verdict"] == "ok"


def test_a_kernel_whose_btf_is_hidden_is_healthy(guest):
    hide = """unshare -m sh -c 'mount -t tmpfs none /sys/kernel/btf; exec "$@"' -"""
    status, health = run_by_hand(guest, hide)
    states = {one["collector"]: one for one in status["collectors"]}
    assert (states["kvm"]["state"], states["fence"]["state"]) == ("not_applicable", "running")
    assert "BTF" in states["fence"]["sources"][-1]["remedy"]
    assert health["verdict"] == "ok"
