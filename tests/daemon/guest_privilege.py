"""What the daemon's user can and cannot do. CoreSight and the old scheduler are stand-ins."""

import re

import pytest

from support.cli import wait_for
from support.guest import DAEMON_PID, under_test
from support.machine import prepare
from support.paths import SOURCE

TRACEFS = "/sys/kernel/tracing"
REMOTE = f"{TRACEFS}/remotes/hypervisor"
OPENER = "/run/hyptraced-opener.sock"
ETM = "/run/hyptraced-etm.sock"
DAEMON = "setpriv --reuid hyptraced --regid hyptraced --clear-groups"
MEMBER = "setpriv --reuid nobody --groups hyptraced"
FOUND = f"""cd {TRACEFS}; ls instances; cd {REMOTE}
    cat tracing_on buffer_size_kb events/hypervisor/*/enable"""


@pytest.fixture(scope="module", autouse=True)
def as_found(guest):
    for folder in ("daemon/old_scheduler", "etm/standin"):
        guest.put(*prepare("build-module", str(SOURCE / "tests" / folder)).glob("*.ko"))
    found = guest.run(FOUND)
    guest.restart()
    return found


def ask(guest, request, user=DAEMON):
    return guest.run(f"{user} env {request}").strip()


def states(guest):
    return {row["collector"]: row["state"] for row in guest.ctl("status")["collectors"]}


def test_the_daemon_traces_with_no_capability(guest):
    status = guest.run(f"cat /proc/{DAEMON_PID}/status")
    assert re.findall(r"Cap\w+:\t(\w+)", status) == ["0" * 16] * 5
    assert not re.search(r"Uid:\t0\t", status)
    assert (states(guest)["hyp"], states(guest)["fence"]) == ("running", "running")
    guest.run("vmload --exits 50")
    guest.until(lambda reply: any(v["total"]["guest_exits"] >= 50 for v in reply["hyp"]["vcpus"]))


def test_it_holds_no_folder_of_tracefs_and_can_write_only_to_its_own_switches(guest):
    listing = guest.run(
        f"""for fd in /proc/{DAEMON_PID}/fd/*; do
            [ "$(stat -f -c %T $fd)" != tracefs ] || echo $(stat -c %A $fd) $(readlink $fd)
        done 2>/dev/null"""
    )
    held = [line.split() for line in listing.splitlines()]
    written = {path.rsplit("/", 1)[1] for mode, path in held if "w" in mode}
    assert written == {"enable", "free_buffer", "tracing_on"}
    ours = (
        r"/saved_cmdlines$|/hyptraced-fence/(per_cpu/|events/(dma_fence/\w+/|header_page)|options/"
        r"|\w+$)|/hypervisor/(per_cpu/|events/hypervisor/hyp_e\w+/|tracing_on)"
    )
    assert [path for _, path in held if not re.search(ours, path)] == []
    for path in ("kprobe_events", "instances/hyptraced-fence/set_event", "trace"):
        assert "denied" in guest.attempt(f"{DAEMON} cat {TRACEFS}/{path}").stderr


def test_the_opener_serves_only_its_owner_and_its_list(guest):
    assert "is no operation of the opener" in ask(guest, "ask tea")
    assert "a request for bpf has" in ask(guest, "ask bpf")
    assert "no such instance" in ask(guest, "ask instance 3")
    assert "names, not paths" in ask(guest, "ask remote ../../../../events/sched")
    assert "does not list these" in ask(guest, "ask remote selftest")
    assert "is no operation of the opener" in ask(guest, f"ASK_SOCKET={OPENER} ask kernel")
    assert "is no operation of the opener" in ask(guest, f"ASK_SOCKET={ETM} ask events 0")
    assert "Permission denied" in ask(guest, "ask el2", MEMBER)
    overriding = f"{MEMBER} --inh-caps +dac_override --ambient-caps +dac_override"
    for request in ("ask el2", "ask kernel"):
        assert "does not own the opener's socket" in ask(guest, request, overriding)
    assert states(guest)["hyp"] == "running"


def test_only_the_unit_for_etm_has_what_etm_needs(guest):
    def capabilities(unit):
        return set(guest.run(f"systemctl show -P CapabilityBoundingSet {unit}@x.service").split())

    only_etm = {"cap_sys_rawio", "cap_sys_ptrace", "cap_syslog", "cap_dac_read_search"}
    assert only_etm <= capabilities("hyptraced-etm")
    assert not only_etm & capabilities("hyptraced-opener")


def test_the_textfile_unit_reaches_neither_opener(guest):
    folder = "/var/lib/prometheus/node-exporter"
    guest.run(
        f"""mkdir -p {folder} /run/systemd/system/hyptraced-textfile.service.d
        cd /run/systemd/system/hyptraced-textfile.service.d
        printf '%s\\n' [Service] StandardOutput=append:/tmp/asked \\
            'ExecStartPost=/usr/local/bin/ask el2' 'ExecStartPost=/usr/local/bin/ask kernel' >ask.conf
        systemctl daemon-reload; systemctl start hyptraced-textfile
        rm -r "$PWD"; systemctl daemon-reload"""
    )
    assert guest.run("cat /tmp/asked").splitlines() == [
        f"cannot reach hyptraced-{name}: No such file or directory" for name in ("opener", "etm")
    ]
    guest.run(f"{MEMBER} grep ^hyptraced_info {folder}/hyptraced.prom; rm -r {folder} /tmp/asked")


