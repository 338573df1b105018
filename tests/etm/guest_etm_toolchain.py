"""The compilers' own tools read our profiles of hot.c. It needs large packages, and no guest."""

import collections
import gzip
import os
import re
import struct

import etm_encoder
import pytest
from branch_recording import BranchRecording, sample, sums
from etm_encoder import COMPILE, LINKS, SOURCE, output
from etm_recording import autofdo, record, text

from support.cli import ctl, snapshot
from support.machine import PKVM
from support.paths import BUILD, shared

PROFGEN = ("llvm-profgen-19", "--format=text", "--output=code.prof")
OBJCOPY = {"lld": "llvm-objcopy", "bfd": "aarch64-linux-gnu-objcopy"}
TOOLS = f"{BUILD}:/usr/lib/llvm-19/bin:/usr/share/perl5/Devel/NYTProf:{os.environ['PATH']}"


@pytest.fixture
def convert(program, tmp_path):
    """Writes our profile in a format, runs a tool on it, and returns the tool's code.prof."""
    data = record(program, tmp_path / "perf.data", program.windows(), shift=program.shift)

    def run(form, *command):
        ctl("--file", data, "profile", "--format", form, "-o", tmp_path / "ours")
        output(*command, cwd=tmp_path)
        return (tmp_path / "code.prof").read_text()

    return run


def run_next(data, symfs, form):
    """Runs the very command that `profile` prints, in the folder of `data`."""
    options = ("--symfs", symfs, "--text", "--format", form, "-o", data.with_name("our file"))
    run = ctl("--file", data, "profile", *options)
    assert run.stderr == ""
    command = re.search(r"^Next: (.*)", run.stdout, re.M)[1]
    return output("sh", "-c", command, cwd=data.parent, env={**os.environ, "PATH": TOOLS})


def as_text(folder):
    return output("llvm-profdata-19", "merge", "--sample", "--text", folder / "code.prof")


def totals(profile):
    return collections.Counter(
        {name: int(n) for name, n in re.findall(r"^(\S.*):(\d+):\d+$", profile, re.M)}
    )


def assert_clang_takes_it(profile, folder):
    ir = output(
        *COMPILE,
        f"-fprofile-sample-use={folder}/code.prof",
        "-Werror",
        "-S",
        "-emit-llvm",
        SOURCE,
        "-o-",
    )
    entries = dict(re.findall(r'^!(\d+) = !{!"function_entry_count", i64 (-?\d+)', ir, re.M))
    counts = {
        name: int(entries[n])
        for name, n in re.findall(r"^define.* @(\w+)\(.*!prof !(\d+)", ir, re.M)
    }
    assert counts["mix"] > 1 and counts["never"] <= 0, profile
    assert "branch_weights" in ir


@pytest.mark.parametrize("form", ["autofdo", "llvm-ranges", "llvm"])
@pytest.mark.parametrize("kind", [None, *LINKS])
def test_the_next_command_finds_the_hot_function_and_clang_takes_it(kind, form, tmp_path):
    program = etm_encoder.linked(kind)
    data = record(program, tmp_path / "perf.data", program.windows(), shift=program.shift)
    run_next(data, program.path.parent, form)
    profile = as_text(tmp_path)
    assert "mix" in totals(profile).most_common(1)[0][0] or form == "llvm" and " mix:" in profile
    assert totals(profile)["never"] == 0
    assert_clang_takes_it(profile, tmp_path)


@pytest.mark.parametrize("kind", LINKS)
def test_the_next_command_of_each_other_format(kind, tmp_path):
    program = etm_encoder.linked(kind)
    data = record(program, tmp_path / "perf.data", program.windows(), shift=program.shift)
    symfs = program.path.parent
    assert re.search(r"cum%\n.* mix\n", run_next(data, symfs, "pprof"))
    assert program.build_id in run_next(data, symfs, "json")
    run_next(data, symfs, "folded")
    assert "<title>mix (" in (tmp_path / "flames.svg").read_text()
    if kind != "kernel":
        run_next(data, symfs, "bolt")
        rows = map(str.split, (tmp_path / "code.fdata").read_text().splitlines())
        assert max(rows, key=lambda row: int(row[-1]))[1].startswith("mix")
    # Only there are the offsets also those of the AutoFDO that Debian has.
    if kind.startswith("bfd"):
        run_next(data, symfs, "autofdo-offsets")
        assert totals(as_text(tmp_path)).most_common(1)[0][0] == "mix"


