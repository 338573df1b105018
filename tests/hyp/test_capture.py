"""Hypervisor text, from a file. Android's lines are constructed from its source, not recorded."""

import collections
import gzip
import random
import re
import resource

import pytest

from support.cli import ctl, find, snapshot, spans
from support.paths import EXAMPLES

EXAMPLE = EXAMPLES / "four-vms.txt.gz"
JUMP_US = 2**59 // 1000


def line(cpu, us, text):
    return f"[{cpu:03}]\t{us // 10**6:5}.{us % 10**6:06}: {text}\n"


def enter(us, reason="hvc", vcpu=0, cpu=0):
    return line(cpu, us, f"hyp_enter reason={reason} vcpu={vcpu}")


def leave(us, reason="eret_host", vcpu=0, cpu=0):
    return line(cpu, us, f"hyp_exit reason={reason} vcpu={vcpu}")


@pytest.fixture
def hyp(tmp_path):
    def replay(*lines):
        (tmp_path / "trace").write_text("".join(lines))
        return snapshot(tmp_path / "trace")["hyp"]

    return replay


def pick(figures, *keys):
    return tuple(figures[key] for key in keys)


def test_the_example_matches_the_kernels_own_count_of_exits():
    vcpus = snapshot(EXAMPLE)["hyp"]["vcpus"]
    loads = re.findall(
        r"tid=(\d+) .* kvm_exits=(\d+)", (EXAMPLES / "four-vms.workload").read_text()
    )
    assert len(loads) == len(vcpus) == 4
    for tid, exits in loads:
        assert find(vcpus, tid=int(tid))["total"]["guest_exits"] == int(exits)


def test_time_is_split_by_the_exit_before_it(hyp):
    found = hyp(
        *(enter(1000), leave(1010, "eret_guest", 7), enter(1110, "guest_exit", 7), leave(1130)),
        *(enter(1500, "smc"), leave(1530, "smc"), enter(1960, "psci"), leave(2000, "psci")),
    )
    keys = ("hyp_ns", "guest_ns", "firmware_ns", "host_ns", "coverage", "stays_per_second")
    assert pick(found["total"], *keys) == (100_000, 100_000, 430_000, 370_000, 1, 4000)
    assert pick(found["total"], "hyp_share", "firmware_share") == (0.1, 0.43)
    vcpu = find(found["vcpus"], tid=7)
    assert pick(vcpu["total"], "stays", "hyp_ns", "guest_exits") == (2, 30_000, 1)
    assert pick(vcpu, "process", "cgroup") == (None, None)
    assert pick(found["longest"][0], "duration_ns", "start_ns", "reason") == (
        40_000,
        1960_000,
        "psci",
    )


STAY = [enter(9_000_000), leave(9_000_005)]


@pytest.mark.parametrize(
    "trouble, unpaired, steps, lost",
    [
        ([enter(100)], 1, 0, 0),
        ([leave(100), leave(200)], 2, 0, 0),
        ([enter(100), "CPU:0 [LOST 42 EVENTS]\n", leave(900)], 2, 0, 42),
        ([enter(100), "CPU:0 [LOST EVENTS]\n", leave(900)], 2, 0, 0),
        ([enter(100), leave(90 + JUMP_US)], 2, 1, 0),
        ([enter(100, "guest_exit", 7), leave(8_000_000)], 2, 1, 0),
    ],
    ids=["two enters", "two exits", "loss", "uncounted loss", "2^59", "return unseen"],
)
def test_trouble_is_counted_and_gets_no_duration(hyp, trouble, unpaired, steps, lost):
    total = hyp(*trouble, *STAY, enter(9_000_100))["total"]
    assert pick(total, "stays", "hyp_ns", "max_stay_ns") == (1, 5000, 5000)
    assert pick(total, "unpaired", "clock_steps", "lost_events") == (unpaired, steps, lost)


