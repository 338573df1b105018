"""Fences and frames on the test kernel: vkms, sw_sync, virtio-gpu and the scheduler's tests."""

import json
import re

import pytest

from fence.fence_guest import (
    FENCES_ALONE,
    FRAMES,
    PATIENT,
    await_provider,
    check_late_frames,
    fence_when,
    show_frames,
    sources,
)
from support.cli import find, snapshot, wait_for
from support.guest import EVERY_EVENT, under_test
from support.machine import prepare
from support.paths import SOURCE

TRACING = "/sys/kernel/tracing"


def setting(text):
    return under_test(f"[fence]\n{text}")


def restart_with_display(guest, bpf=True):
    guest.run("modprobe vkms")
    guest.restart(FENCES_ALONE, PATIENT, *([] if bpf else [setting("bpf = no")]))
    await_provider(guest, "flips", "BPF fentry" if bpf else "drm_vblank_event")
    fence_when(guest, lambda fence: fence["total"]["frames"] == 0)


def test_drm_may_load_after_the_daemon(guest):
    assert "drm" not in guest.run("cat /proc/modules")
    guest.restart(FENCES_ALONE)
    section = fence_when(guest, lambda fence: fence["total"]["stuck"] == 0)
    assert (section["state"], section["total"]["late_frames"]) == ("running", None)
    states = {name: source["state"] for name, source in sources(guest).items()}
    assert (states["flips"], states["fences"], states["members"]) == ("missing", "silent", "silent")

    guest.run("modprobe vkms")
    await_provider(guest, "flips", "BPF fentry")
    fence_when(guest, lambda fence: fence["total"]["late_frames"] == 0)
    _, section = show_frames(guest, f"{FRAMES} -n 5")
    assert [(crtc["device"], crtc["crtc"]) for crtc in section["crtcs"]] == [("vkms", 0)]
    assert sources(guest)["flips"]["state"] == "flowing"


@pytest.mark.parametrize(
    ("mode", "kind"), [("fence", "fence"), ("poll", "held"), ("blocking", "fence")]
)
def test_late_frames_blame_the_game(guest, mode, kind):
    restart_with_display(guest)
    stream = guest.start(
        "exec timeout 100 hyptracectl stream --fences --history --process compositor"
    )
    frames, section = show_frames(
        guest, f"{FRAMES} -m {mode} -n {40 if mode == 'blocking' else 120}"
    )
    planned = check_late_frames(frames, section, kind)
    assert not any(late["inferred"] or late["incomplete"] for late in planned)
    assert section["crtcs"][0]["period_ns"] == pytest.approx(1e9 / 30, rel=0.001)

    why = guest.ctl(f"why {planned[-1]['vblank_seq']}")
    assert why.items() >= planned[-1]["why"].items()
    assert (
        find(why["path"], state="poll" if mode == "poll" else "commit")["process"] == "compositor"
    )
    last = f'"vblank_seq":{frames[-1]["vblank"]},'
    wait_for(lambda: last in stream.stdout, 10, "the last frame in the stream")
    streamed = [int(seq) for seq in re.findall(r'"vblank_seq":(\d+)', stream.stdout)]
    assert streamed[-len(frames) :] == [frame["vblank"] for frame in frames]


def test_a_recording_replays_to_the_same_late_frames(guest):
    restart_with_display(guest)
    guest.run(f"hyptracectl record -o frames.txt -- {FRAMES} -n 20 -m poll")
    live = guest.ctl("snapshot --detail")["fence"]
    replayed = snapshot(guest.share / "frames.txt", "--detail")["fence"]
    assert len(replayed["late_frames"]) >= 1
    assert replayed["late_frames"] == live["late_frames"]
    assert replayed["timelines"] == live["timelines"]
    assert replayed["total"]["stuck_flips"] == 0


@pytest.mark.parametrize(("mode", "kind"), [("fence", "fence"), ("poll", "held")])
def test_without_bpf_the_game_is_inferred(guest, mode, kind):
    restart_with_display(guest, bpf=False)
    frames, section = show_frames(guest, f"{FRAMES} -n 40 -m {mode}")
    assert all(late["inferred"] for late in check_late_frames(frames, section, kind))
    assert section["total"]["stuck_flips"] is None


