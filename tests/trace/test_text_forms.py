"""One schedule in each layout that tools print and people pass on, held to the same figures."""

import json
import subprocess
import zlib

import pytest

from support.cli import ctl, snapshot
from support.paths import shared

ROUNDS = 10
EXIT = {
    "kernel": "vcpu 0 reason HLT rip 0x1000 info1 0x0 info2 0x0",
    "raw": "exit_reason=12 guest_rip=0x1000 isa=1 info1=0x0 info2=0x0 vcpu_id=0",
    "old": "reason HLT rip 0x1000 info 0 0",
}
ENTRY = {"kernel": "vcpu 0, rip 0x1000", "raw": "vcpu_id=0 rip=0x1000", "old": "vcpu 0"}


def switch(old, new, state, words):
    state = {"S": 1, "R": 0}[state] if words == "raw" else f"{state} ==>"
    return (
        f"prev_comm={old[0]} prev_pid={old[1]} prev_prio=120 prev_state={state} "
        f"next_comm={new[0]} next_pid={new[1]} next_prio=120"
    )


def events(words="kernel"):
    """(thread, microseconds, system, name, text): 600 us in the guest and 100 waiting, a round."""
    web, idle = ("my web-1", 101), ("<idle>", 0)
    wakeup = f"comm=my web-1 pid=101 prio=120 {'success=1 ' * (words == 'old')}target_cpu=003"
    for at in range(100_000_000, 100_000_000 + ROUNDS * 1000, 1000):
        yield web, at, "kvm", "kvm_entry", ENTRY[words]
        yield web, at + 600, "kvm", "kvm_exit", EXIT[words]
        yield web, at + 610, "sched", "sched_switch", switch(web, ("swapper/3", 0), "S", words)
        yield idle, at + 800, "sched", "sched_wakeup", wakeup
        yield idle, at + 900, "sched", "sched_switch", switch(("swapper/3", 0), web, "R", words)


def text(layout, words="kernel"):
    return "".join(
        layout.format(comm=comm, tid=tid, s=f"{us / 1e6:.6f}", us=us, system=system, name=name)
        + f"{rest}\n"
        for (comm, tid), us, system, name, rest in events(words)
    )


FTRACE = "{comm:>16}-{tid:<7} [003] d.... {s}: {name}: "
PERF = "{comm:>16} {tid:7} [003] {s}: {system:>10}:{name}: "
CLEAN = text(FTRACE)
FORMS = {
    "ftrace": CLEAN,
    "older kernel": text(FTRACE, "old"),
    "report -R": "cpus=4\n" + text("{comm:>16}-{tid:<5} [003] {s}: {name}:     ", "raw"),
    "report -R of 3.3": text("{comm:>16}-{tid:<5} [003]-0x1  {s}: {name}:     ", "raw"),
    "report -l": "cpus=4\n" + text("{comm:>8}-{tid:<5}   3d..1. {s}: {name}: "),
    "report --ts-diff": text("{comm:>16}-{tid:<5} [003] {s}: (+400)   {name}: "),
    "report of an instance": text("gpu: {comm:>16}-{tid:<5} [003] {s}: {name}: "),
    "latency": text("{comm:>8}-{tid:<7}   3d.... {us}us+: {name}: "),
    "latency, no mark": text("{comm:>8}-{tid:<7}   3d... {us}us : {name}: "),
    "ftrace_dump": text("[   12.345678] {comm:>8}-{tid:<7}   3d.... {us}us : {name}: "),
    "perf script": text(PERF),
    "perf script -F +pid": text("{comm:>16} {tid:7}/{tid:<7} [003] {s}000: {system}:{name}: "),
    "perf script -F +period": text("{comm:>16} {tid:7} [003] {s}:     1 {system}:{name}: "),
    "perf script -g": text("{comm} {tid} [003] {s}: {system}:{name}: ").replace(
        "\n", "\n\tffffffff81001000 vcpu_run+0x10 ([kernel.kallsyms])\n\n"
    ),
    "journal": text("Dec 26 06:49:59 box cat[812]: {comm}-{tid} [003] d.... {s}: {name}: "),
    "padded in a log": text("2026-01-02T03:04:05.678Z " + FTRACE),
    "time stamps": text("03:04:05 {comm}-{tid} [003] d.... {s}: {name}: "),
    "quoted in a mail": text("> " + FTRACE),
    "cat -n": text("    12\t" + FTRACE),
    "colours": CLEAN.replace("kvm_exit", "\033[01;31m\033[Kkvm_exit\033[m\033[K"),
    "pasted from a web page": CLEAN.replace("  ", "\xa0 ").replace(": ", ":\xa0"),
    "a colour in a value": CLEAN.replace("HLT", "\033[31mHLT\033[0m"),
    "boot clock": "# clock: boot\n" + text("{comm:>16}-{tid:<5} [003] {us}000: {name}: "),
    "boot clock, joined to the flags": "# clock: boot\n"
    + text("{comm:>16}-{tid:<5} [003] d..21{us}000: {name}: "),
    "the same under -l": "# clock: boot\n" + text("{comm:>8}-{tid:<5}   3d..1.{us}000: {name}: "),
    "function tracer": CLEAN + "  a-1 [003] ..... 100.010000: dma_fence_init <-sync_pt_create\n",
}


