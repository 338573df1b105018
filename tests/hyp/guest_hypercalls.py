"""Hypercalls by name and caller, where the hypervisor is traced."""

import json

import pytest

from hyp.hypercalls_guest import ALWAYS, FUNCTION, PAGES, SHARE, probes_of, shared_pages
from support.cli import ctl, find, snapshot
from support.guest import EVERY_EVENT, under_test
from support.vmload import loads


def test_a_recording_names_each_page_that_a_vm_touched(guest):
    guest.restart(EVERY_EVENT)
    assert probes_of(guest.ctl("status")) is None
    run = guest.start(
        "hyptracectl record --hypercalls -o /tmp/calls.txt -- "
        f"vmload --name web --cpu 1 --exits 3 --pages {PAGES}; cp /tmp/calls.txt /host"
    ).wait()
    assert "kvm_arm_vcpu_enter_exit" in run.stderr
    [load] = loads(run.stdout)
    capture = guest.share / "calls.txt"

    for hyp in (guest.ctl("snapshot")["hyp"], snapshot(capture)["hyp"]):
        total = shared_pages(hyp, load)
        assert total["stays"] == total["calls"]
        assert 0 < total["hyp_ns"] < total["call_ns"]
        assert (hyp["lost_hypercalls"], hyp["odd_lines"]) == (0, 0)
    guest.until(lambda status: probes_of(status) is None, "status")

    lines = ctl("--file", capture, "stream", "--hyp", "--reason", SHARE).stdout.splitlines()
    stays = [span for span in map(json.loads, lines) if span["kind"] == "stay"]
    assert len(stays) == PAGES + 1
    assert {(stay["label"], stay["caller"], stay["process"]) for stay in stays} == {
        ("hvc", FUNCTION, "web")
    }
    at = f"{(stays[9]['start_ns'] + 1) / 1e9:.9f}"
    why = json.loads(ctl("--file", capture, "why", "--at", at, "--cpu", 1).stdout)
    assert (why["cause"]["name"], why["cause"]["tid"]) == (SHARE, load["tid"])


@pytest.mark.matrix
def test_the_configuration_can_forbid_probes_or_keep_them(guest):
    guest.restart(under_test("[hyp]\nhypercalls = never"))
    refused = guest.attempt("hyptracectl record --hypercalls -o /tmp/none.txt -- true")
    assert refused.status == 1 and "forbids" in refused.stderr

    guest.configure(ALWAYS)
    guest.run("systemctl reload hyptraced")
    probes = probes_of(guest.until(probes_of, "status"))
    assert "kvm_arm_vcpu_enter_exit+0x" in probes["reason"]
    assert "ffff" not in json.dumps(probes)
    guest.run("vmload --name db --exits 1")
    assert (
        find(guest.ctl("snapshot")["hyp"]["hypercalls"], name="__pkvm_init_vm")["total"]["calls"]
        == 1
    )


@pytest.mark.matrix
def test_without_probes_the_scheduler_tells_who_made_a_call(guest):
    """The scheduler is followed only while a VM runs or a screen is drawn, so web runs beside."""
    guest.restart(EVERY_EVENT)
    made, *whys = guest.run("""
        taskset -p 1 $$ >/dev/null
        vmload --name web --cpu 2 --seconds 60 --halt-us 100000 >/dev/null & sleep 1
        taskset -c 1 vmload --name db --exits 1; sleep 0.5
        timeout 1 hyptracectl stream --hyp --history --min 0 --reason hvc >/tmp/stays || true
        for at in $(jq 'select(.cpu == 1) | .start_ns / 1e9 + 1e-9' /tmp/stays | head -4); do
            hyptracectl why --at "$(printf %.9f "$at")" --cpu 1 | jq -c .
        done
        kill $!""").splitlines()
    [load] = loads(made)
    causes = [json.loads(why)["cause"] for why in whys]
    assert [(cause["pid"], cause["process"]) for cause in causes] == [(load["pid"], "db")] * 4
