"""Each generation of job events, in scenes written from the kernels' formats."""

import struct
import subprocess

import pytest

from support.cli import ctl, find, snapshot
from support.dat import FENCE, Cpu, trace_dat

# From amdgpu_trace.h of Linux 7.3, where only the first event has the unused pointer.
AMDGPU_FIELDS = (
    "__data_loc char[] timeline:4,u64 context:8,u64 seqno:8,{}"
    "__data_loc char[] ring:4,u32 num_ibs:4"
)
AMDGPU_PRINT = (
    '"timeline=%s, fence=%llu:%llu, ring_name=%s, num_ibs=%u", '
    "__get_str(timeline), REC->context, REC->seqno, __get_str(ring), REC->num_ibs"
)
AMDGPU_SYSTEMS = {
    "amdgpu": {
        1: ("amdgpu_cs_ioctl", (AMDGPU_FIELDS.format("struct dma_fence * fence:8,"), AMDGPU_PRINT)),
        2: ("amdgpu_sched_run_job", (AMDGPU_FIELDS.format(""), AMDGPU_PRINT)),
    },
    "dma_fence": {3: ("dma_fence_signaled", FENCE)},
}


def counts(ring):
    return tuple(ring["total"][key] for key in ("queued", "run", "done", "killed"))


def old_job(scene, number, context, queued, run, done, amdgpu=False, dev=""):
    text = (
        f"entity=00000000aa, id={number}, fence=00000000f00d, ring=gfx, job count:0, hw job count:0"
    )
    own = f"sched_job={number}, timeline=gfx, context={context}, seqno={number}"
    own += ", ring_name=gfx, num_ibs=1"
    scene.fence(queued, "app-5", "init", (context - 1, number), "gfx", "drm_sched")
    scene.fence(queued, "app-5", "init", (context, number), "gfx", "drm_sched")
    if amdgpu:
        scene.event(queued, "app-5", "amdgpu_cs_ioctl", own)
    scene.event(queued, "app-5", "drm_sched_job", text)
    scene.event(run, "gfx-6", "drm_run_job", text)
    if amdgpu:
        scene.event(run, "gfx-6", "amdgpu_sched_run_job", own + dev)
    scene.event(done, "<idle>-0", "drm_sched_process_job", "fence=00000000f00d signaled")
    scene.fence(done, "<idle>-0", "signaled", (context, number), "gfx", "drm_sched")


def test_the_old_scheduler_links_by_a_pointer_that_is_used_again(scene):
    old_job(scene, 1, 11, 0, 1, 3)
    old_job(scene, 2, 11, 10, 16, 18)
    scene.fence(9, "camera-8", "init", (3, 1))
    needs = "job ring=gfx, id=2, depends fence=00000000beef, context=3, seq=1"
    scene.event(10.5, "gfx-6", "drm_sched_job_wait_dep", needs)
    scene.fence(15, "camera-8", "signaled", (3, 1))
    (ring,) = scene.snapshot()["rings"]
    assert counts(ring) == (2, 2, 2, 0)
    assert [ring["total"][f"{key}_ns"] for key in ("dependency", "queue", "executing")] == [
        5e6,
        2e6,
        4e6,
    ]
    assert scene.why("11:2")["cause"]["process"] == "camera"


def test_amdgpus_events_beside_the_schedulers_count_once(scene):
    old_job(scene, 1, 11, 0, 1, 3, amdgpu=True)
    assert [counts(ring) for ring in scene.snapshot()["rings"]] == [(1, 1, 1, 0)]


def write_amdgpu_dat(path, context):
    """Three jobs, each 1 ms queued and 2 ms running."""
    cpu, ring = Cpu(), b"gfx_0.0.0"
    for seqno in (1, 2, 3):
        at_ns = seqno * 10**7
        queue = (1, 5, 12 << 16 | 48, context, seqno, 0, 12 << 16 | 60, 1, ring, ring)
        run = (2, 6, 12 << 16 | 40, context, seqno, 12 << 16 | 52, 1, ring, ring)
        signal = (3, 0, 12 << 16 | 24, 12 << 16 | 36, context % 2**32, seqno, b"drm_sched", ring)
        cpu.add(at_ns, struct.pack("<H2xiI4xQQQII12s12s", *queue))
        cpu.add(at_ns + 10**6, struct.pack("<H2xiI4xQQII12s12s", *run))
        cpu.add(at_ns + 3 * 10**6, struct.pack("<H2xiIIII12s12s", *signal))
    path.write_bytes(trace_dat([cpu.close()], systems=AMDGPU_SYSTEMS, tasks="5 app\n6 gfx\n"))