def replay(data, status=0):
    data = data.encode() if isinstance(data, str) else data
    return ctl("--file", "-", "snapshot", stdin=data, status=status)


def check(run):
    hyp = json.loads(run.stdout)["hyp"]
    total = hyp["kvm"]["total"]
    assert (total["guest_exits"], total["guest_ns"]) == (ROUNDS, ROUNDS * 600_000)
    assert total["wait_ns"] == ROUNDS * 100_000
    assert [vm["name"] for vm in hyp["vms"]] == ["my web-1"]
    assert '"HLT"' in run.stdout
    assert run.stderr == ""


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_schedules_figures(form):
    check(replay(FORMS[form]))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_is_read(encoding):
    check(replay(("\ufeff" + "# \U0001f600\n" * 9000 + CLEAN).encode(encoding)))


@pytest.mark.parametrize("banner", [b"TRACE:\n", b"capturing trace... done\nTRACE:\n"])
def test_atrace_z_is_read(banner):
    check(replay(banner + zlib.compress(CLEAN.encode())))


@pytest.mark.parametrize(
    "ticks",
    [
        text("{comm:>16}-{tid:<7} [003] d.... {us}000: {name}: "),
        text("{comm:>8}-{tid:<7}   3d.... {us}: {name}: "),
        "cpus=4\n"
        + "".join(
            f" web-1 [000] {n}: kvm_exit: IRQ: HSR_EC: 0x0000 (UNKNOWN), PC: 0x0\n"
            for n in range(9)
        ),
    ],
    ids=["kernel", "latency", "trace-cmd's counter"],
)
def test_ticks_are_not_read_as_nanoseconds(ticks):
    assert "seems to count ticks" in replay(ticks, 1).stderr


@pytest.mark.parametrize("banner", ["cpus=4\n", ""])
def test_trace_cmds_bare_times_are_read_with_a_warning_if_nothing_shows_their_clock(banner):
    run = replay(banner + text("{comm:>16}-{tid:<5} [003] {us}000: {name}:            "))
    assert json.loads(run.stdout)["hyp"]["kvm"]["total"]["guest_ns"] == ROUNDS * 600_000
    assert "read as nanoseconds" in run.stderr and "x86-tsc" in run.stderr


STATED = {
    "vblank": [(0, "drm_vblank_event: crtc=0, seq={n}, time={ns}, high-prec=true")],
    "timer": [(0, "hrtimer_expire_entry: hrtimer=0x1 now={ns} function=tick")],
    "halt": [
        (0, f"kvm_exit: {EXIT['kernel']}"),
        (5_020_000, "kvm_vcpu_wakeup: wait time 5000000 ns, polling valid"),
    ],
}


@pytest.mark.parametrize("by", STATED)
@pytest.mark.parametrize("ghz", [1, 0.8, 1.09, 2.9])
def test_events_that_state_nanoseconds_tell_the_boot_clock_from_the_tsc(by, ghz):
    lines = ["cpus=1", " a-7 [000] 1000000: dma_fence_init: driver=d timeline=t context=1 seqno=1"]
    for n, ns in enumerate(range(10**9, 2 * 10**9, 10**8)):
        for after, event in STATED[by]:
            lines.append(f" a-7 [000] {int((ns + after) * ghz)}: {event.format(n=n, ns=ns)}")
    said = replay("\n".join(lines) + "\n", status=int(ghz != 1)).stderr
    assert said == "" if ghz == 1 else "seems to count ticks" in said


def test_time_that_goes_back_is_refused():
    assert "not in time order: time goes back at line 51" in replay(CLEAN * 2, 1).stderr


def test_one_event_of_another_cpus_file_is_enough_for_that():
    joined = CLEAN + CLEAN.splitlines(keepends=True)[0].replace("[003]", "[001]")
    assert "not in time order" in replay(joined, 1).stderr


def test_one_stray_event_among_many_counts_as_lost():
    line = " a-7 [000] ..... 1.{0:03}000: dma_fence_signaled: driver=d timeline=t context=1 seqno={0}\n"
    run = replay("".join(map(line.format, [*range(2, 200), 1, 200])))
    total = json.loads(run.stdout)["fence"]["total"]
    assert (total["signaled"], total["lost_events"]) == (199, 1)
    assert "the first at line 199" in run.stderr


