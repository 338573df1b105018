"""diff on planted changes, in seeded random workloads."""

import json
import random

import pytest

from support.cli import ctl, find


def capture(path, seed, seconds=2, rates=None, lengths=None):
    """Stays of three reasons, each on its CPU: Poisson arrivals and log-normal lengths."""
    chance, lines = random.Random(seed), []
    for cpu, reason in enumerate(("hvc", "smc", "host_abort")):
        time = 1
        while (time := time + chance.expovariate((rates or {}).get(reason, 300))) < 1 + seconds:
            lines.append((time, f"[00{cpu}]\t{time:.9f}: hyp_enter reason={reason} vcpu=0\n"))
            time += chance.lognormvariate(0, 0.8) * (lengths or {}).get(reason, 20e-6)
            lines.append((time, f"[00{cpu}]\t{time:.9f}: hyp_exit reason=eret_host vcpu=0\n"))
    path.write_text("".join(line for _, line in sorted(lines)))
    return path


def verdicts(*arguments, status):
    reply = json.loads(ctl("diff", *arguments, status=status).stdout)
    assert reply["regression"] == bool(status)
    return [
        (row["name"], row["verdict"])
        for row in reply["changes"]
        if row["verdict"] != "within noise"
    ]


@pytest.mark.parametrize("seed", range(10))
def test_two_runs_of_one_workload_differ_by_noise(seed, tmp_path):
    runs = capture(tmp_path / "a", seed, 0.3), capture(tmp_path / "b", seed + 100, 0.3 + seed / 10)
    assert verdicts(*runs, "--threshold", "0", status=0) == []


def test_planted_changes_are_named_and_ranked(tmp_path):
    good = capture(tmp_path / "a", 1)
    bad = capture(tmp_path / "b", 2, rates={"smc": 900}, lengths={"hvc": 32e-6})
    assert verdicts(good, bad, status=1) == [("smc", "more often"), ("hvc", "slower")]
    assert verdicts(bad, good, status=0) == [("hvc", "faster"), ("smc", "less often")]
    assert verdicts(good, bad, "--threshold", "300%", status=0) == []
    smc = find(json.loads(ctl("diff", good, bad, status=1).stdout)["changes"], name="smc")
    assert smc["more_often_ns"] == pytest.approx(600 * 20e3 * 1.377, rel=0.2)
    assert ctl("diff", "--text", good, bad, status=1).stdout.startswith(
        "Regression: stay smc (more often)"
    )


def test_per_run_compares_counts(tmp_path):
    runs = capture(tmp_path / "a", 1, 1), capture(tmp_path / "b", 2, 2)
    assert verdicts(*runs, status=0) == []
    assert {verdict for _, verdict in verdicts(*runs, "--per", "run", status=1)} == {"more often"}


def test_a_saved_snapshot_stands_for_its_capture(tmp_path):
    good, bad = capture(tmp_path / "a", 1), capture(tmp_path / "b", 2, lengths={"hvc": 40e-6})
    saved = "\ufeff\n" + ctl("--file", good, "snapshot").stdout.replace("\n", "\r\n")
    (tmp_path / "a.json").write_text(saved)
    assert verdicts(tmp_path / "a.json", bad, status=1) == [("hvc", "slower")]


def test_a_file_holds_one_snapshot(tmp_path):
    good = capture(tmp_path / "a", 1, 0.1)
    saved = ctl("--file", good, "snapshot").stdout
    (tmp_path / "reply").write_text(f'{{"parameters": {saved}}}\0')
    assert verdicts(tmp_path / "reply", good, status=0) == []
    (tmp_path / "two").write_text("\n" + saved * 2)
    line = saved.count("\n") + 2
    assert f"line {line}: " in ctl("diff", tmp_path / "two", good, status=125).stderr


def test_what_cannot_be_compared_is_neither_good_nor_bad(tmp_path):
    good = capture(tmp_path / "a", 1)
    fence = " t-1 [000] 1.0: dma_fence_signaled: driver=d timeline=t context=1 seqno=1\n"
    for text, complaint in (("{}", "no snapshot"), ('{"hyp":', "line 1"), (fence, "both measured")):
        (tmp_path / "b").write_text(text)
        assert complaint in ctl("diff", good, tmp_path / "b", status=125).stderr
    assert "No such file" in ctl("diff", good, tmp_path / "none", status=125).stderr
    ctl("diff", good, status=128)