@pytest.mark.parametrize("dropped_to", [100, -3_000_000])
@pytest.mark.parametrize("guest_us", [50, 20_000_000])
def test_a_clock_that_drops_round_a_guest_run(hyp, dropped_to, guest_us):
    total = hyp(
        enter(8_000_000),
        leave(JUMP_US + dropped_to, "eret_guest", 7),
        enter(JUMP_US + dropped_to + guest_us, "guest_exit", 7),
        leave(JUMP_US + 8_000_020 + guest_us),
        enter(2 * JUMP_US + 30_000_000),
        leave(2 * JUMP_US + 30_000_005),
    )["total"]
    assert pick(total, "stays", "hyp_ns", "clock_steps") == (1, 5000, 2)
    assert total["guest_ns"] == guest_us * 1000


def test_a_stay_over_a_windows_edge_is_split_and_silence_decays(hyp):
    found = hyp(
        *(enter(1_000_000, vcpu=7, cpu=1), leave(1_000_010, cpu=1)),
        *(enter(98_999_990), leave(99_000_030), enter(99_999_999)),
        *(enter(100_500_000, cpu=2), leave(100_500_001, cpu=2)),
    )
    assert pick(found["last_1s"], "stays", "hyp_ns") == (1, 30_000)
    assert pick(found["last_10s"], "stays", "hyp_ns") == (1, 40_000)
    assert pick(found["total"], "stays", "unpaired") == (3, 0)
    for silent in (find(found["cpus"], cpu=1), find(found["vcpus"], tid=7)):
        assert pick(silent["last_60s"], "stays_per_second", "hyp_share") == (0, 0)


def test_a_time_that_was_lost_is_null_not_zero(hyp):
    found = hyp(*STAY, "CPU:0 [LOST 9 EVENTS]\n", enter(30_000_000), leave(30_000_001))
    assert pick(found["last_10s"], "coverage", "hyp_share", "stays_per_second") == (0, None, None)


def test_a_cpu_that_was_seen_for_one_stay_has_no_rate(hyp):
    steady = [line for us in range(0, 10_000_001, 100_000) for line in (enter(us), leave(us + 5))]
    glimpse = ["CPU:1 [LOST 9 EVENTS]\n", enter(10_000_000, cpu=1), leave(10_000_020, cpu=1)]
    found = hyp(*steady, *glimpse)
    assert find(found["cpus"], cpu=1)["total"]["stays_per_second"] is None
    assert found["total"]["stays_per_second"] == pytest.approx(102 / 10, rel=0.01)


def test_android_takes_the_reason_from_inside_the_stay(hyp):
    inner = [
        "host_hcall id=43 invalid=0",
        "host_smc id=3288334339 forwarded=1",
        "host_smc id=2147483648 invalid=0",
        "host_mem_abort esr=0x92000007 addr=0x80001000",
        "__hyp_printk [000] 1.000000: hyp_exit",
        "Unknown event id 77",
    ]
    found = hyp(
        *(
            line(0, 100 * i, "hyp_enter  ")
            + line(0, 100 * i + 1, text)
            + line(0, 100 * i + 3, "hyp_exit  ")
            for i, text in enumerate(inner)
        )
    )
    assert {reason["reason"]: reason["total"]["hyp_ns"] for reason in found["reasons"]} == {
        "host_hcall:43": 3000,
        "host_smc:PSCI_CPU_ON": 3000,
        "host_smc:0x80000000": 3000,
        "host_mem_abort": 3000,
        "unknown": 6000,
    }
    assert [e["name"] for e in found["other_events"]] == ["__hyp_printk", "Unknown event id 77"]
    assert pick(found["total"], "guest_ns", "firmware_share", "host_ns") == (None, None, None)
    assert found["total"]["hyp_share"] == pytest.approx(18 / 503)


def test_an_event_is_known_by_the_place_of_its_name(hyp):
    found = hyp(
        enter(100, "hvc_next"),
        line(0, 101, "not_hyp_exit reason=eret_host vcpu=0"),
        line(0, 102, "hyp_exit_early reason=eret_host vcpu=0"),
        "echo " + leave(103),
        leave(104, cpu=4096),
        leave(105, vcpu="7x"),
        leave(106).replace(".000106", ".0001:6"),
        leave(107).replace(".000107", ".00107"),
        "x" * 300_000 + leave(106),
        leave(109),
    )
    assert pick(find(found["reasons"], reason="hvc_next")["total"], "stays", "hyp_ns") == (1, 9000)
    assert (found["odd_lines"], len(found["other_events"]), len(found["cpus"])) == (6, 2, 1)


