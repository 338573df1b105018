"""A real run of hot.c, encoded as trace: what is decoded must be what ran."""

import collections
import json
import os
import random
import re
import signal
import struct
import subprocess
from pathlib import Path

import etm_encoder
import pytest
from etm_encoder import frames, output
from etm_recording import ETMV4, PAUSE, PID, TRACE_ID, Recording, autofdo, profile, record

from support.cli import ctl, find, snapshot, spans, wait_for
from support.paths import BUILD

FAR = 0xAAAA00000000
both_sinks = pytest.mark.parametrize("raw", [True, False], ids=["trbe", "etr"])


def started(program, raw=True):
    recording = Recording(raw)
    recording.exec("hot")
    recording.map(program)
    return recording


def results(data):
    return [span["label"] for span in spans(data, "--etm") if span["kind"] == "window"]


def folded(data):
    lines = profile(data, "--format", "folded").stdout.splitlines()
    return {line.split()[0]: int(line.split()[1]) for line in lines}


def test_the_librarys_lister_reads_the_encoder_as_the_run(program, tmp_path):
    whole = range(len(program.pcs) - 1)
    registers = dict(
        zip(("IDR0", "IDR1", "IDR2", "IDR8"), ETMV4[1:5], strict=True), CONFIGR=0, TRACEIDR=TRACE_ID
    )
    files = {
        "snapshot.ini": "[snapshot]\nversion=1.0\n[device_list]\nd0=cpu.ini\nd1=etm.ini\n"
        "[trace]\nmetadata=trace.ini",
        "cpu.ini": "[device]\nname=cpu\nclass=core\ntype=Cortex-A53\n[dump]\nfile=code.bin\n"
        f"address={program.text:#x}",
        "etm.ini": "[device]\nname=etm\nclass=trace_source\ntype=ETM4\n[regs]\n"
        + "\n".join(f"TRC{name}={value:#x}" for name, value in registers.items()),
        "trace.ini": "[trace_buffers]\nbuffers=b\n[b]\nname=etr\nfile=trace.bin\nformat=coresight\n"
        "[source_buffers]\netm=etr\n[core_trace_sources]\ncpu=etm",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    (tmp_path / "code.bin").write_bytes(program.bytes[program.offset :][: program.size])
    (tmp_path / "trace.bin").write_bytes(frames(TRACE_ID, program.encode(whole)))

    listing = output("trc_pkt_lister", "-ss_dir", ".", "-decode_only", "-logstdout", cwd=tmp_path)
    ranges = re.findall(r"exec range=0x(\w+):\[0x(\w+)\]", listing)
    assert [pc for a, b in ranges for pc in range(int(a, 16), int(b, 16), 4)] == program.pcs[:-1]


@both_sinks
@pytest.mark.parametrize("shift", [0, FAR])
def test_every_instruction_branch_and_stack_is_the_runs(program, data, raw, shift):
    windows = program.windows()
    record(program, data, windows, raw, shift)
    ranges, branches = autofdo(profile(data).stdout)

    ran = collections.Counter(program.pcs[i] - program.base for window in windows for i in window)
    decoded = collections.Counter()
    for (first, last), count in ranges.items():
        decoded.update(dict.fromkeys(range(first, last + 4, 4), count))
    assert decoded == ran
    assert branches == program.branches(windows)
    assert results(data) == ["joined"] * len(windows)

    leaves = [
        f"{frame - 1 + (i == 0):#x}"
        for w in windows
        for i, frame in enumerate(program.stacks[w.stop])
    ]
    names = iter(output("llvm-addr2line", "-f", "-e", program.path, *leaves).splitlines()[::2])
    stacks = [";".join([next(names) for _ in program.stacks[w.stop]][::-1]) for w in windows]
    assert folded(data) == collections.Counter(stacks)
    assert snapshot(data)["etm"]["functions"][0]["function"] == "mix"


def window_into_mix(program):
    """It opens in _start and ends in mix() under seldom(), so the trace shows both calls."""
    start = next(
        i for i in range(100, 2000) if len(program.stacks[i]) == 1 < len(program.stacks[i + 1])
    )
    window = range(start, start + 40)
    assert len(program.stacks[window.stop]) == 3
    return window, program.stacks[window.stop]


@both_sinks
def test_a_join_needs_the_ip_the_thread_and_the_open_calls_to_agree(program, data, raw):
    window, (ip, inner, outer) = window_into_mix(program)
    recording = started(program, raw)
    for stack in [(ip, inner, outer), (ip + 4, inner, outer), (ip, inner, outer + 4), (ip, outer)]:
        recording.window(program.encode(window, PID), stack)
    recording.fork(PID + 1)
    recording.window(program.encode(window, PID + 1), (ip, inner, outer))
    recording.publish()

    assert results(recording.save(data)) == ["joined", "decoded", "decoded", "joined", "decoded"]
    assert snapshot(data)["etm"]["total"]["refused_joins"] == 3
    # The caller that a leaf without a frame hides is put back from the trace.
    assert folded(data) == {"_start;seldom;mix": 2}


def test_windows_that_cannot_be_paired_by_order_are_joined_only_if_unambiguous(program, data):
    by_ip = collections.defaultdict(dict)
    for index in range(500, 5000):
        by_ip[program.pcs[index]][program.stacks[index]] = range(index - 12, index)
    first, second = next(w for w in by_ip.values() if len(w) == 2).values()
    other = next(
        w for ip, ws in by_ip.items() for w in ws.values() if ip != program.pcs[first.stop]
    )
    recording = started(program)
    recording.window(b"", program.stacks[0])
    recording.sample(PAUSE, program.stacks[0])
    recording.run(program, [first, second, other])
    assert results(recording.save(data)) == ["decoded", "decoded", "joined", "empty"]


def test_each_window_meets_the_mappings_of_its_own_time(program, data):
    windows = program.windows()[:2]
    recording = started(program)
    recording.run(program, windows)
    recording.fork(PID + 1)
    recording.map(program, "/gone", build_id="ab" * 20)
    recording.run(program, windows)
    recording.tid = PID + 1
    recording.run(program, windows)
    recording.exec("other", PID + 1)
    recording.run(program, windows)
    recording.save(data)

    assert results(data) == ["joined"] * 2 + ["no_code"] * 2 + ["joined"] * 2 + ["no_code"] * 2
    missing = snapshot(data)["etm"]["missing_code"]
    assert {(row["mapping"], row["reason"]) for row in missing} == {
        ("/gone", "not_found"),
        (None, "unmapped"),
    }


def test_code_that_changed_during_a_window_is_not_guessed(program, data):
    recording = started(program)
    recording.map(program, "/before", build_id="ab" * 20)
    recording.sample(2)
    recording.map(program)
    recording.run(program, program.windows()[:1])
    etm = snapshot(recording.save(data))["etm"]
    assert (etm["total"]["instructions"], etm["missing_code"][0]["reason"]) == (
        0,
        "mapping_changed",
    )


@pytest.mark.parametrize("reason", ["other_build", "unrelocated", "not_arm_code", "anonymous"])
def test_unusable_code_is_counted_by_mapping(program, data, reason):
    path, build_id = data.with_name("code"), ""
    if reason == "other_build":
        path, build_id = program.path, "cd" * 20
    elif reason == "unrelocated":
        output(*etm_encoder.COMPILE, "-c", etm_encoder.SOURCE, "-o", path)
    elif reason == "anonymous":
        path = "//anon"
    else:
        path.write_text("#!/bin/sh\n")
    recording = Recording()
    recording.map(program, str(path), build_id=build_id)
    recording.run(program, program.windows()[:3])

    etm = snapshot(recording.save(data))["etm"]
    assert etm["total"]["instructions"] == 0
    assert find(etm["missing_code"], mapping=str(path))["reason"] == reason
    assert reason in ctl("--file", data, "profile", status=1).stderr
    assert reason in ctl("--file", data, "profile", "--list", status=1).stderr


@both_sinks
def test_corrupt_trace_costs_its_own_window(program, data, raw):
    windows, recording = program.windows()[:30], started(program, raw)
    for number, window in enumerate(windows):
        trace = program.encode(window, PID)
        if number % 3 == 1:
            at = trace.index(b"\xf7\xf7", 36) if b"\xf7\xf7" in trace[36:] else len(trace) - 11
            trace = trace[:at] + b"\x08" + trace[at:]
        recording.window(trace, program.stacks[window.stop])
    recording.publish()

    assert results(recording.save(data)) == ["joined", "corrupt", "joined"] * 10
    assert autofdo(profile(data).stdout)[1] == program.branches(windows[::3] + windows[2::3])


@both_sinks
def test_lost_records_are_counted_and_later_windows_are_whole(program, data, raw):
    windows, recording = program.windows()[:20], started(program, raw)
    recording.run(program, windows[:10])
    recording.add(2, struct.pack("<QQ", 0, 7))  # PERF_RECORD_LOST
    recording.run(program, windows[10:])

    assert snapshot(recording.save(data))["etm"]["total"]["lost_records"] == 7
    assert autofdo(profile(data).stdout)[1] == program.branches(windows)


def test_random_bytes_between_windows_harm_no_other(program, data):
    windows, recording, noise = program.windows()[:40], started(program, False), random.Random(6)
    for window in windows:
        recording.window(etm_encoder.OPENING + noise.randbytes(300), (0,))
        recording.run(program, [window])
    assert results(recording.save(data))[1::2] == ["joined"] * len(windows)


def descendants(pid):
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, children.read_text().split()):
            yield child
            yield from descendants(child)


