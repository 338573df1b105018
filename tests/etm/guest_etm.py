"""Live capture through the kernel's real perf and CoreSight cores, with stand-in hardware."""

import itertools
import json
import re
import shutil
import struct

import etm_encoder
import pytest
from etm_encoder import output
from etm_recording import record
from etm_standin import (
    PARAMETERS,
    SLOW,
    STANDIN,
    bring_standin,
    configuration,
    counted,
    load,
    plug,
    restart,
    until,
)

from support.cli import find, wait_for
from support.guest import EMULATED, under_test
from support.paths import SHARED
from support.vmm import Vm

MACHINE = STANDIN
TURNS = 100
AS_USER = "setpriv --reuid=65534 --regid=hyptraced --clear-groups hyptracectl"


@pytest.fixture(scope="module")
def machine(perf, booted):
    return bring_standin(booted)


@pytest.fixture
def guest(machine):
    yield machine
    machine.run("systemctl kill -s KILL load.slice 2>/dev/null || true")


def has(function):
    return lambda etm: any(row["function"] == function for row in etm["functions"])


def in_state(state):
    return lambda etm: etm["state"] == state


def reload(guest, **settings):
    guest.configure(configuration(**settings), EMULATED)
    guest.run("systemctl reload hyptraced")


def folded(guest, arguments="profile spin"):
    lines = guest.run(f"hyptracectl {arguments} --format folded").splitlines()
    return {line.split()[0].split("main;")[-1]: int(line.split()[1]) for line in lines}


def strobing_reason(guest):
    etm = find(guest.ctl("status")["collectors"], collector="etm")
    return find(etm["sources"], source="strobing")["reason"]


def test_without_coresight_nothing_runs_and_a_late_driver_is_picked_up(guest):
    restart(guest)
    assert guest.ctl("snapshot")["etm"]["state"] == "not_applicable"
    assert "decoder" not in guest.run("cat /proc/[0-9]*/cmdline 2>/dev/null || true")
    assert "CoreSight" in guest.attempt("hyptracectl record --etm -o /tmp/none").stderr
    assert "empty" in guest.attempt("hyptracectl profile").stderr
    assert "no CPU has" in guest.attempt(f"{AS_USER} profile --list").stderr

    load(guest)
    guest.run("modprobe coresight; insmod coresight_standin.ko")
    etm = until(guest, has("hot_loop"))
    assert (etm["state"], etm["strobing"]) == ("running", "pulse") and "TRBE" in etm["provider"]


@pytest.mark.parametrize(
    ("options", "strobing", "sink", "why"),
    [
        ("trbe=0", "pulse", "shared", None),
        ("pulse=0", "cycles", "TRBE", "pmu_pulse"),
        ("trbe=0 can_pause=0", "timed", "shared", "cannot pause"),
    ],
)
def test_each_strobing_and_sink_finds_the_hot_function(guest, options, strobing, sink, why):
    plug(guest, options)
    load(guest, "taskset 2 spin")
    # Two of them give few windows, and a longer burst costs less than starting another.
    settings = {
        "pulse": {},
        "cycles": {"burst": "3s", "window": 2000000, "period": 8000009},
        "timed": {"burst": "3s"},
    }
    restart(guest, **settings[strobing])

    wanted = counted("instructions", 5000) if strobing == "timed" else counted("joined_windows", 60)
    etm = until(guest, lambda etm: wanted(etm) and etm["total"]["bursts"])
    assert (etm["state"], etm["strobing"]) == ("running", strobing)
    assert sink in etm["provider"]
    assert why in strobing_reason(guest) if why else strobing_reason(guest) is None
    assert etm["functions"][0]["function"] == "hot_loop"
    assert 0 < etm["total"]["duty_cycle"] < 0.6
    assert etm["total"]["dropped_windows"] == 0
    if strobing == "timed":
        assert etm["total"]["joined_windows"] == 0
    else:
        stacks = folded(guest)
        assert stacks["often;hot_loop"] > stacks["seldom;hot_loop"] > 0