def test_ever_new_names_and_threads_are_bounded(hyp):
    found = hyp(*(enter(9 * i, f"r{i}", i + 1) + leave(9 * i + 1) for i in range(2000)))
    assert len(found["reasons"]) == 65
    assert find(found["reasons"], reason="(others)")["total"]["stays"] == 2000 - 64
    assert len(found["vcpus"]) + found["vcpus_unlisted"] + found["vcpus_evicted"] == 2000


def random_cpu(rng, cpu, truth):
    """Lines of one CPU with events dropped behind loss markers; `truth` gets the whole stays."""
    us = 1000
    for _ in range(400):
        reason, length = rng.choice(["hvc", "host_abort", "smc"]), int(rng.expovariate(1 / 300))
        lost = rng.choice([""] * 20 + ["enter", "exit"])
        marker = f"CPU:{cpu} [LOST 1 EVENTS]\n"
        yield marker if lost == "enter" else enter(us, reason, cpu=cpu)
        yield marker if lost == "exit" else leave(us + length, cpu=cpu)
        truth["lost" if lost else reason].append(length * 1000)
        us += length + rng.randrange(200_000)


@pytest.mark.parametrize("seed", range(5))
def test_random_stays_in_any_order_of_cpus(hyp, seed):
    rng, truth = random.Random(seed), collections.defaultdict(list)
    cpus = [collections.deque(random_cpu(rng, cpu, truth)) for cpu in range(4)]
    lines = []
    while cpus := [cpu for cpu in cpus if cpu]:
        cpu = rng.choice(cpus)
        lines += [cpu.popleft() for _ in range(min(len(cpu), rng.randrange(50)))]
    found = hyp(*lines)

    assert found["total"]["lost_events"] == len(truth.pop("lost"))
    for reason, lengths in truth.items():
        total = find(found["reasons"], reason=reason)["total"]
        assert pick(total, "stays", "hyp_ns", "max_stay_ns") == (
            len(lengths),
            sum(lengths),
            max(lengths),
        )
        assert total["p50_ns"] == pytest.approx(sorted(lengths)[(len(lengths) - 1) // 2], rel=0.02)
    longest = sorted(sum(truth.values(), []), reverse=True)[:10]
    assert [stay["duration_ns"] for stay in found["longest"]] == longest


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", b"\r"),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.replace(b"\n", b"  \n\n").replace(b"\t", b"    "),
        lambda text: b"# cat trace_pipe\n" + text,
        lambda text: text.rstrip(),
        lambda text: gzip.compress(text[:5000]) + gzip.compress(text[5000:]),
    ],
    ids=["crlf", "cr", "bom", "blanks", "banner", "no last newline", "two gzip members"],
)
def test_files_as_people_save_them(tmp_path, change):
    (tmp_path / "trace").write_bytes(change(gzip.decompress(EXAMPLE.read_bytes())))
    assert snapshot(tmp_path / "trace")["hyp"] == snapshot(EXAMPLE)["hyp"]


def test_standard_input():
    run = ctl("--file", "-", "snapshot", stdin=EXAMPLE.read_bytes())
    assert f'"stays": {snapshot(EXAMPLE)["hyp"]["total"]["stays"]},' in run.stdout


def test_a_line_cut_anywhere_gives_a_warning_and_nothing_false(tmp_path):
    whole, last = enter(100) + leave(105, "eret_guest", 912), enter(150, "guest_exit", 912)
    for cut in range(1, len(last)):
        (tmp_path / "trace").write_text(whole + last[:cut])
        assert "line 3 has no end" in ctl("--file", tmp_path / "trace", "status").stderr
        found = snapshot(tmp_path / "trace")["hyp"]
        assert [vcpu["tid"] for vcpu in found["vcpus"]] == [912]
        assert (found["total"]["hyp_ns"], found["other_events"]) == (5000, [])


