"""Export to Perfetto, and import from it."""

import itertools
import json
import os
import re
import signal
import subprocess
import zlib
from pathlib import Path

import pytest
from pftrace import Trace, field

from support.cli import ctl, find, serve, snapshot
from support.paths import BUILD, shared


def export(capture, folder, *options):
    ctl("--file", capture, "export", "-o", folder / "out.pftrace", *options)
    return Trace(folder / "out.pftrace")


def storm(stays):
    return "".join(
        f"[00{n % 2}]\t1.{n * 10:06}: hyp_enter reason=hvc vcpu=0\n"
        f"[00{n % 2}]\t1.{n * 10 + 3:06}: hyp_exit reason=eret_host vcpu=0\n"
        for n in range(stays)
    )


def test_a_capture_longer_than_memory_is_exported_whole(tmp_path):
    (tmp_path / "in").write_text(storm(40000))
    stays = export(tmp_path / "in", tmp_path).on("Stays")
    assert len(stays) == 40000
    assert {
        (item.track, item.name, item.end - item.start, item.arguments["reason"]) for item in stays
    } == {(f"Stays on CPU {cpu}", "hvc", 3000, "hvc") for cpu in (0, 1)}


def test_memory_is_drawn_piece_by_piece_and_says_what_was_overwritten(tmp_path):
    (tmp_path / "in").write_text(storm(40000))
    with serve(tmp_path / "in") as server:
        replies = server.exchange(b'{"method":"io.hyptraced.Export","more":true}\n')
        ctl("--socket", server.path, "export", "-o", tmp_path / "out.pftrace")
    drawn = [json.loads(line)["parameters"]["spans"] for line in replies.splitlines()]
    assert max(after - before for before, after in itertools.pairwise([0, *drawn])) <= 1024
    trace = Trace(tmp_path / "out.pftrace")
    starts = sorted(item.start for item in trace.on("Stays"))
    assert len(starts) > 32000
    assert starts == [10**9 + n * 10000 for n in range(40000 - len(starts), 40000)]
    assert "overwritten" in trace.on("Notes")[0].name


def test_guest_time_is_that_of_the_snapshot(tmp_path):
    capture = shared("hyp/qemu/four-vms.txt")
    trace, total = export(capture, tmp_path), snapshot(capture)["hyp"]["total"]
    assert sum(item.end - item.start for item in trace.on("Guest CPU")) == total["guest_ns"]
    assert sum(item.end - item.start for item in trace.on("Stays")) == total["hyp_ns"]


def test_frames_have_arrows_from_draw_to_commit_to_vblank(tmp_path):
    trace = export(shared("fence/qemu/late-frames.dat"), tmp_path)
    assert len(trace.on("Frames")) == len(trace.arrows("commit", "vblank")) == 120
    assert len([item for item in trace.on("Frames") if item.name == "late"]) == 13
    assert len(trace.arrows("draw", "commit")) >= 119
    assert (
        len([pair for pair in trace.arrows("signal", "unblocked") if "game" in pair[0].track]) >= 12
    )


def test_jobs_and_etm_windows_have_tracks(tmp_path):
    assert len(export(shared("fence/qemu/scheduler.dat"), tmp_path).on("Jobs")) == 501
    assert (
        len(export(shared("fence/amdgpu-steamvr/repaired-v7.dat"), tmp_path).on("GPU ring gfx"))
        >= 638
    )
    assert export(shared("etm/juno-cc1/windows.data"), tmp_path).on("ETM CPU")


def test_one_frame_is_exported_with_its_neighbours(tmp_path):
    capture = shared("fence/qemu/late-frames.dat")
    number = snapshot(capture, "--detail")["fence"]["late_frames"][5]["vblank_seq"]
    frames = export(capture, tmp_path, "--frame", number).on("Frames")
    assert [item.arguments["vblank_seq"] for item in frames if item.name == "late"] == [number]
    assert len(frames) < 10


