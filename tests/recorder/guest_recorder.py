"""Marks, a full disk, record and diff on a pKVM kernel with vkms."""

import json

import pytest

from support.cli import ctl, find, snapshot, wait_for
from support.guest import EVERY_EVENT, Setting, under_test

STORM = "vmload --name storm --cpu 0 --seconds 100 --halt-us 1000 >/dev/null & storm=$!; trap 'kill $storm' EXIT"


@pytest.fixture(scope="module")
def guest(booted):
    booted.run("modprobe vkms")
    return booted


def afresh(guest, *settings):
    guest.run("systemctl stop hyptraced; rm -rf /var/lib/hyptraced/incidents")
    guest.restart(*settings)


def test_anyone_may_mark_but_not_record(guest):
    afresh(guest, under_test("[incidents]\nmark_interval = 1h"))
    user = "setpriv --reuid 1000 --regid $(stat -c %g /run/hyptraced/hyptraced.sock) --clear-groups"
    incident = json.loads(guest.run(f"{user} hyptracectl mark it stuttered"))
    assert (incident["trigger"], incident["text"], incident["uid"]) == (
        "mark",
        "it stuttered",
        1000,
    )
    assert "mark_interval" in guest.attempt(f"{user} hyptracectl mark").stderr
    assert "root" in guest.attempt(f"{user} hyptracectl record -o /tmp/x --duration 1s").stderr


def mark(guest):
    """Marks as soon as the interval allows."""

    def attempt():
        job = guest.attempt("hyptracectl mark")
        return "mark_interval" not in job.stderr and job

    return wait_for(attempt, interval=0.3)


def marks(guest):
    listed = guest.ctl("incidents")["incidents"]
    return [incident["id"] for incident in listed if incident["trigger"] == "mark"]


def test_a_full_disk_loses_no_older_incident(guest):
    folder = "/var/lib/hyptraced/incidents"
    guest.run(
        f"systemctl stop hyptraced; mkdir -p {folder}; mount -t tmpfs -o size=8m none {folder}"
    )
    guest.restart(
        under_test("[incidents]\nmark_interval = 1s\nquota = 4K"),
        Setting("[health]\nenabled = no", why="a rule's incident would take a mark's place"),
    )
    guest.run("vmload --exits 200")
    first = json.loads(mark(guest).stdout)["id"]
    guest.run(
        f"hyptracectl export --incident {first} -o first; cat /dev/zero >{folder}/filler || true"
    )

    refused = mark(guest)
    assert refused.status == 1
    assert "No space left" in refused.stderr
    assert "older ones are kept" in guest.run("hyptracectl incidents --text | tr '\\n' ' '")
    assert "No space left" in guest.journal()
    assert marks(guest) == [first]
    guest.run(
        f"hyptracectl export --incident {first} -o again; cmp first again; rm {folder}/filler"
    )

    # With room again the quota, smaller than one incident, keeps only the newest.
    second = json.loads(mark(guest).stdout)["id"]
    assert marks(guest) == [second]
    assert sorted(guest.run(f"ls {folder}").split()) == [f"{second}.json", f"{second}.pftrace"]
    guest.run(f"systemctl stop hyptraced; umount {folder}")


def test_a_recording_replays_to_the_live_figures(guest):
    afresh(guest, EVERY_EVENT)
    load = "vmload --name web --exits 500 & frames -n 60; wait"
    guest.run(f"hyptracectl record -o run.txt -- sh -c '{load}'")
    live = guest.ctl("snapshot --detail")
    run = ctl("--file", guest.share / "run.txt", "snapshot", "--detail")
    assert run.stderr == ""
    replayed = json.loads(run.stdout)

    for name in ("signaled", "frames", "late_frames", "missed_vblanks", "dependencies", "stuck"):
        assert replayed["fence"]["total"][name] == live["fence"]["total"][name], name
    assert live["fence"]["total"]["late_frames"] >= 6
    assert [
        (frame["vblank_seq"], frame["cause"]) for frame in replayed["fence"]["late_frames"]
    ] == [(frame["vblank_seq"], frame["cause"]) for frame in live["fence"]["late_frames"]]
    ours, theirs = (
        find(one["hyp"]["reasons"], reason="guest_exit")["total"] for one in (replayed, live)
    )
    assert (ours["stays"], ours["hyp_ns"]) == (theirs["stays"], theirs["hyp_ns"])
    for one in (replayed, live):
        exits = find(one["hyp"]["kvm"]["exits"], reason="DABT_LOW")
        assert exits["total"]["count"] == 500
    wait_for(lambda: "hyptraced-kvm" not in guest.run("ls /sys/kernel/tracing/instances"))


def test_record_ends_as_its_command_or_duration_does(guest):
    guest.run("systemctl start hyptraced")
    assert guest.attempt("hyptracectl record -o status.txt -- sh -c 'exit 7'").status == 7
    assert "cannot run" in guest.attempt("hyptracectl record -o none.txt -- /nowhere").stderr
    assert not list(guest.share.glob("none.txt*"))
    # The socket starts the daemon again, and the recording must wait for its sources.
    guest.run("systemctl stop hyptraced")
    guest.run(f"{STORM}; hyptracectl record -o second.txt --duration 1s")
    edges = [
        line.split() for line in (guest.share / "second.txt").open() if "hyptraced_record" in line
    ]
    assert float(edges[1][-3][:-1]) - float(edges[0][-3][:-1]) == pytest.approx(1, abs=1e-6)
    assert snapshot(guest.share / "second.txt")["hyp"]["total"]["stays"] > 0


def test_diff_finds_what_was_planted(guest):
    loads = {
        "a": "--exits 300 --vmm-us 200",
        "same": "--exits 300 --vmm-us 200",
        "slower": "--exits 300 --vmm-us 1200",
        "often": "--exits 1500 --vmm-us 200",
    }
    for name, options in loads.items():
        guest.run(f"hyptracectl record -o {name}.txt -- vmload --name web --cpu 2 {options}")

    def diff(name, status):
        # The emulated CPUs take turns on one clock, so two runs differ more than on silicon.
        files = guest.share / "a.txt", guest.share / f"{name}.txt"
        run = ctl("diff", "--per", "run", "--threshold", "150%", *files, status=None)
        assert run.returncode == status, run.stdout
        return find(json.loads(run.stdout)["changes"], kind="exit", name="DABT_LOW")["verdict"]

    assert diff("same", 0) == "within noise"
    assert diff("slower", 1) == "slower"
    assert diff("often", 1) == "more often"


def test_top_follows_the_daemon_through_a_restart(guest):
    guest.run("systemctl start hyptraced")
    top = guest.start(
        "export TERM=xterm LC_ALL=C.UTF-8 LINES=22 COLUMNS=80; "
        "sleep 200 | socat 'EXEC:hyptracectl top,pty,setsid,ctty' STDIO"
    )
    wait_for(lambda: "Hypervisor" in top.stdout, 40)
    guest.run("systemctl stop hyptraced.socket hyptraced")
    wait_for(lambda: "Waiting for the daemon" in top.stdout, 40)
    seen = len(top.stdout)
    guest.restart(EVERY_EVENT)
    guest.run("vmload --name web --cpu 1 --halt-us 20000 --seconds 6 & frames -n 200; wait")
    # The lower blocks are those of the history lines.
    wait_for(
        lambda: "frames/s" in top.stdout[seen:] and set("▁▂▃▄▅▆▇") & set(top.stdout[seen:]), 30
    )
    guest.run("pkill -x hyptracectl")