def test_a_short_process_in_a_container_is_decoded_after_it_and_its_file_are_gone(guest):
    plug(guest)
    restart(guest, burst="60s", burst_size="32M")
    script = "mount -t tmpfs none /mnt; cp /usr/local/bin/spin /mnt/boxed; exec /mnt/boxed 100"
    guest.run(f"mkdir -p /mnt; unshare -m sh -c '{script}'")
    assert guest.ctl("snapshot")["etm"]["total"]["windows"] == 0

    # A program of this name ends the burst.
    guest.run("cp /bin/true /tmp/perf; /tmp/perf")
    etm = until(guest, counted("bursts"))
    assert has("hot_loop")(etm) and etm["total"]["yields"] == 1
    assert "often;hot_loop" in folded(guest, "profile /mnt/boxed")


@pytest.mark.parametrize("by", ["cgroup", "pid"])
def test_a_cgroup_or_a_process_is_traced_alone(guest, by):
    plug(guest)
    pid = load(guest, "taskset 2 spin")
    load(guest, "taskset 1 spin", "other")
    restart(guest, **{by: pid if by == "pid" else "load.slice/spin.service"})

    until(guest, counted("joined_windows", 20))
    lines = guest.attempt("timeout 3 hyptracectl stream --etm --history").stdout.splitlines()
    windows = [span for span in map(json.loads, lines) if span["label"] == "joined"]
    assert {(span["pid"], span["process"]) for span in windows} == {(pid, "spin")}


@pytest.mark.parametrize("options", ["", "trbe=0"])
def test_a_small_ring_wraps_and_fills_and_tracing_goes_on(guest, options):
    plug(guest, options)
    load(guest, "taskset 2 spin")
    guest.run(f"echo 400 >{PARAMETERS}/turns")
    # It is given 8 pages.
    restart(guest, ring_size="4K", slice="200ms", burst="2s")
    etm = until(guest, lambda etm: counted("trace_bytes", 5 << 14)(etm) and etm["total"]["bursts"])
    assert etm["total"]["corruptions"] == 0
    assert options or etm["total"]["collisions"] > 0

    guest.run(f"echo 3000 >{PARAMETERS}/turns")
    until(guest, counted("truncations", 3))
    guest.run(f"echo {TURNS} >{PARAMETERS}/turns")
    joined = guest.ctl("snapshot")["etm"]["total"]["joined_windows"]
    until(guest, counted("joined_windows", joined + 50))


def test_faults_are_counted_and_recovered_from(guest):
    plug(guest, "corrupt_every=5")
    load(guest)
    restart(guest)
    total = until(guest, counted("dropped_windows", 10))["total"]
    assert 2 < total["joined_windows"] / total["dropped_windows"] < 6
    guest.run(f"echo 0 >{PARAMETERS}/corrupt_every; echo 1 >{PARAMETERS}/busy")
    assert "busy" in until(guest, lambda etm: etm["state"] == "degraded")["reason"]
    guest.run(f"echo 0 >{PARAMETERS}/busy")
    until(guest, lambda etm: etm["state"] == "running")

    def interrupted():
        guest.run("cd /sys/devices/system/cpu/cpu1; echo 0 >online; echo 1 >online")
        return guest.ctl("snapshot")["etm"]["total"]["interruptions"]

    wait_for(interrupted, 30)

    guest.run("systemctl kill -s KILL hyptraced; systemctl restart hyptraced")
    assert "2 CPUs" in until(guest, counted("joined_windows", 20))["provider"]


def test_a_missing_sink_is_explained(guest):
    plug(guest, "sinks=0")
    restart(guest)
    etm = guest.ctl("snapshot")["etm"]
    assert etm["state"] == "not_applicable"
    assert "ENOMEM" in etm["reason"] and "no sink" in etm["reason"]
    reload(guest, strobing="timed")
    assert "no sink" in until(guest, in_state("unavailable"))["reason"]


def interrupts(guest, cpu):
    """The cross-calls that it has taken."""
    return int(guest.run("grep 'Function call' /proc/interrupts").split()[1 + cpu])


