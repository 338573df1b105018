"""The compilers' own tools read our profiles of hot.c. It needs large packages, and no guest."""

import collections
import re

import etm_encoder
import pytest
from etm_encoder import COMPILE, SOURCE, output
from etm_recording import record

from support.cli import ctl

PROFGEN = ("llvm-profgen-19", "--format=text", "--output=code.prof")


@pytest.fixture(scope="module")
def program():
    return etm_encoder.program()


@pytest.fixture
def convert(program, tmp_path):
    """Writes our profile in a format, runs a tool on it, and returns the tool's code.prof."""
    data = record(program, tmp_path / "perf.data", program.windows(), shift=0xAAAA00000000)

    def run(form, *command):
        ctl("--file", data, "profile", "--format", form, "-o", tmp_path / "ours")
        output(*command, cwd=tmp_path)
        return (tmp_path / "code.prof").read_text()

    return run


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


@pytest.mark.parametrize(
    ("form", "command"),
    [
        (
            "autofdo",
            (
                "create_llvm_prof",
                "--profiler=text",
                "--profile=ours",
                "--format=text",
                "--out=code.prof",
            ),
        ),
        (
            "llvm-ranges",
            (*PROFGEN, "--unsymbolized-profile=ours", "--use-first-loadable-segment-as-base"),
        ),
    ],
)
def test_a_flat_profile_finds_the_hot_function_and_compiles(
    program, convert, tmp_path, form, command
):
    profile = convert(form, *command, f"--binary={program.path}")
    assert totals(profile).most_common(1)[0][0] == "mix"
    assert totals(profile)["never"] == 0
    assert_clang_takes_it(profile, tmp_path)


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