def test_a_fence_that_never_signals_is_stuck_until_it_does(guest):
    guest.restart(FENCES_ALONE)
    workload = guest.start("fences stuck release")
    (stuck,) = fence_when(guest, lambda fence: fence["total"]["stuck"] == 1)["stuck"]
    assert (stuck["root"]["timeline"], stuck["root"]["process"]) == ("hung", "hung")
    assert [(waiter["process"], waiter["how"]) for waiter in stuck["waiters"]] == [
        ("viewer", "poll")
    ]
    assert guest.ctl(f"why {stuck['fence']}")["cause"].items() >= stuck["root"].items()
    guest.run("touch release")
    workload.wait()
    assert (
        fence_when(guest, lambda fence: fence["total"]["stuck"] == 0)["total"]["stuck_episodes"]
        == 1
    )


def test_a_commit_that_never_flips_is_stuck(guest):
    restart_with_display(guest)
    workload = guest.start("frames -n 3 -e 3 -l 8000")
    section = fence_when(guest, lambda fence: fence["total"]["stuck_flips"] == 1)
    flip = find(section["stuck"], kind="flip")
    assert (flip["process"], flip["root"]["process"]) == ("compositor", "game")
    workload.wait()
    fence_when(
        guest, lambda fence: (fence["total"]["stuck_flips"], fence["total"]["stuck"]) == (0, 0)
    )


def test_fences_that_nobody_waits_for_are_no_hang_and_their_errors_count(guest):
    guest.restart(FENCES_ALONE, setting("stuck_after = 100ms"))
    guest.run("fences abandon 500")
    total = fence_when(guest, lambda fence: fence["total"]["errors"])["total"]
    assert total["stuck_episodes"] == 0


def test_waits_that_fire_no_event(guest):
    guest.run("modprobe vgem; modprobe virtio-gpu")
    guest.restart(FENCES_ALONE)
    guest.run("fences waits virtio_gpu")
    fence_when(guest, lambda fence: fence["total"]["cpu_waits"] >= 4)
    lines = guest.attempt("timeout 5 hyptracectl stream --fences --history").stdout.splitlines()
    stream = [json.loads(line) for line in lines]
    by_id = {span["id"]: span for span in stream}
    waits = {span["process"]: span for span in stream if span["kind"] == "wait"}
    assert {name: span["label"] for name, span in waits.items()} == {
        "by-sync-file": "poll",
        "by-dma-buf": "poll",
        "by-syncobj": "syncobj",
        "by-eventfd": "syncobj",
    }
    link = by_id[waits["by-syncobj"]["cause"]]
    assert (by_id[link["cause"]]["process"], link["inferred"]) == ("producer", False)


def test_the_schedulers_own_tests_are_all_accounted_for(guest):
    guest.run("modprobe gpu-sched")
    guest.restart(FENCES_ALONE, EVERY_EVENT, setting("ring_size = 4M\nstuck_after = 1min"))
    await_provider(guest, "timeouts", "BPF")
    guest.run(f"""
        mkdir {TRACING}/instances/peer; cd {TRACING}/instances/peer
        echo 1 >events/gpu_scheduler/enable
        modprobe kunit enable=1 autorun=1 'filter_glob=drm_sched_basic*'
        modprobe $(basename $(find /lib/modules/ -name 'drm*sched*test*.ko') .ko)
        cat trace >/host/scheduler.txt; cd /; rmdir {TRACING}/instances/peer
    """)
    peer = (guest.share / "scheduler.txt").read_text()
    queued = re.findall(r"drm_sched_job_queue: dev=(.*?),", peer)

    def total(section, *keys):
        return sum(ring["total"][key] for ring in section["rings"] for key in keys)

    results = ("done", "killed", "failed", "timed_out")
    section = fence_when(guest, lambda fence: total(fence, *results) >= len(queued))
    print({key: total(section, key) for key in ("queued", "run", *results)})
    assert len(queued) > 500
    assert {ring["device"]: ring["total"]["queued"] for ring in section["rings"]} == {
        device[:59]: queued.count(device) for device in queued
    }
    assert total(section, "run") == peer.count("drm_sched_job_run:")
    assert total(section, *results) == len(queued)
    assert total(section, "killed") == len(queued) - total(section, "run")
    for key, test in (("timed_out", "timeout"), ("done", "skip_reset"), ("failed", "cancel")):
        assert [ring["total"][key] for ring in section["rings"] if test in ring["device"]] == [1]
    assert (section["watched"], section["total"]["lost_events"]) == (0, 0)