def test_capture_spares_the_kernel_isolated_cpus_and_guests(guest):
    plug(guest, "trbe=0")
    load(guest)
    restart(guest, burst="60s", slice="20ms")
    assert "on 2 CPUs" in guest.ctl("snapshot")["etm"]["provider"]
    before = [interrupts(guest, cpu) for cpu in range(3)]
    guest.run("sleep 2")
    calls = [interrupts(guest, cpu) - count for cpu, count in enumerate(before)]
    assert calls[2] < 5 and calls[0] + calls[1] > 20, calls

    # The stand-in's sink warns where the real one oopses: at a mapping after the opener's end.
    maps = guest.run("grep perf_event /proc/$(systemctl show -P MainPID hyptraced)/maps")
    assert [int(line.split()[2], 16) for line in maps.splitlines()] == [0, 0]
    guest.run("systemctl kill -s KILL 'hyptraced-etm@*'")
    reload(guest)
    until(guest, lambda etm: etm["total"]["bursts"] > 1 and etm["state"] == "running")
    assert "WARNING" not in guest.run("dmesg")

    # This stand-in has no trace filter.
    with Vm(guest, period_us=200_000):
        etm = until(guest, in_state("not_applicable"))
        assert "a VM is running" in etm["reason"] and "beside_guests" in etm["remedy"]
        assert "a VM is running" in guest.attempt("hyptracectl record --etm -o /tmp/none").stderr
        reload(guest, beside_guests="yes", cpus="0,2")
        calm = interrupts(guest, 2)
        until(guest, lambda etm: etm["state"] == "running" and etm["provider"])
        wait_for(lambda: interrupts(guest, 2) > calm + 10, 30)
    reload(guest)
    until(guest, in_state("running"))


@pytest.mark.matrix
def test_pulse_that_cannot_start_gives_way_to_cycles_and_a_lowered_limit_is_told(guest):
    plug(guest, "pulse_starts=0")
    load(guest)
    restart(guest, window=2000000, period=8000009)
    etm = until(guest, counted("bursts", 5))
    assert (etm["state"], etm["strobing"]) == ("running", "cycles")
    assert "refused" in strobing_reason(guest) and etm["total"]["trace_bytes"] > 0

    # An emulated interrupt takes far longer than the kernel allows.
    guest.run("echo 25 >/proc/sys/kernel/perf_cpu_time_max_percent")
    assert "sampling limit, from 100000 to" in until(guest, in_state("degraded"))["reason"]
    guest.run(
        """cd /proc/sys/kernel; systemctl stop spin
        echo 100000 >perf_event_max_sample_rate; echo 0 >perf_cpu_time_max_percent"""
    )
    until(guest, in_state("running"))


def test_the_spool_outlasts_a_restart_and_addresses_are_roots(guest):
    plug(guest)
    load(guest)
    restart(guest, spool_quota="1K")
    etm = until(guest, lambda etm: etm["state"] == "degraded")
    assert "spool" in etm["reason"]

    # What the old quota had no room for is saved under the new one.
    guest.configure(configuration(spool_quota="1M"), EMULATED)
    guest.run("systemctl reload hyptraced")
    before = sum(folded(guest).values())
    assert before >= find(etm["binaries"], binary="/usr/local/bin/spin")["joined_windows"]
    assert "from" not in json.loads(guest.run(f"{AS_USER} snapshot"))["etm"]["branches"][0]
    assert "root" in guest.attempt(f"{AS_USER} profile spin").stderr

    restart(guest, spool_quota="1M", enabled="no")
    kept = folded(guest)
    assert sum(kept.values()) >= before > 0
    guest.run("cat /var/lib/hyptraced/profiles/*.json{,} >/tmp/twice.json")
    assert folded(guest, "--file /tmp/twice.json profile spin") == {
        stack: 2 * count for stack, count in kept.items()
    }