@pytest.mark.parametrize("form", ["autofdo", "llvm-ranges", "llvm"])
@pytest.mark.parametrize("kind", [kind for kind in LINKS if kind != "kernel"])
def test_branch_stacks_of_a_stripped_binary_with_a_debug_file(kind, form, tmp_path):
    program, objcopy = etm_encoder.linked(kind), OBJCOPY[kind.split("-")[0]]
    output(objcopy, "--only-keep-debug", program.path, tmp_path / f"{program.path.name}.debug")
    output(objcopy, "--strip-all", program.path, tmp_path / program.path.name)
    run_next(
        sample(program, tmp_path / "perf.data", program.windows(), program.shift), tmp_path, form
    )
    assert_clang_takes_it(as_text(tmp_path), tmp_path)


@pytest.mark.matrix
@pytest.mark.parametrize("form", ["llvm", "llvm-ranges"])
def test_a_saved_profile_of_a_real_kernel_is_placed_by_its_vmlinux(form, data):
    """Its stack begins in the entry code, as all do, and KASLR has moved it."""
    build, shift = PKVM.kernel_folder() / "build", 0x1234 << 21
    symbols = re.findall(r"(\w+) . (\w+)", (build / "System.map").read_text())
    start = {name: int(at, 16) + shift for at, name in symbols}
    code = output("llvm-objdump", "--disassemble-symbols=__arch_clear_user", build / "vmlinux")
    branches = [
        (int(source, 16) + shift, int(target, 16) + shift)
        for source, target in re.findall(r"^(\w+):.*\tb\.\w+\t0x(\w+)", code, re.M)
    ]
    loop = next(branch for branch in branches if branch[1] < branch[0])
    build_id = re.search(r"Build ID: (\w+)", output("llvm-readelf", "-n", build / "vmlinux"))[1]

    recording = BranchRecording()
    place = (start["_text"], start["_etext"] - start["_text"], start["_text"])
    body = struct.pack("<iiQQQI20sII", -1, -1, *place, 20, bytes.fromhex(build_id), 5, 2)
    recording.add(10, body + text("[kernel.kallsyms]_text"), 0x4001)
    recording.branches([loop] * 32, [loop[1], start["el0t_64_sync"] + 8], misc=1)
    saved = data.with_name("saved.json")
    ctl("--file", recording.save(data), "profile", "--format", "json", "-o", saved)
    run_next(saved, build, form)
    assert list(+totals(as_text(data.parent))) == ["__arch_clear_user"]


def test_pprof_reads_our_instructions_and_stacks(program, tmp_path):
    data = record(program, tmp_path / "perf.data", program.windows())
    ctl("--file", data, "profile", "--format", "pprof", "-o", tmp_path / "ours")

    def flat(index):
        top = output(
            "go",
            "tool",
            "pprof",
            "-top",
            "-nodefraction=0",
            f"-sample_index={index}",
            tmp_path / "ours",
        )
        return {
            name: (int(n), int(total))
            for n, total, name in re.findall(r"^ *(\d+) .*% +(\d+) +\S+% +(\w+)$", top, re.M)
        }

    functions = snapshot(data)["etm"]["functions"]
    assert {name: n for name, (n, _) in flat("instructions").items()} == {
        row["function"]: row["instructions"] for row in functions
    }
    stacks = [program.stacks[window.stop] for window in program.windows()]
    assert flat("stacks")["_start"][1] == len(stacks)
    assert flat("stacks")["mix"][0] == sum(len(stack) == 3 for stack in stacks)


