"""What a release offered is still there, and what it stored still opens."""

import json
import re
import subprocess

import pytest
from promise import frozen, names

from support.cli import ctl, serve, snapshot
from support.paths import BUILD, SOURCE

RELEASE = SOURCE / "tests/release/a307db7"
PROMISED = frozen((RELEASE / "names.tsv").read_text())
RECORDING = RELEASE / "recording.txt.gz"


def missing(read):
    today = names(read)
    return [
        f"{place} {name}"
        for place, promised in PROMISED.items()
        for name in promised
        if name not in today.get(place, ())
    ]


def test_every_name_is_still_in_the_reference():
    """test_reference.py holds the reference to the tables that the programs run on."""
    assert missing(lambda path: (SOURCE / path).read_text()) == []


@pytest.mark.parametrize(
    ("old", "new", "noticed"),
    [
        ('"max_stay_ns"', '"longest_ns"', "field Snapshot.hyp.cpus.total max_stay_ns:integer"),
        ('"boolean"', '"string"', "field Health failing:boolean"),
        ("hyp_stays_total", "stays_total", "metric hyptraced_hyp_stays_total"),
        ("#idle_after", "#idle", "setting [fence] idle_after"),
        ("method Stall(", "method Stalls(", "method Stall"),
        ("/health", "/alive", "route /health"),
        (".SS mark", ".SS note", "verb mark"),
        (r"\-\-problem", r"\-\-trouble", "flag hyptracectl check --problem"),
    ],
)
def test_a_break_would_be_noticed(old, new, noticed):
    assert noticed in missing(lambda path: (SOURCE / path).read_text().replace(old, new))


def test_the_routes_answer_and_the_methods_are_known():
    with serve(RECORDING) as server:
        for route in PROMISED["route"]:
            reply = server.exchange(f"GET {route} HTTP/1.0\r\n\r\n".encode())
            assert reply.split()[1] == b"200", route
        for method in PROMISED["method"]:
            assert "MethodNotFound" not in server.call(method).get("error", ""), method
        assert "MethodNotFound" in server.call("Tea")["error"]


def test_the_daemon_takes_its_flags():
    """The daemon's manual page is not made from a table."""
    usage = subprocess.check_output([BUILD / "hyptraced", "--help"], text=True)
    assert set(PROMISED["flag hyptraced"]) <= set(re.findall(r"--[\w-]+", usage))


def test_its_configuration_is_accepted_with_every_key_set():
    command = [BUILD / "hyptraced", "--check-config", "--config", RELEASE / "hyptraced.conf"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_its_recording_gives_the_same_figures():
    reply = snapshot(RECORDING)
    hyp, fence = reply["hyp"], reply["fence"]["total"]
    assert (hyp["total"]["stays"], hyp["total"]["hyp_ns"]) == (495, 36_642_992)
    assert hyp["kvm"]["total"]["guest_exits"] == 35
    assert (fence["signaled"], fence["frames"]) == (66, 23)


@pytest.mark.parametrize(
    "path", sorted(RELEASE.glob("profiles/*")), ids=lambda path: path.name[:12]
)
def test_its_profiles_open_whole(path):
    head, *rows = map(json.loads, path.read_text().splitlines())
    (listed,) = json.loads(ctl("--file", path, "profile", "--list").stdout)["binaries"]
    for key in ("build_id", "instructions", "joined_windows"):
        assert listed[key] == head[key]
    assert listed["binary"] == head["path"]

    def counts(form, pattern):
        text = ctl("--file", path, "profile", "--format", form).stdout
        return sorted(map(int, re.findall(pattern, text, re.M)))

    def stored(kind, column):
        return sorted(row[column] for row in rows if row[0] == kind)

    assert counts("autofdo", r"^\w+-\w+:(\d+)$") == stored("range", 3)
    assert counts("autofdo", r"^\w+->\w+:(\d+)$") == stored("branch", 3)
    folded = ctl("--file", path, "profile", "--format", "folded").stdout.splitlines()
    assert sorted(folded) == sorted(f"{row[4]} {row[3]}" for row in rows if row[0] == "stack")
