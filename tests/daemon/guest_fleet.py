"""What a fleet's tools see: the units, the socket, the port, the textfile and an alert."""

import json
import re
import subprocess

import pytest

from support.cli import find, wait_for
from support.guest import EVERY_EVENT, no_rules, under_test
from support.paths import SOURCE
from support.schema import validate

SOCKET = "/run/hyptraced/hyptraced.sock"
MEMBER = "setpriv --reuid nobody --regid nogroup --groups hyptraced"
TURNS = no_rules(
    "hyp_share", "long_stay", "vcpu_starved", why="a CPU's stay counts the other CPUs' turns too"
)


@pytest.fixture(scope="module")
def guest(booted):
    booted.run("modprobe vkms")
    booted.restart(TURNS, EVERY_EVENT)
    return booted


def check(guest):
    job = guest.attempt(f"{MEMBER} hyptracectl check")
    return job.status, job.stdout


def http(guest, path):
    text = guest.run(f"curl -s -w '\\n%{{http_code}}' http://127.0.0.1:9738{path}")
    body, _, status = text.rpartition("\n")
    return int(status), body


def test_status_names_the_machine_and_what_it_has(guest):
    status = validate("Status", guest.ctl("status"))
    states = {one["collector"]: one["state"] for one in status["collectors"]}
    assert states.pop("etm") == "not_applicable"
    assert set(states.values()) == {"running"} and states.keys() >= {"hyp", "fence"}
    named = guest.run("uname -nr; tr -d - < /proc/sys/kernel/random/boot_id").split()
    assert [status["host"][key] for key in ("name", "kernel", "boot_id")] == named
    # Until a whole second has been watched, the rules on the last seconds are unknown.
    guest.until(lambda reply: all(reply[key]["last_1s"]["coverage"] for key in ("hyp", "fence")))
    verdict, text = check(guest)
    assert verdict == 0, text


def test_the_units_have_little_privilege(guest):
    units = guest.run("cd /usr/lib/systemd/system; ls hyptraced*.service").split()
    assert len(units) >= 5
    for unit in units:
        verdict = guest.run(f"systemd-analyze security {unit.replace('@', '@x')} | tail -n 1")
        print(verdict.strip())
        assert float(re.search(r": (\d+\.\d)", verdict)[1]) <= 2.5


def test_varlinkctl_understands_it(guest):
    guest.run("varlinkctl validate-idl /usr/share/hyptraced/io.hyptraced.varlink")
    assert "io.hyptraced" in guest.run(f"varlinkctl info {SOCKET}")
    described = guest.run(f"varlinkctl introspect {SOCKET} io.hyptraced | varlinkctl validate-idl")
    assert "method Snapshot(" in described
    reply = guest.run(f"""varlinkctl call {SOCKET} io.hyptraced.Snapshot '{{"detail":true}}'""")
    assert validate("Snapshot", json.loads(reply))["hyp"]["state"] == "running"


def test_the_port_only_reads(guest):
    guest.run("systemctl enable -q --now hyptraced-tcp.socket")
    status, text = http(guest, "/metrics")
    subprocess.run(["promtool", "check", "metrics"], input=text.encode(), check=True)
    assert status == 200 and "\nhyptraced_daemon_resident_memory_bytes " in text
    assert "\nhyptraced_daemon_cpu_seconds_total " in text
    call = """echo '{"method":"io.hyptraced.Mark"}' | socat -t 20 - TCP:127.0.0.1:9738,shut-none"""
    assert guest.run(call).startswith("HTTP/1.1 400")


def test_the_timer_writes_a_textfile(guest):
    folder = "/var/lib/prometheus/node-exporter"
    guest.run(f"mkdir -p {folder}; systemctl enable -q --now hyptraced-textfile.timer")
    wait_for(lambda: not guest.attempt(f"{MEMBER} grep ^hyptraced_info {folder}/*.prom").status)
    guest.run("systemctl stop hyptraced-textfile.timer")