def test_an_overflow_is_a_counted_gap_and_no_hang(guest):
    guest.restart(FENCES_ALONE, EVERY_EVENT, setting("ring_size = 16K"))
    fence_when(guest, lambda fence: fence["total"]["stuck"] == 0)
    guest.run(
        "systemctl kill -s STOP hyptraced; fences storm 3000; systemctl kill -s CONT hyptraced"
    )
    total = fence_when(guest, lambda fence: fence["total"]["gaps"] and fence["total"]["signaled"])[
        "total"
    ]
    assert (total["complete"], total["stuck_episodes"]) == (False, 0)
    fence_when(
        guest, lambda fence: fence["total"]["events"] + fence["total"]["lost_events"] == 6000
    )


def test_a_slow_reader_is_told_what_it_missed(guest):
    guest.restart(FENCES_ALONE, EVERY_EVENT, setting("ring_size = 8M"))
    reader = guest.start("""
        hyptracectl stream --fences --history | { until [ -e drain ]; do sleep 0.1; done; cat; } |
            grep --line-buffered missed || true""")
    guest.run("fences storm 22000")
    fence_when(guest, lambda fence: fence["total"]["signaled"] == 22000)
    guest.run("touch drain")
    missed = json.loads(wait_for(lambda: reader.stdout, 30, "the count").splitlines()[0])
    assert 0 < missed["values"]["spans"] <= 22000 - 16384


def test_the_proposed_events_in_raw_form(guest):
    # Our hooks pin the real scheduler's module, whose events would be preferred.
    guest.run(
        """
        systemctl stop hyptraced 2>/dev/null || true
        while grep -q ^gpu_sched /proc/modules; do
            rmmod $(grep -o '^drm_sched[a-z_]*' /proc/modules) gpu_sched || sleep 0.3
        done""",
        timeout=60,
    )
    restart_with_display(guest, bpf=False)
    guest.put(prepare("build-module", str(SOURCE / "tests/fence/proposed")) / "proposed_events.ko")
    guest.run("insmod proposed_events.ko")
    await_provider(guest, "commits", "drm_mode_atomic_commit")
    await_provider(guest, "jobs", "before 6.17")
    frames, section = show_frames(guest, f"{FRAMES} -n 40")
    why = check_late_frames(frames, section, "fence")[-1]["why"]
    commit = find(why["path"], state="commit")
    assert (commit["process"], commit["inferred"]) == ("compositor", False)
    assert find(why["path"], state="merged")["reason"] == "drm_atomic_plane_set_property"
    assert section["crtcs"][0]["total"]["commits"] == 40 + 1

    guest.run(
        "trace-cmd record -o /tmp/raw.dat -e dma_fence -e amdgpu -e gpu_scheduler"
        " sh -c 'echo 5 >/sys/module/proposed_events/parameters/submit'; cp /tmp/raw.dat ."
    )
    live = fence_when(
        guest, lambda fence: sum(ring["total"]["done"] for ring in fence["rings"]) == 10
    )
    for section in (live, snapshot(guest.share / "raw.dat")["fence"]):
        assert section["total"]["submissions"] == 5
        assert {
            (ring["device"], ring["ring"]): ring["total"]["queued"] for ring in section["rings"]
        } == {
            (device, ring): count
            for device, count in (("0000:03:00.0", 3), ("0000:0a:00.0", 2))
            for ring in ("gfx_0.0.0", "sdma0")
        }
    line = guest.attempt(
        "timeout 5 hyptracectl stream --fences --history --timeline gfx_0.0.0"
    ).stdout
    context, seqno = divmod(int(json.loads(line.splitlines()[-1])["id"]), 2**32)
    path = guest.ctl(f"why {context}:{seqno}")["path"]
    fill = find(path, cause=True)
    assert (fill["timeline"], fill["note"]) == ("sdma0", "fills a buffer of 65536 bytes")
    assert fill["reason"] == "drm_sched_job_add_dependency"
    assert len({step["submitted_ns"] for step in path} - {None}) == 1

    guest.run("rmmod proposed_events")
    wait_for(lambda: sources(guest)["jobs"]["state"] == "missing", 30, "the loss of the module")