def test_a_ring_that_is_named_by_a_pointer_shows_no_address(guest):
    guest.run("insmod old_scheduler.ko")
    enable = f"{TRACEFS}/instances/hyptraced-fence/events/gpu_scheduler/drm_run_job/enable"
    wait_for(lambda: guest.run(f"cat {enable}") == "1\n", interval=0.2)
    guest.run("echo 1 >/sys/module/old_scheduler/parameters/run")
    rings = guest.until(lambda reply: len(reply["fence"]["rings"]) == 2)["fence"]["rings"]
    assert sorted(ring["ring"] for ring in rings) == ["unnamed1", "unnamed2"]
    shown = guest.run(f"{MEMBER} hyptracectl snapshot; {MEMBER} hyptracectl metrics")
    assert "unnamed1" in shown and not re.search("ffff[0-9a-f]{12}", shown)


def test_etm_gives_what_the_configuration_or_root_asks_for_and_no_more(guest):
    refused = "`{}` in [etm] does not allow this, and root has not asked for it"
    guest.run("modprobe coresight; insmod coresight_standin.ko")
    assert ask(guest, "ask code 1") == "granted\n1"
    assert ask(guest, "ask kernel") == refused.format("scope")
    assert ask(guest, "ask group 2") == refused.format("scope")
    # The daemon's own connection has root at the far end too.
    assert ask(guest, "ASK_WITH=/run/hyptraced/hyptraced.sock ask kernel") == refused.format(
        "scope"
    )

    guest.configure(under_test("[etm]\ncgroup = system.slice/hyptraced.service"))
    assert ask(guest, "ask group 0") == refused.format("cgroup")
    assert ask(guest, "ask code 1") == "granted"
    assert ask(guest, f"ask code {DAEMON_PID}") == guest.run(f"echo -n 'granted\n'{DAEMON_PID}")
    guest.configure(under_test("[etm]\nenabled = no"))
    assert ask(guest, "ask code 1") == refused.format("enabled")
    guest.run("hyptracectl record --etm --scope both --duration 100ms -o /tmp/etm.data")
    guest.run("grep -q kernel.kallsyms /tmp/etm.data")
    guest.configure()


def test_a_recording_has_its_instances_only_while_it_lasts(guest):
    script = f"cat {TRACEFS}/instances/*/set_event >/tmp/during"
    guest.run(f"hyptracectl record -o /tmp/r.txt -- sh -c '{script}'")
    assert {"kvm:kvm_exit", "sched:sched_waking"} <= set(guest.run("cat /tmp/during").split())
    wait_for(lambda: guest.run(f"ls {TRACEFS}/instances") == "hyptraced-fence\n", interval=0.2)


def test_a_missing_permission_is_named(guest):
    folder = "/run/systemd/system/hyptraced-opener@.service.d"
    guest.run(
        f"""mkdir -p {folder}; echo '[Service]
        CapabilityBoundingSet=~CAP_DAC_OVERRIDE
        AmbientCapabilities=~CAP_DAC_OVERRIDE' >{folder}/less.conf; systemctl daemon-reload"""
    )
    try:
        guest.restart()
        snapshot = guest.ctl("snapshot")
    finally:
        guest.run(f"rm -r {folder}; systemctl daemon-reload")
    assert "no permission" in snapshot["hyp"]["reason"]
    assert "Permission denied" in snapshot["fence"]["reason"]
    guest.restart()


def test_a_kill_and_a_stop_leave_tracefs_as_it_was_found(guest, as_found):
    assert guest.run(FOUND) != as_found
    guest.run(
        f"""pid={DAEMON_PID}; mv {OPENER} {OPENER}.away; kill -KILL $pid
        until [ {DAEMON_PID} != $pid ] && systemctl -q is-active hyptraced; do sleep 0.2; done"""
    )
    assert guest.run(FOUND) == as_found

    # It has come back with no opener in reach, says so, and recovers by itself.
    for name in ("hyp", "fence"):
        section = guest.ctl("snapshot")[name]
        assert section["state"] == "unavailable"
        assert "hyptraced-opener.socket" in section["remedy"]
    guest.run(f"mv {OPENER}.away {OPENER}")
    wait_for(lambda: {states(guest)[name] for name in ("hyp", "fence")} == {"running"}, 90)
    guest.run("systemctl stop hyptraced hyptraced-opener.socket")
    assert guest.run(FOUND) == as_found


def test_root_runs_the_opener_as_a_child(guest, as_found):
    guest.run("systemctl stop hyptraced hyptraced.socket hyptraced-opener.socket")
    daemon = guest.start("echo $BASHPID >/tmp/pid; exec hyptraced")
    wait_for(lambda: guest.run(f"cat {REMOTE}/tracing_on") == "1\n", interval=0.2)
    guest.run("kill $(cat /tmp/pid)")
    daemon.wait()
    assert guest.run(FOUND) == as_found
    guest.restart()
    assert states(guest)["hyp"] == "running"