def test_a_stuck_fence_is_critical_until_it_signals(guest):
    load = guest.start("fences stuck /host/release")
    wait_for(lambda: check(guest)[0] == 2, what="a critical check")
    assert check(guest)[1].startswith("HYPTRACED CRITICAL: stuck fences and jobs: 1")
    status, body = http(guest, "/health")
    assert (status, validate("Health", json.loads(body))["verdict"]) == (503, "critical")
    assert 'hyptraced_health_rule_status{rule="stuck_fence"} 2\n' in http(guest, "/metrics")[1]

    (guest.share / "release").touch()
    load.wait()
    wait_for(lambda: check(guest)[0] == 0, what="recovery")
    logged = guest.run("journalctl --sync; journalctl -o json HYPTRACED_RULE=stuck_fence")
    assert [
        json.loads(line)["HYPTRACED_VERDICT"] for line in logged.splitlines() if "VERDICT" in line
    ] == [
        "critical",
        "ok",
    ]


def test_others_are_refused_what_needs_root_and_see_no_address(guest):
    stranger = guest.attempt(
        "setpriv --reuid nobody --regid nogroup --clear-groups hyptracectl status"
    )
    assert stranger.status == 1 and "join the group hyptraced" in stranger.stderr

    idl = (SOURCE / "conf/io.hyptraced.varlink").read_text()
    guarded = re.findall(r"Root only\.\n(?:# \[.*\n)?method (\w+)", idl)
    assert guarded
    for method in guarded:
        call = f"""echo '{{"method":"io.hyptraced.{method}","more":true}}' | {MEMBER} socat - UNIX:{SOCKET}"""
        assert json.loads(guest.run(call))["error"] == "org.varlink.service.PermissionDenied"

    seen = guest.run(f"""
        frames -n 30 -r 30 -l 80 > /dev/null; vmload --name web --exits 20 > /dev/null
        for verb in 'snapshot --detail' status metrics why incidents; do {MEMBER} hyptracectl $verb; done
        for domain in hyp fences; do {MEMBER} timeout 4 hyptracectl stream --history --$domain || true; done""")
    assert '"web"' in seen and '"game"' in seen
    # The kernel's half of a 48-bit address space, in hex and in decimal.
    assert not re.findall(r"ffff[0-9a-e][0-9a-f]{11}|18446[4-6][0-9]{14}", seen)


def test_hostile_names_stay_text_everywhere(guest):
    raw, clean = r"a\"\\\n\e[2J\x7f\xe2\x82", 'a"\\\\x0a\\x1b[2J\\x7f\\xe2\\x82'
    guest.configure(
        TURNS,
        EVERY_EVENT,
        under_test(
            "[rule named]\nfield = hyp.vcpus[].last_1s.stays\nwarning = 1\nclear_after = 0\n"
            "[rule timeline]\nfield = fence.timelines[].signaled\nwarning = 1000"
        ),
    )
    guest.put(SOURCE / "tests/daemon/timeline.pl")
    guest.run(f"""
        systemctl reload hyptraced
        name=$'{raw}'; group=/sys/fs/cgroup/${{name//$'\\n'/}}
        mkdir "$group"; echo $$ > "$group/cgroup.procs"
        vmload --name "$name" --exits 300 --halt-us 10000 > /dev/null
        perl timeline.pl "$name" 1500""")
    snapshot = guest.until(lambda r: any(t["timeline"] == clean for t in r["fence"]["timelines"]))
    vcpu = find(snapshot["hyp"]["vcpus"], process=clean)
    assert vcpu["cgroup"] == "/" + clean.replace("\\x0a", "")

    by_varlink = json.loads(guest.run(f"varlinkctl call {SOCKET} io.hyptraced.Snapshot {{}}"))
    assert find(by_varlink["hyp"]["vcpus"], tid=vcpu["tid"])["process"] == clean
    metrics = guest.run("hyptracectl metrics")
    subprocess.run(["promtool", "check", "metrics"], input=metrics.encode(), check=True)
    journal = wait_for(lambda: f"timeline {clean}" in (text := guest.journal()) and text)
    assert f"vm {clean}" in journal
    terminal = guest.run("hyptracectl --text snapshot --detail; hyptracectl check || true")
    assert clean[:8] in terminal
    for text in (metrics, journal, terminal):
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f\ufffd]", text)