def test_cut_gzip_gives_what_it_holds(tmp_path):
    (tmp_path / "trace").write_bytes(EXAMPLE.read_bytes()[:40_000])
    assert "packed data is cut" in ctl("--file", tmp_path / "trace", "status").stderr
    stays = snapshot(tmp_path / "trace")["hyp"]["total"]["stays"]
    assert 1000 < stays < snapshot(EXAMPLE)["hyp"]["total"]["stays"]


@pytest.mark.parametrize(
    "content, message",
    [
        (b"", "is empty"),
        (b"Dear diary\n", "is text with no hypervisor, KVM, fence, display or CoreSight event"),
        (b"\x7fELF\x02\x01\x01" + bytes(99), "is a program, not a capture"),
        (b"7z\xbc\xaf\x27\x1c\0\4", "a 7z archive (unpack it first)"),
        (b"\x1f\x8b\x08\0" + b"\xff" * 99, "packed data that is cut or damaged"),
    ],
)
def test_a_foreign_file_is_told_what_it_is_not(tmp_path, content, message):
    (tmp_path / "file").write_bytes(content)
    run = ctl("--file", tmp_path / "file", "snapshot", status=1)
    assert message in run.stderr and not run.stdout


@pytest.mark.uninstrumented
@pytest.mark.parametrize(
    "start, filler, message",
    [
        (b"", b"a", "64 MiB of text with no trace event"),
        (b"", b"\n", "64 MiB of text with no trace event"),
        (b"", b"# a header\n", "64 MiB of text with no trace event"),
        (b"PERFILE2", b"\0", "too large to unpack"),
    ],
)
def test_endless_input_is_refused_under_caps(tmp_path, start, filler, message):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (512 << 20, 512 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    (tmp_path / "bomb").write_bytes(
        gzip.compress(start) + gzip.compress(filler * ((1 << 24) // len(filler))) * 4096
    )
    assert message in ctl("--file", tmp_path / "bomb", "status", status=1, preexec_fn=cap).stderr


def test_a_stream_of_a_replay_misses_nothing(tmp_path):
    count = 70_000  # more than the ring holds
    text = "".join(enter(50 * i) + leave(50 * i + 1 + (i == 7) * 30) for i in range(count))
    (tmp_path / "trace").write_text(text)
    found = spans(tmp_path / "trace", "--hyp")
    assert [s["start_ns"] for s in found if s["kind"] == "stay"] == [
        50_000 * i for i in range(count)
    ]
    assert sum(s["values"]["stays"] for s in found if s["kind"] == "second") == count
    long = [s for s in spans(tmp_path / "trace", "--hyp", "--min", "10us") if s["kind"] == "stay"]
    assert [pick(s, "start_ns", "duration_ns", "label") for s in long] == [(350_000, 31_000, "hvc")]


@pytest.mark.parametrize(
    "verb", ["status", "snapshot", "snapshot --detail --last 10s", "stream --hyp"]
)
def test_text_fits_80_columns_and_names_stay_text(tmp_path, verb):
    (tmp_path / "t").write_bytes(
        gzip.decompress(EXAMPLE.read_bytes()).replace(b"host_abort", b"\x7f\xc2\x9b" + b"w" * 60)
    )
    text = ctl("--file", "t", "--text", *verb.split(), cwd=tmp_path).stdout
    assert max(map(len, text.splitlines())) <= 80
    assert text.isascii() and "\x7f" not in text


def test_the_costliest_reason_comes_first():
    reasons = sorted(snapshot(EXAMPLE)["hyp"]["reasons"], key=lambda r: -r["total"]["hyp_ns"])
    table = (
        ctl("--file", EXAMPLE, "--text", "snapshot").stdout.split("\nREASON")[1].split("\n\n")[0]
    )
    assert [row.split()[0] for row in table.splitlines()[1:]] == [r["reason"] for r in reasons]


def test_a_loss_in_a_capture_of_other_events_is_not_the_hypervisors(hyp):
    signal = "a-1 [000] ..... 1.000000: dma_fence_signaled: driver=d timeline=t context=1 seqno=1\n"
    section = hyp("CPU:0 [LOST 3 EVENTS]\n", signal)
    assert (section["total"]["lost_events"], section["cpus"]) == (None, [])