def test_perfs_lost_records_are_a_gap():
    line = " a 7 [000] 1.00000{}: dma_fence:dma_fence_signaled: driver=d timeline=t context=1 seqno=1\n"
    run = replay(f"{line.format(1)} a 7 [000] 1.000002: PERF_RECORD_LOST lost 12\n{line.format(3)}")
    assert json.loads(run.stdout)["fence"]["total"]["lost_events"] == 12


UNKNOWN_LAYOUTS = {
    "tp_printk": "[  100.000000] kvm_entry: vcpu 0, rip 0x1000\n",
    "function_graph": " 3)               |  /* kvm_entry: vcpu 0, rip 0x1000 */\n",
    "no CPU": "  web 101 100.000000: kvm:kvm_entry: vcpu 0, rip 0x1000\n",
    "a sampled tracepoint": "  web 101 [003] 100.100000:   50 kvm:kvm_entry: vcpu 0, rip 0x1000\n",
    "a new column": "  web-101 [003] ..... 100.100000: <5> kvm_entry: vcpu 0, rip 0x1000\n",
    "new words": "  web-101 [003] ..... 100.100000: kvm_entry: at 0x1000\n",
    "one long line": json.dumps({"systemTraceEvents": CLEAN * 100}) + "\n",
}


@pytest.mark.parametrize("layout", UNKNOWN_LAYOUTS)
def test_an_event_that_is_not_understood_is_named(layout):
    alone = replay(UNKNOWN_LAYOUTS[layout], 1).stderr
    assert "not understood, the first kvm_entry at line 1" in alone
    assert "no hypervisor" not in alone
    assert "kvm_entry at line 51" in replay(CLEAN + UNKNOWN_LAYOUTS[layout]).stderr


@pytest.mark.parametrize("start", ["Dec 26 06:49:59 box cat[812]: ", "> ", "\033[32m"])
def test_the_hypervisors_lines_may_have_a_prefix_or_colours(start):
    lines = [
        "[001]\t1.000000: hyp_enter reason=hvc vcpu=0",
        "[001]\t1.000007: hyp_exit reason=eret_host vcpu=0",
        "CPU:1 [LOST 5 EVENTS]",
        "[001]\t1.000100: hyp_enter reason=hvc vcpu=0",
    ]
    run = replay("".join(f"{start}{line}\n" for line in lines))
    total = json.loads(run.stdout)["hyp"]["total"]
    assert (total["stays"], total["hyp_ns"], total["lost_events"], run.stderr) == (1, 7000, 5, "")


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("idx=2 exit_reason=0x0024 vcpu_pc=0x1000", True),
        ("HSR_EC: 0x0024, PC: 0x00001000", False),
        ("PC: 0x00001000", False),
    ],
)
def test_older_arm64_exits_are_read(words, named):
    run = replay(
        " web-1 [000] d... 1.000000: kvm_entry: PC: 0x00001000\n"
        f" web-1 [000] d... 1.000005: kvm_exit: {words}\n"
        " web-1 [000] d... 1.000006: sched_migrate_task: "
        "comm=a pid=2 prio=120 load=7 orig_cpu=0 dest_cpu=1\n"
    )
    assert json.loads(run.stdout)["hyp"]["kvm"]["total"]["guest_ns"] == 5000
    assert ("DABT_LOW" in run.stdout, run.stderr) == (named, "")


@pytest.mark.parametrize("name", ["HYP_EXIT", "hyp exit"])
def test_a_misspelt_hypervisor_event_is_malformed(name):
    lines = f"[001]\t1.000000: hyp_enter reason=hvc\n[001]\t1.000007: {name} reason=eret_host\n"
    assert "1 malformed line, the first at line 2" in replay(lines).stderr


@pytest.mark.parametrize("option", ["-l", "-R", "-N", "--ts-diff", "--raw-ts"])
@pytest.mark.parametrize("name", ["hyp/qemu/four-vms-kvm.dat", "fence/qemu/scheduler.dat"])
def test_each_of_trace_cmds_reports_gives_the_figures_of_its_file(name, option):
    run = replay(subprocess.check_output(["trace-cmd", "report", "-t", option, shared(name)]))
    raw, read = snapshot(shared(name)), json.loads(run.stdout)
    assert raw["hyp"]["vcpus"] or raw["fence"]["rings"]
    assert read["hyp"]["vcpus"] == raw["hyp"]["vcpus"]
    assert read["fence"]["rings"] == raw["fence"]["rings"]
    assert run.stderr == "" or (option == "--raw-ts" and "read as nanoseconds" in run.stderr)