@pytest.mark.parametrize("form", ["raw", "text"])
def test_todays_amdgpu_events_name_the_job_by_its_fence(form, tmp_path):
    """The text is what trace-cmd makes of the kernel's print format."""
    path = tmp_path / "capture"
    write_amdgpu_dat(path, context=2**32 + 11)
    if form == "text":
        path.write_bytes(subprocess.check_output(["trace-cmd", "report", "-t", path]))
        assert "fence=4294967307:1, ring_name=gfx_0.0.0" in path.read_text()
    section = snapshot(path)["fence"]
    ring = find(section["rings"], ring="gfx_0.0.0")
    assert counts(ring) == (3, 3, 3, 0)
    assert [ring["total"][key]["max_ns"] for key in ("queue_to_run", "run_to_done")] == [1e6, 2e6]
    assert find(section["processes"], process="app")["jobs"] == 3


def test_todays_amdgpu_events_beside_the_schedulers_count_once(scene):
    text = "timeline=gfx, fence=11:1, ring_name=gfx, num_ibs=1"
    scene.event(0, "app-5", "amdgpu_cs_ioctl", text)
    scene.job("app-5", (11, 1), 0.5, 1, 3)
    scene.event(1, "kworker/u8:1-9", "amdgpu_sched_run_job", text)
    assert [(ring["device"], counts(ring)) for ring in scene.snapshot()["rings"]] == [
        ("gpu", (1, 1, 1, 0))
    ]


def test_a_busy_timeline_does_not_keep_idle_rows_from_new_names(scene):
    for second in range(100):
        scene.fence(second * 1000, "kwin-50", "signaled", (1, second + 1), "busy")
    for number in range(70):
        scene.fence(1 + number, "app-5", "signaled", (10 + number, 1), f"old{number}")
    scene.fence(99_000, "app-5", "signaled", (100, 1), "new")
    timelines = scene.snapshot("--detail")["timelines"]
    signals = [find(timelines, timeline=name)["signaled"] for name in ("busy", "new", "(other)")]
    assert signals == [100, 1, 71 - 63]


def test_the_proposed_device_keeps_two_gpus_apart(scene):
    for number in range(1, 6):
        context, dev = (11, "0000:03:00.0") if number % 2 else (21, "0000:0a:00.0")
        old_job(
            scene,
            number,
            context,
            number * 10,
            number * 10 + 1,
            number * 10 + 2,
            True,
            f", dev={dev}",
        )
    rings = scene.snapshot()["rings"]
    assert {ring["device"]: counts(ring) for ring in rings} == {
        "0000:03:00.0": (3, 3, 3, 0),
        "0000:0a:00.0": (2, 2, 2, 0),
    }


def test_a_dependency_on_a_scheduled_fence_is_met_at_the_run(scene):
    scene.fence(0, "a-1", "init", (10, 1), "gfx", "drm_sched")
    scene.job("a-1", (11, 1), 0, 4, 9)
    scene.job("b-2", (21, 1), 1, 5, 10, needs=[(11, 1)])
    scene.event(
        2, "gfx-6", "drm_sched_job_unschedulable", "fence=21:1 depends on unsignalled fence=10:1"
    )
    section = scene.snapshot()
    process = find(section["processes"], process="b")
    assert (process["dependency_ns"], process["queue_ns"], process["executing_ns"]) == (
        3e6,
        5e6,
        1e6,
    )
    assert section["total"]["dependencies"] == 1


def test_without_bpf_a_killed_job_is_told_and_a_failed_one_is_unknown(scene):
    scene.job("app-5", (11, 1), 0, 1, 2)
    scene.job("app-5", (11, 2), 0, done=3)
    (ring,) = scene.snapshot()["rings"]
    assert counts(ring) == (2, 1, 1, 1)
    assert (ring["total"]["failed"], ring["total"]["timed_out"]) == (None, None)
    assert scene.why("11:2")["kind"] == "killed"


def test_a_recent_i915_signals_at_retire_which_is_no_latency(scene):
    request = "dev=1, engine=2:0, ctx=7, seqno=3"
    scene.event(0, "app-5", "i915_request_add", f"{request}, tail=64")
    scene.event(1, "app-5", "i915_request_in", f"{request}, prio=0, port=0")
    scene.fence(2500, "kworker/0:1-9", "signaled", (7, 3), "app", "i915")
    scene.event(2500, "kworker/0:1-9", "i915_request_retire", f"{request}, tail=64")
    section = scene.snapshot()
    ring = find(section["rings"], ring="vcs0", device="card1")["total"]
    assert (ring["done"], ring["run_to_done"]["max_ns"]) == (1, None)
    assert section["total"]["stuck_episodes"] == 0


def test_the_events_of_linux_4_4(scene):
    for ms, what in ((0, "init"), (4, "signaled")):
        scene.event(ms, "app-5", f"fence_{what}", "driver=kgsl timeline=a b context=2 seqno=9")
    assert find(scene.snapshot()["timelines"], timeline="a b")["max_pending_ns"] == 4e6


def test_names_stay_text_on_a_terminal(scene):
    scene.job("e\x1b[2Jvil-5", (11, 1), 0, 1, ring="r\x1b]0;x\x07")
    scene.end(3000)
    for verb in (["why"], ["snapshot"], ["stream", "--fences"]):
        output = ctl("--file", scene.save(), *verb, "--text").stdout
        assert "vil" in output or "x1b" in output
        assert not {"\x1b", "\x07"} & set(output)