@pytest.mark.parametrize(
    ("how", "result"), [(signal.SIGKILL, "decoder_died"), (signal.SIGSTOP, "decoder_hung")]
)
def test_a_decoder_that_dies_or_hangs_costs_one_window(program, data, how, result):
    """The replay waits for us to read its stream, so its decoder is still there."""
    windows = program.windows(20, 5)
    record(program, data, windows, raw=False)
    config = data.with_name("hyptraced.conf")
    config.write_text("[etm]\ndecoder_deadline = 2s\n")
    command = [BUILD / "hyptracectl", "--file", data, "--config", config, "stream", "--etm"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as client:
        lines = [client.stdout.readline()]
        decoder = wait_for(lambda: list(descendants(client.pid))[1:])[0]
        status = Path(f"/proc/{decoder}/status").read_text()
        sanitized = not re.search(r"VmSize:\s+\d{1,8} ", status)
        os.kill(decoder, how)
        lines += client.stdout.readlines()

    labels = collections.Counter(
        span["label"] for span in map(json.loads, lines) if span["kind"] == "window"
    )
    assert labels[result] == 1
    assert labels["joined"] + labels["decoded"] == len(windows) - 1
    assert sanitized or (
        "Seccomp:\t2" in status and "NoNewPrivs:\t1" in status and "Uid:\t0" not in status
    )


def test_a_binary_of_gigabytes_is_no_harder(program, data):
    large = data.with_name("large")
    large.write_bytes(program.bytes)
    os.truncate(large, 3 << 30)
    recording = Recording()
    recording.map(program, str(large))
    recording.run(program, program.windows()[:3])
    assert snapshot(recording.save(data))["etm"]["functions"][0]["function"] == "mix"


def test_only_the_decoder_links_the_decoding_libraries():
    def libraries(name):
        return set(re.findall(r"\[lib(opencsd|dw)[._]", output("llvm-readelf", "-d", BUILD / name)))

    assert libraries("hyptraced-decoder") == {"opencsd", "dw"}
    assert not any(
        map(libraries, ("hyptraced", "hyptraced-replay", "hyptraced-opener", "hyptracectl"))
    )


def test_a_pipe_of_perfs_and_a_cut_file_are_read(program, data):
    recording = started(program, False)
    recording.run(program, program.windows()[:20])
    whole = recording.save(data).read_bytes()
    assert profile("-", stdin=recording.piped()).stdout == profile(data).stdout

    for size in random.Random(6).sample(range(8, len(whole)), 12):
        run = ctl("--file", "-", "snapshot", stdin=whole[:size], status=None)
        assert re.search("cut short|damaged|no ETMv4|little-endian", run.stderr), size
        assert (
            run.returncode == 1 or json.loads(run.stdout)["etm"]["total"]["instructions"] % 150 == 0
        )


@pytest.mark.parametrize("form", ["autofdo", "llvm", "llvm-ranges", "bolt", "folded"])
def test_profiles_of_two_hosts_merge_into_that_of_both(program, data, form):
    windows = program.windows()
    halves = [
        profile(record(program, data, part, shift=shift), "--format", "json").stdout
        for part, shift in ((windows[:70], 0), (windows[70:], FAR))
    ]
    saved = "\ufeff" + "\n".join(halves).replace("\n", "\r\n")
    merged = profile("-", "--format", form, stdin=saved.encode()).stdout
    assert merged == profile(record(program, data, windows), "--format", form).stdout


@pytest.mark.parametrize("word", ['"x"', "-1", str(1 << 32)])
def test_a_damaged_stack_of_a_saved_profile_is_left_out_with_a_warning(program, data, word):
    saved = profile(record(program, data, program.windows()[:9]), "--format", "json").stdout
    damaged = saved + f'["stack",1,[{word},4,8],1,"never"]\n'
    run = ctl("--file", "-", "profile", "--format", "folded", stdin=damaged.encode())
    assert run.stdout == profile(data, "--format", "folded").stdout
    assert "1 lines are damaged" in run.stderr


def test_several_binaries_are_listed_chosen_and_written_apart(program, data, tmp_path):
    other = tmp_path / "we\x1bird\n"
    other.write_bytes(program.bytes.replace(bytes.fromhex(program.build_id), b"\xee" * 20))
    recording = started(program)
    recording.map(program, str(other), FAR, "ee" * 20)
    recording.run(program, program.windows()[:9])
    recording.run(program, program.windows()[:4], FAR)
    recording.save(data)

    listed = json.loads(profile(data, "--list").stdout)["binaries"]
    assert [(row["build_id"], row["instructions"]) for row in listed] == [
        (program.build_id, 1350),
        ("ee" * 20, 600),
    ]
    assert "--list" in ctl("--file", data, "profile", status=1).stderr
    assert "no window has caught" in ctl("--file", data, "profile", "absent", status=1).stderr
    assert (
        "\x1b"
        not in profile(data, "EEEEEEEE").stdout + ctl("--file", data, "snapshot", "--text").stdout
    )
    profile(data, "--all", tmp_path / "all")
    assert (tmp_path / f"all/hot-{program.build_id[:12]}.autofdo").read_text() == profile(
        data, "hot"
    ).stdout

    (tmp_path / "kept").write_text("old")
    profile(data, "absent", "-o", tmp_path / "kept", status=1)
    assert [path.read_text() for path in tmp_path.glob("kept*")] == ["old"]