def test_a_failed_export_leaves_the_old_file(tmp_path):
    (tmp_path / "out").write_text("old")
    ctl("--file", "-", "export", "-o", tmp_path / "out", stdin=b"no capture\n", status=1)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_an_interrupted_export_leaves_nothing(tmp_path):
    command = [BUILD / "hyptracectl", "--file", "-", "export", "-o", tmp_path / "out"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        # More than a pipe holds, so the export is under way when this returns.
        process.stdin.write(storm(5000).encode())
        process.stdin.flush()
        assert list(tmp_path.iterdir())
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert not list(tmp_path.iterdir())


def protoc(action, data):
    schema = Path(os.environ["PERFETTO_PROTO"])
    command = ["protoc", f"-I{schema.parent}", f"--{action}=perfetto.protos.Trace", schema.name]
    return subprocess.check_output(command, input=data)


def encode(text):
    """Perfetto's text form, by the numbers of its schema, for the messages used here."""
    numbers = {"packet": 1, "ftrace_events": 1, "cpu": 1, "event": 2, "timestamp": 1,
               "hyp_enter": 476,
               "hyp_exit": 477, "host_hcall": 478, "host_smc": 479, "host_mem_abort": 480, "id": 1,
               "forwarded": 2, "invalid": 2, "esr": 1, "addr": 2}  # fmt: skip
    stack = [[None, b""]]
    for name, value, end in re.findall(r"(\w+)(?:: (\d+)| \{)|(\})", text):
        if value:
            stack[-1][1] += field(numbers[name], int(value))
        elif end:
            done = stack.pop()
            stack[-1][1] += field(*done)
        else:
            stack.append([numbers[name], b""])
    return stack[0][1]


def test_androids_events_give_their_known_figures():
    data = encode(shared("hyp/android/pkvm_hypervisor_events.textproto").read_text())
    for form in (data, field(1, field(50, zlib.compress(data)))):
        hyp = json.loads(ctl("--file", "-", "snapshot", stdin=form).stdout)["hyp"]
        figures = [
            [cpu["total"][key] for key in ("stays", "hyp_ns", "max_stay_ns", "unpaired")]
            for cpu in hyp["cpus"]
        ]
        assert figures == [[2, 1221, 936, 0], [2, 14893, 11190, 0]]
        assert sorted(item["total"]["hyp_ns"] for item in hyp["reasons"]) == [285, 936, 3703, 11190]


def bundle(cpu, events, lost=0):
    body = b"".join(
        field(2, field(1, time) + field(2, 9) + field(*event)) for time, *event in events
    )
    return field(1, field(1, field(1, cpu) + body + field(3, lost)))


def gpu_trace(lost=0):
    """Ten jobs: 1 ms queued and 2 ms running. The CPU that ends them comes first in the file."""

    def job(n):
        return field(1, "gfx") + field(4, "card") + field(5, 7) + field(6, n)

    generic = field(1, "dma_fence_destroy") + b"".join(
        field(2, field(1, name) + field(kind, value))
        for name, kind, value in (
            ("driver", 3, "d"),
            ("timeline", 3, "t"),
            ("context", 5, 1),
            ("seqno", 5, 1),
        )
    )
    times = [(n, 10**9 + n * 10**7) for n in range(1, 11)]
    return (
        bundle(1, [(at + 3 * 10**6, 592, field(1, 7) + field(2, n)) for n, at in times], lost)
        + bundle(
            0,
            [
                (at + late, kind, job(n))
                for n, at in times
                for late, kind in ((0, 593), (10**6, 594))
            ],
        )
        + bundle(
            2,
            [
                (10**9, 327, generic),
                *((at, 409, field(1, 1) + field(3, n) + field(4, at)) for n, at in times),
            ],
        )
        + field(1, field(2, field(2, field(1, 9) + field(2, "render") + field(3, 8))))
    )


def test_scheduler_and_vblank_events_are_imported():
    fence = json.loads(ctl("--file", "-", "snapshot", "--detail", stdin=gpu_trace()).stdout)[
        "fence"
    ]
    ring = find(fence["rings"], ring="gfx", device="card")["total"]
    assert (ring["done"], ring["queue_to_run"]["max_ns"], ring["run_to_done"]["max_ns"]) == (
        10,
        10**6,
        2 * 10**6,
    )
    assert find(fence["crtcs"], crtc=1)["total"]["vblanks"] == 10
    assert (fence["total"]["events"], fence["total"]["gaps"]) == (41, 0)
    assert find(fence["processes"], process="render")["pid"] == 8
    assert json.loads(ctl("--file", "-", "snapshot", stdin=gpu_trace(1)).stdout)["fence"]["total"][
        "gaps"
    ]


def test_a_cut_trace_says_so():
    assert "cut short" in ctl("--file", "-", "snapshot", stdin=gpu_trace()[:-30]).stderr


if "PERFETTO_PROTO" in os.environ:

    @pytest.mark.parametrize("name", ["hyp/qemu/four-vms.txt", "fence/qemu/late-frames.dat"])
    def test_perfettos_schema_knows_every_field_that_we_write(name, tmp_path):
        export(shared(name), tmp_path)
        text = protoc("decode", (tmp_path / "out.pftrace").read_bytes()).decode()
        assert "TYPE_SLICE_BEGIN" in text
        assert ("terminating_flow_ids" in text) == ("fence" in name)
        assert not re.search(r"^\s*\d+[: ]", text, re.MULTILINE)

    def test_perfettos_schema_agrees_with_the_numbers_that_we_read():
        text = shared("hyp/android/pkvm_hypervisor_events.textproto").read_text()
        assert protoc("encode", text.encode()) == encode(text)
        decoded = protoc("decode", gpu_trace()).decode()
        for word in (
            "drm_sched_job_queue",
            "drm_sched_job_done",
            "drm_vblank_event",
            "generic",
            "threads",
        ):
            assert f"{word} {{" in decoded