@pytest.mark.parametrize("options", ["", "trbe=0"])
def test_a_recording_converts_later_and_perf_decodes_it_alike(perf, guest, options, tmp_path):
    plug(guest, options)
    load(guest)
    restart(guest, enabled="no")
    command = "hyptracectl record --etm --duration 2s --scope user -o"
    if options:
        guest.run(f"{command} - >etm.data")
    else:
        # A client that leaves must not keep the next from recording.
        leaving = guest.attempt("timeout 2 hyptracectl record --etm --duration 9min -o left")
        assert leaving.status == 124
        guest.run(f"{command} etm.data")
    guest.run("install -D /usr/local/bin/spin symfs/usr/local/bin/spin")
    data = shutil.copy(guest.share / "etm.data", tmp_path)
    symfs = shutil.copytree(guest.share / "symfs", tmp_path / "symfs")
    stacks = folded(guest, "--file etm.data profile spin")
    assert stacks["often;hot_loop"] > stacks["seldom;hot_loop"] > 0

    ours = find(guest.ctl("--file - snapshot <etm.data")["etm"]["functions"], function="hot_loop")
    theirs = output(*perf, "script", "-i", data, "--symfs", symfs, "--itrace=i1i", "-Fevent,ip,sym")
    assert len(re.findall(r"instructions.* hot_loop\b", theirs)) == ours["instructions"]


def test_another_tracer_has_it_first_and_we_come_back(guest):
    plug(guest)
    load(guest)
    restart(guest)
    load(guest, "hold_etm", "rival")
    etm = until(guest, lambda etm: etm["state"] == "degraded")
    assert "someone else" in etm["reason"] and etm["total"]["yields"] > 0
    assert "someone else" in guest.attempt("hyptracectl record --etm -o /tmp/none").stderr
    guest.run("systemctl stop rival")
    joined = etm["total"]["joined_windows"]
    until(guest, counted("joined_windows", joined + 20))
    until(guest, lambda etm: etm["state"] == "running")


def stop_decoder(guest):
    """Waits for a decoder that is at work, stops it, and returns its pid."""
    catch = """until pid=$(cat /sys/fs/cgroup/system.slice/*decoder.slice/*/cgroup.procs) &&
            grep -q bin/spin /proc/$pid/maps && kill -STOP $pid
        do sleep 0.02; done 2>/dev/null
        echo $pid"""
    return int(guest.run(catch, 60))


def test_the_decoder_is_confined_and_its_death_costs_one_window_and_its_hang_no_answer(guest):
    plug(guest, "turns=2000")
    load(guest)
    # No command is given that long, so none can have waited for the decoder.
    patient = {"decoder_deadline": "10min"}
    restart(guest, **patient)
    intervals = itertools.count(301)

    def killed():
        pid = stop_decoder(guest)
        guest.configure(configuration(interval=f"{next(intervals)}ms", **patient), EMULATED)
        guest.run("systemctl reload hyptraced; hyptracectl snapshot")
        status = guest.run(f"cat /proc/{pid}/status; kill -KILL {pid}")
        return guest.ctl("snapshot")["etm"]["total"]["decoder_failures"] and status

    status = wait_for(killed, 60)
    uid = re.search(r"Uid:\t(\d+)", status)[1]
    assert uid not in ("0", guest.run("id -u hyptraced").strip())
    assert re.search(r"CapBnd:\t0+\n", status) and "Seccomp:\t2" in status
    bursts = guest.ctl("snapshot")["etm"]["total"]["bursts"]
    etm = until(guest, counted("bursts", bursts + 2))
    assert etm["state"] == "running"
    assert etm["total"]["dropped_windows"] == etm["total"]["decoder_failures"]

    pid = stop_decoder(guest)
    guest.run(f"systemctl stop hyptraced; kill -KILL {pid}")
    assert guest.run("systemctl show -P Result hyptraced") == "success\n"


def test_the_budget_stops_the_bursts_and_the_duty_cycle_says_so(guest):
    """So small a budget gives the longest rest, of 15 s or more."""
    plug(guest)
    load(guest)
    restart(guest)
    until(guest, counted("bursts"))
    guest.configure(configuration(), under_test("[budget]\ncpu = 0.001%"))
    guest.run("systemctl reload hyptraced")

    def resting(etm):
        quiet = etm["last_10s"]["bursts"] == etm["last_10s"]["windows"] == 0
        return quiet and not guest.attempt("pgrep ^hyptraced-").stdout

    etm = until(guest, resting, 90)
    assert etm["total"]["duty_cycle"] > etm["last_10s"]["duty_cycle"] == 0
    assert guest.ctl("status")["daemon"]["budget"]["tracing_duty"] < 0.01

    guest.configure(configuration(), EMULATED)
    guest.run("systemctl reload hyptraced")
    joined = etm["total"]["joined_windows"]
    etm = until(guest, lambda etm: etm["last_10s"]["duty_cycle"])
    assert etm["state"] == "running" and etm["total"]["joined_windows"] > joined


