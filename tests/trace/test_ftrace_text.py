"""ftrace and trace-cmd text, as people save it."""

import json
import subprocess

import pytest

from support.cli import ctl, snapshot
from support.paths import shared


def signal(seqno, cpu=0):
    return (
        f"  a game-7 [{cpu:03}] ..... 1.{seqno:06}: "
        f"dma_fence_signaled: driver=sw_sync timeline=my game context=1 seqno={seqno}\n"
    )


def replay(text):
    run = ctl("--file", "-", "snapshot", stdin=text.encode())
    return json.loads(run.stdout)["fence"], run.stderr


@pytest.mark.parametrize(
    ("start", "end", "newline"),
    [
        ('<script class="trace-data" type="application/text">\n', "  </script>\n", "\n"),
        ('<script>\nvar linuxPerfData = "\\\n', "</script>\n", "\\n\\\n"),
    ],
)
def test_only_the_data_of_a_systrace_page_count(start, end, newline):
    data = f"# tracer: nop\n{signal(1)}{signal(2)}".replace("\n", newline)
    fence, warnings = replay(
        f"<!DOCTYPE html>\n<script>\n{signal(9)}</script>\n{start}{data}{end}</html>\n"
    )
    assert (fence["total"]["signaled"], warnings) == (2, "")
    assert fence["timelines"][0]["timeline"] == "my game"


@pytest.mark.parametrize("marker", ["CPU:1 [LOST 12 EVENTS]", "CPU:1 [12 EVENTS DROPPED]"])
def test_a_loss_marker_is_counted(marker):
    total = replay(f"{signal(1)}{marker}\n{signal(2, cpu=1)}")[0]["total"]
    assert (total["lost_events"], total["complete"]) == (12, False)


def test_a_wanted_event_in_unknown_words_is_a_loss():
    fence, warnings = replay(signal(1) + signal(2).replace("context", "ctx"))
    assert (fence["total"]["signaled"], fence["total"]["complete"]) == (1, False)
    assert "1 malformed line" in warnings


def test_a_recording_keeps_each_domains_losses_apart():
    gap = " <...>-0 [000] ..... 1.000001: hyptraced_gap: domain=fence lost=3\n"
    text = f"# recorded by hyptracectl\n{signal(1)}CPU:0 [LOST 50 EVENTS]\n{gap}{signal(2)}"
    assert replay(text)[0]["total"]["lost_events"] == 3


@pytest.mark.parametrize("name", ["hyp/qemu/four-vms-kvm.dat", "fence/qemu/scheduler.dat"])
def test_trace_cmds_report_gives_the_figures_of_its_file(name, tmp_path):
    (tmp_path / "report").write_bytes(
        subprocess.check_output(["trace-cmd", "report", "-t", shared(name)])
    )
    raw, text = snapshot(shared(name)), snapshot(tmp_path / "report")
    assert raw["hyp"]["vcpus"] or raw["fence"]["rings"]
    assert (text["hyp"]["vcpus"], text["fence"]["rings"]) == (
        raw["hyp"]["vcpus"],
        raw["fence"]["rings"],
    )
