"""From a late frame to an exported incident, on a pKVM kernel with vkms."""

import json

import pytest
from pftrace import Trace

from support.cli import wait_for
from support.guest import EVERY_EVENT, Setting, no_rules

STORM_ASIDE = no_rules(
    "hyp_share",
    "long_stay",
    "vcpu_starved",
    "hyp_lost",
    "freeze",
    why="the frames' incident must be first",
)
FEW_FRAMES = Setting("[rule missed_frames]\nwarning = 3", why="the workload has 9 late frames")
STORM = "vmload --name storm --cpu 0 --seconds 100 --halt-us 500 >/dev/null & storm=$!; trap 'kill $storm' EXIT"
SCHED = "/sys/kernel/tracing/instances/hyptraced-sched"
FOLDER = "/var/lib/hyptraced/incidents"


@pytest.fixture(scope="module")
def guest(booted):
    booted.run(f"modprobe vkms; mkdir -p {FOLDER}; mount -t tmpfs -o size=12m none {FOLDER}")
    booted.restart(STORM_ASIDE, FEW_FRAMES, EVERY_EVENT)
    return booted


def test_a_late_frame_in_an_exit_storm_becomes_an_incident(guest):
    stream = guest.start("timeout 300 hyptracectl stream --incidents --history")
    lines = guest.run(f"""{STORM}
        taskset 1 frames -n 90
        hyptracectl why >why.json
        hyptracectl why --vm storm >vm.json""")
    shown = [json.loads(line) for line in lines.splitlines()]
    before = guest.until(lambda reply: reply["incidents"], "incidents")["incidents"]
    assert (before[0]["trigger"], before[0]["rule"]) == ("rule", "missed_frames")
    assert json.loads(wait_for(lambda: stream.stdout).splitlines()[0])["id"] == "1"
    assert "saved incident 1" in guest.run("journalctl --sync; journalctl HYPTRACED_INCIDENT=1")

    guest.run("systemctl kill -s KILL hyptraced; systemctl stop hyptraced")
    assert guest.attempt(f"test -e {SCHED}").status == 1
    guest.restart()
    assert guest.ctl("incidents")["incidents"][0] == before[0]
    why = guest.ctl("incidents 1")["incidents"][0]["why"]["frame"]
    assert why["missed_vblanks"] and why["because"] and why["evidence"]
    guest.run("hyptracectl export --incident 1 -o incident.pftrace")
    trace = Trace(guest.share / "incident.pftrace")
    planned = {frame["vblank"] for frame in shown if frame["planned"]}
    frames = [item for item in trace.on("Frames") if item.arguments["vblank_seq"] in planned]
    assert {item.name for item in frames} == {"late"}
    assert any(
        frame.start < stay.start < frame.end and stay.arguments["reason"] == "guest_exit"
        for frame in frames
        for stay in trace.on("Stays on CPU 0")
    )
    assert trace.arrows("commit", "vblank")

    # The storm shared CPU 0 with the compositor.
    overlapped = json.loads((guest.share / "why.json").read_text())["overlapped"]
    assert overlapped["stays"] > 0
    assert "storm" in [item["name"] for item in overlapped["guests"]]
    assert any(thread["wait_ns"] is not None for thread in overlapped["threads"])
    assert json.loads((guest.share / "vm.json").read_text())["span"]["process"] == "storm"