def test_debian_13s_library_finds_wrong_code(guest):
    """The file has the traced program's build id, but no instruction where seldom() begins."""
    program = etm_encoder.program()
    windows = program.windows()
    entry = int(re.search(r"(\w+) t seldom", output("llvm-nm", program.path))[1], 16)
    wrong = [window for window in windows if entry in program.pcs[window.start : window.stop]]
    code = bytearray(program.bytes)
    struct.pack_into("<I", code, entry - program.text + program.offset, 0)
    (guest.share / "wrong").mkdir()
    (guest.share / "wrong/hot").write_bytes(code)
    guest.put(program.path)
    record(program, guest.share / "hot.data", windows)
    (guest.share / "library.conf").write_text("[etm]\nquick_decode = no\n")

    right = guest.ctl("--file hot.data --symfs . --config library.conf snapshot")["etm"]["total"]
    assert (right["mismatches"], right["instructions"]) == (0, sum(map(len, windows)))
    total = guest.ctl("--file hot.data --symfs wrong snapshot")["etm"]["total"]
    assert total["mismatches"] == total["dropped_windows"] == len(wrong) > 0
    assert total["instructions"] == right["instructions"] - sum(map(len, wrong))

    # Where the public captures are at hand, real trace is held to the same.
    for name in ("juno-kernel", "juno-uname", "model-ete"):
        if (SHARED / "captures/etm" / name).exists():
            check_capture(guest, name)


def check_capture(guest, name):
    folder = shutil.copytree(SHARED / "captures/etm" / name, guest.share / name)
    want = json.loads((folder / "expected.json").read_text())["perf.data"]
    total = guest.ctl(f"--file {name}/perf.data --symfs {name}/symfs snapshot")["etm"]["total"]
    if name == "juno-kernel":
        assert total["mismatches"] == want["perf"]["image_mismatch_messages"]
        assert total["instructions"] <= want["perf"]["instruction_samples"]
    else:
        assert (total["mismatches"], total["instructions"]) == (0, want["instructions"])


def test_kernel_scope_decodes_the_kernel_and_a_module(guest):
    plug(guest)
    load(guest, f"sh -c 'while :; do echo 20000000 >{PARAMETERS}/spin; done'")
    load(guest, "dd if=/dev/zero of=/dev/null bs=4M", "zero")
    load(guest, unit="user")
    restart(guest, scope="kernel")

    etm = until(guest, lambda etm: has("standin_spin")(etm) and has("__arch_clear_user")(etm), 120)
    assert find(etm["functions"], function="standin_spin")["binary"] == "[coresight_standin]"
    assert find(etm["binaries"], binary="vmlinux")["build_id"]
    assert not has("hot_loop")(etm)
    assert re.search(
        r"vfs_write;.*standin_spin", "".join(folded(guest, "profile [coresight_standin]"))
    )

    restart(guest, scope="both")
    until(guest, lambda etm: has("standin_spin")(etm) and has("hot_loop")(etm), 120)


def test_throttling_ends_the_burst_and_lengthens_the_period(guest):
    """Last, since the kernel leaks a throttled event's ring, and then keeps the module."""
    plug(guest)
    load(guest)
    restart(guest)
    until(guest, counted("joined_windows"))
    assert "WARNING" not in guest.run("dmesg")
    limit = """cd /proc/sys/kernel; echo 25 >perf_cpu_time_max_percent
        echo {} >perf_event_max_sample_rate; echo 0 >perf_cpu_time_max_percent"""
    guest.run(limit.format(250))
    joined = until(guest, counted("throttles"))["total"]["joined_windows"]
    guest.run(limit.format(100000))
    until(guest, counted("joined_windows", joined + 10))
    etm = find(guest.ctl("status")["collectors"], collector="etm")
    guest.run("dmesg --clear")
    provider = find(etm["sources"], source="strobing")["provider"]
    assert int(provider.split()[-2]) >= 2 * SLOW["period"]
