"""Captures that kernels recorded, against the figures that were worked out beside them."""

import json

import pytest

from support.cli import ctl, find, snapshot, spans
from support.paths import shared


def fence(name):
    return snapshot(shared(f"fence/{name}"))["fence"]


@pytest.mark.parametrize("name", ["late-frames.txt", "late-frames.dat"])
def test_the_late_frames_are_those_of_the_workloads_own_record(name):
    lines = shared("fence/qemu/late-frames.workload").read_text().splitlines()
    frames = [dict(word.split("=") for word in line.split()) for line in lines]
    late = {one["vblank_seq"]: one for one in fence(f"qemu/{name}")["late_frames"]}
    assert {seq: one["missed_vblanks"] for seq, one in late.items()} == {
        int(frame["vblank"]): int(frame["missed"]) for frame in frames if frame["missed"] != "0"
    }
    assert [one["cause"]["process"] for one in late.values()] == ["overlay"] + ["game"] * 12
    assert all(one["inferred"] for one in late.values())


def test_the_schedulers_own_tests_are_all_accounted_for():
    section = fence("qemu/scheduler.dat")
    assert [ring["total"]["done"] for ring in section["rings"]].count(100) == 5
    assert (section["total"]["dependencies"], section["total"]["unpaired"]) == (297, 0)
    stream = spans(shared("fence/qemu/scheduler.dat"), "--fences")
    jobs = [span for span in stream if span["kind"] == "job"]
    assert len(jobs) == 501
    assert all(sum(job["values"].values()) == job["duration_ns"] for job in jobs)


@pytest.mark.parametrize(
    ("folder", "name"), [("steamvr", "repaired-v7.dat"), ("busy", "trace.dat.gz")]
)
def test_amdgpu(folder, name):
    expected = json.loads(shared(f"fence/amdgpu-{folder}/expected.json").read_text())
    section = fence(f"amdgpu-{folder}/{name}")
    ring = find(section["rings"], ring="gfx")["total"]
    for key in ("queued", "run", "done"):
        assert ring[key] == expected["whole_file"]["gfx"][key]
    median = expected["full_coverage"]["gfx"]["executing_ns"]["median"]
    assert ring["executing"]["p50_ns"] == pytest.approx(median, rel=0.02)
    assert (ring["dependency_ns"], ring["failed"]) == (None, None)
    assert (section["total"]["stuck"], section["total"]["late_frames"]) == (0, None)
    assert not section["total"]["complete"]


@pytest.mark.parametrize(
    ("name", "requests"), [("default-events.txt", 198), ("preemption.txt", 545)]
)
def test_i915_requests(name, requests):
    expected = json.loads(shared("fence/i915/expected.json").read_text())[name]
    section = fence(f"i915/{name}")
    queued = {ring["ring"][-1]: ring["total"]["queued"] for ring in section["rings"]}
    assert queued == expected["added_by_ring"]
    assert sum(queued.values()) == requests
    assert not section["stuck"]
    assert section["total"]["stuck"] is None


def test_i915_waits_count_and_retiring_is_no_completion():
    section = fence("i915/default-events.txt")
    total = section["total"]
    assert (total["cpu_waits"], total["cpu_wait_ns"], total["max_cpu_wait_ns"]) == (
        45,
        13706000,
        871000,
    )
    for ring in section["rings"]:
        assert (ring["total"]["done"], ring["total"]["run_to_done"]["max_ns"]) == (None, None)


def test_a_preempted_i915_request_runs_once():
    rings = fence("i915/preemption.txt")["rings"]
    assert sum(ring["total"]["run"] for ring in rings) == 552 - 10
    assert sum(ring["total"]["done"] for ring in rings) == 278 - 8


def test_a_driver_with_no_scheduler_has_a_timeline():
    section = fence("virtio-gpu.txt")
    assert find(section["timelines"], timeline="controlq")["max_pending_ns"] == 725000
    assert find(section["processes"], pid=3214)["wait_ns"] == 739000


def test_the_proposed_commits_are_seen_but_cannot_be_judged():
    section = fence("proposed-events.txt")
    assert [crtc["total"]["commits"] for crtc in section["crtcs"]] == [1, 1]
    run = ctl("--file", shared("fence/proposed-events.txt"), "why", status=1)
    assert "flips cannot be seen" in run.stderr


def test_status_says_what_a_capture_cannot_tell():
    status = json.loads(ctl("--file", shared("fence/virtio-gpu.txt"), "status").stdout)
    sources = find(status["collectors"], collector="fence")["sources"]
    assert find(sources, source="fences")["state"] == "flowing"
    flips = find(sources, source="flips")
    assert flips["state"] == "missing"
    assert "lateness" in flips["reason"]


def test_a_trace_dat_with_a_foreign_option_is_read():
    assert fence("amdgpu-steamvr/original.dat.gz") == fence("amdgpu-steamvr/repaired-v7.dat")


def test_a_cut_trace_dat_is_refused_or_read_without_a_false_hang(tmp_path):
    whole = shared("fence/qemu/scheduler.dat").read_bytes()
    for size in range(1, len(whole), len(whole) // 40):
        (tmp_path / "cut.dat").write_bytes(whole[:size])
        run = ctl("--file", tmp_path / "cut.dat", "snapshot", status=None)
        assert run.returncode in (0, 1)
        assert run.stderr or json.loads(run.stdout)["fence"]["total"]["signaled"] == 1503
        assert run.returncode or not json.loads(run.stdout)["fence"]["total"]["stuck"]