def perf_sums(perf, path, start, end, *options):
    """Of `perf script`'s branch stacks, within a mapping and as offsets into it."""
    lines = output(*perf, "script", "-f", "-i", path, "-F", "brstack", *options).splitlines()
    stacks = [
        [
            (int(a, 16) - start, int(b, 16) - start)
            for a, b in re.findall(r"0x(\w+)/0x(\w+)/", line)
        ][::-1]
        for line in lines
    ]
    ranges, branches = (
        {key: n for key, n in table.items() if all(0 <= at < end - start for at in key)}
        for table in sums(stacks)
    )
    return {key: n for key, n in ranges.items() if key[0] <= key[1]}, branches


@pytest.mark.parametrize(
    ("name", "binary", "start", "end"),
    [
        ("perf_lbr.data", "lbr_test_loop", 0x5597DFEFD000, 0x5597DFEFE000),
        ("test.lbr.gz", "test.binary", 0x400000, 0x40A000),
    ],
)
def test_each_range_and_branch_is_perf_scripts(perf, tmp_path, name, binary, start, end):
    data = shared(f"branches/{name}").read_bytes()
    (tmp_path / "data").write_bytes(gzip.decompress(data) if name.endswith(".gz") else data)
    ours = ctl("--file", tmp_path / "data", "profile", binary, "--format", "autofdo-offsets")
    assert autofdo(ours.stdout) == perf_sums(perf, tmp_path / "data", start, end)


def test_what_perf_inject_makes_of_trace_is_read_as_perf_reads_it(perf, tmp_path):
    symfs, data = shared("etm/model-ete/symfs"), tmp_path / "injected"
    cache = ("--buildid-dir", tmp_path / "cache")
    output(*perf, *cache, "buildid-cache", "-a", symfs / "ack_test")
    output(
        *perf,
        *cache,
        "inject",
        "-f",
        "-i",
        symfs.with_name("perf.data"),
        "--itrace=i100il16",
        "--strip",
        "-o",
        data,
    )
    ranges, branches = autofdo(ctl("--file", data, "--symfs", symfs, "profile").stdout)
    assert len(ranges) > 100
    assert (ranges, branches) == perf_sums(perf, data, 0x10000, 1 << 32)


def test_the_context_sensitive_profile_tells_the_two_callers_apart(program, convert, tmp_path):
    options = (
        "--perfscript=ours",
        "--csspgo-preinliner=0",
        "--gen-cs-nested-profile=0",
        "--csprof-merge-cold-context=0",
    )
    profile = convert("llvm", *PROFGEN, *options, f"--binary={program.path}")
    lines = {}
    for caller in ("often", "seldom"):
        body = re.search(
            rf"^\[_start:\S+ @ {caller}:\S+ @ mix\]:\d+:\d+\n((?: .*\n)+)", profile, re.M
        )[1]
        lines[caller] = {
            line: int(n) for line, n in re.findall(r"^ (\d+)[.\d]*: (\d+)", body, re.M)
        }

    # Lines 5 and 7 of mix() are the two arms of its `if`.
    assert lines["often"]["5"] > lines["seldom"]["7"] > 0
    assert lines["often"].get("7", 0) == lines["seldom"].get("5", 0) == 0
    assert_clang_takes_it(profile, tmp_path)


def test_bolt_finds_the_hot_function_with_the_runs_own_counts(program, convert, tmp_path):
    fdata = convert(
        "bolt",
        "/usr/lib/llvm-19/bin/perf2bolt",
        program.path,
        "--pa",
        "-p",
        "ours",
        "-o",
        "code.prof",
    )
    counts, calls = collections.Counter(), 0
    for _, source, _, _, target, offset, _, count in map(str.split, fdata.splitlines()):
        counts[source.split("/")[0]] += int(count)
        calls += int(count) if target.startswith("mix") and offset == "0" else 0
    assert counts.most_common(1)[0][0] == "mix"

    entry = int(re.search(r"(\w+) t mix", output("llvm-nm", program.path))[1], 16) - program.base
    assert calls == sum(
        n for (_, to), n in program.branches(program.windows()).items() if to == entry
    )
    log = output(
        "llvm-bolt-19",
        program.path,
        "-data=code.prof",
        "-reorder-blocks=ext-tsp",
        "-o",
        "out",
        cwd=tmp_path,
    )
    assert "4 out of 5 functions" in log and "invalid" not in log
