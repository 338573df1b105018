"""The generated reference, the manual, the completion and the help."""

import json
import re
import shutil
import subprocess

import pytest

from support.cli import ctl, serve
from support.paths import BUILD, EXAMPLES, SOURCE, shared
from support.schema import validate

IDL = (SOURCE / "conf/io.hyptraced.varlink").read_text()
VERBS = re.findall(r"^\.SS (\w+)", (SOURCE / "man/hyptracectl.1").read_text(), re.M)


def test_the_committed_reference_is_what_the_tables_give(tmp_path):
    for folder in ("conf/completion", "man"):
        (tmp_path / folder).mkdir(parents=True)
    subprocess.run([BUILD / "generate-reference", tmp_path], check=True)
    made = [path.relative_to(tmp_path) for path in tmp_path.rglob("*") if path.is_file()]
    assert len(made) == 8
    stale = [name for name in made if (tmp_path / name).read_text() != (SOURCE / name).read_text()]
    assert not stale, "run `make reference`"


def test_every_name_is_unique_and_described():
    symbols = re.findall(r"^(?:type|method|error) (\w+)", IDL, re.M)
    assert len(symbols) == len(set(symbols))
    assert not re.search(r"^ *# *$", IDL, re.M)


@pytest.mark.parametrize(
    "capture",
    [
        *sorted(path.name for path in EXAMPLES.glob("*.gz")),
        "hyp/qemu-x86/five-vms.txt",
        "hyp/android/lkml-v9-excerpt.txt",
        "fence/qemu/scheduler.dat",
        "fence/i915/default-events.txt",
        "etm/juno-uname/perf.data",
    ],
)
def test_every_reply_holds_to_the_schema(capture):
    path = shared(capture) if "/" in capture else EXAMPLES / capture
    answered = set()
    with serve(path, "--symfs", path.parent / "symfs") as server:
        validate("Snapshot", server.call("Snapshot", detail=True)["parameters"])
        calls = [(method, {}) for method in re.findall(r"^method (\w+)", IDL, re.M)]
        calls += [("Stream", {"domain": domain}) for domain in ("hyp", "fence", "etm")]
        for method, parameters in calls:
            request = {"method": f"io.hyptraced.{method}", "parameters": parameters, "more": True}
            for reply in server.exchange(json.dumps(request).encode()).splitlines()[:2]:
                if "error" not in (reply := json.loads(reply)):
                    validate(method, reply["parameters"])
                    answered.add(method)
    assert answered >= {"Snapshot", "Status", "Stream", "Health", "Metrics"}


def test_the_schema_can_refuse():
    snapshot = json.loads(ctl("--file", EXAMPLES / "four-vms.txt.gz", "snapshot").stdout)
    snapshot["hyp"]["cpus"][0]["total"]["stays"] = "many"
    with pytest.raises(AssertionError, match="'many' is not of type"):
        validate("Snapshot", snapshot)


@pytest.mark.parametrize("page", sorted(SOURCE.glob("man/*.[1-8]")), ids=lambda path: path.name)
def test_a_manual_page_has_no_faults(page):
    run = subprocess.run(["groff", "-man", "-ww", "-Tutf8", "-z", page], capture_output=True)
    assert (run.returncode, run.stderr) == (0, b"")


@pytest.mark.parametrize("verb", ["", *VERBS])
def test_help_fits_a_terminal(verb):
    lines = ctl(*verb.split(), "--help").stdout.splitlines()
    assert lines[0].startswith(f"Usage: hyptracectl {verb}")
    assert max(map(len, lines)) <= 80


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("", "name a verb"),
        ("snapshop", 'no verb "snapshop"'),
        ("snapshot --lost", "no option --lost"),
        ("snapshot --last 5s", "1s, 10s or 60s"),
        ("snapshot trace.txt", "a capture is given with --file"),
        ("--file", "--file needs a value"),
        ("--file a --socket b status", "not both"),
        ("stream", "name one of --hyp"),
        ("stream --hyp --min 5", "a duration with its unit"),
    ],
)
def test_a_wrong_call_names_its_cause(arguments, message):
    assert message in ctl(*arguments.split(), status=2).stderr


@pytest.mark.parametrize(
    "typed, offered",
    [
        ("st", ["status", "stream"]),
        ("snapshot --l", ["--last"]),
        ("--file x stream --h", ["--help", "--history", "--hyp"]),
        ("--file st", []),
    ],
)
def test_completion(typed, offered):
    script = f"""
        . {SOURCE}/conf/completion/hyptracectl
        COMP_WORDS=(hyptracectl {typed}); COMP_CWORD={len(typed.split())}
        _hyptracectl; echo "${{COMPREPLY[@]}}" """
    assert subprocess.check_output(["bash", "-c", script], text=True).split() == offered


def test_the_check_of_includes_can_fail(tmp_path):
    for folder in ("common", "daemon", "client", "bpf"):
        shutil.copytree(SOURCE / folder, tmp_path / folder)
    subprocess.run([SOURCE / "scripts/check-includes", tmp_path], check=True)
    (tmp_path / "daemon/hyp/bad.c").write_text('#include "fence/model.h"\n')
    run = subprocess.run([SOURCE / "scripts/check-includes", tmp_path], capture_output=True)
    assert run.returncode == 1 and b"daemon/hyp/bad.c" in run.stderr
