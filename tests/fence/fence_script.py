"""Writes ftrace text for scenes that no capture holds, in the kernel's own wording."""

import json

from support.cli import ctl, snapshot

PERIOD = 10.0
START_MS = 100_000


class Script:
    """Times are milliseconds; a thread is "name-tid"; a fence is (context, seqno)."""

    def __init__(self, folder):
        self.path = folder / "scene.txt"
        self.lines = []
        self.whole = True

    def event(self, ms, thread, name, text, cpu=0):
        ns = round((START_MS + ms) * 1e6)
        stamp = f"{ns // 10**9}.{ns % 10**9:09}"
        self.lines.append((ns, f"{thread:>22} [{cpu:03}] ..... {stamp}: {name}: {text}"))

    def lose(self, ms, count, cpu=0):
        self.lines.append((round((START_MS + ms) * 1e6), f"CPU:{cpu} [LOST {count} EVENTS]"))

    def fence(self, ms, thread, what, fence, timeline="line", driver="sw_sync", cpu=0, tail=""):
        text = f"driver={driver} timeline={timeline} context={fence[0]} seqno={fence[1]}{tail}"
        self.event(ms, thread, f"dma_fence_{what}", text, cpu)

    def job(self, thread, fence, queued, run=None, done=None, ring="gfx", needs=(), dev="gpu"):
        name = "{}:{}".format(*fence)
        text = f"dev={dev}, fence={name}, ring={ring}, job count:0, hw job count:0, client_id:1"
        self.fence(queued, thread, "init", fence, ring, "drm_sched")
        self.event(queued, thread, "drm_sched_job_queue", text)
        for other in needs:
            words = "fence={} depends on fence={}:{}".format(name, *other)
            self.event(queued, thread, "drm_sched_job_add_dep", words)
        if run is not None:
            self.event(run, "kworker/u8:1-9", "drm_sched_job_run", text)
        if run is not None and done is not None:
            self.event(done, "<idle>-0", "drm_sched_job_done", f"fence={name} signaled")
        if done is not None:
            self.fence(done, "<idle>-0", "signaled", fence, ring, "drm_sched")

    def wait(self, thread, fence, begin, end=None, **names):
        self.fence(begin, thread, "wait_start", fence, **names)
        if end is not None:
            self.fence(end, thread, "wait_end", fence, **names)

    def vblank(self, seq, ms=None, flip=False, crtc=0):
        """The driver's clock is an hour behind the trace's, as after a suspend."""
        ms = seq * PERIOD if ms is None else ms
        if flip:
            self.delivered(ms, seq, crtc)
        time = round((START_MS + ms) * 1e6) + 3600 * 10**9
        text = f"crtc={crtc}, seq={seq % 2**32}, time={time}, high-prec=true"
        self.event(ms, "<idle>-0", "drm_vblank_event", text)

    def delivered(self, ms, seq, crtc=0, what="delivered"):
        text = f"file=00000000c0ffee00, crtc={crtc}, seq={seq % 2**32}"
        self.event(ms, "<idle>-0", f"drm_vblank_event_{what}", text)

    def screen(self, flips, last=None):
        """Every vblank up to the last flip, with a flip at those listed."""
        for seq in range(1, (last or max(flips)) + 1):
            self.vblank(seq, flip=seq in flips)

    def with_bpf(self):
        self.event(0, "<idle>-0", "hyptraced_fence_sources", "on=101ff")

    def commit(self, ms, seq, fence=None, flags=0, dev="card", thread="kwin-50"):
        """What the BPF programs tell of a commit at `ms` that is shown at vblank `seq`."""
        which = f"commit={round(ms * 1000) + 1} crtc=0"
        self.event(ms, thread, "hyptraced_commit", f"{which} flags={flags:x} age_ns=0 dev={dev}")
        if fence:
            text = "{} fence={}:{} signaled=0 dev={}".format(which, *fence, dev)
            self.event(ms, thread, "hyptraced_in_fence", text)
        if seq:
            text = f"{which} seq={seq} age_ns=0 period_ns={round(PERIOD * 1e6)} dev={dev}"
            self.event(seq * PERIOD, "<idle>-0", "hyptraced_flip", text)

    def end(self, ms):
        """A last event, which also proves that signals can be seen."""
        self.fence(ms, "other-7", "signaled", (999, 1), "other")

    def save(self):
        count = len(self.lines)
        header = f"# entries-in-buffer/entries-written: {count}/{count}   #P:4"
        lines = [line for _, line in sorted(self.lines, key=lambda line: line[0])]
        self.path.write_text("\n".join([header] * self.whole + lines) + "\n")
        return self.path

    def snapshot(self, *arguments):
        return snapshot(self.save(), *arguments)["fence"]

    def why(self, *arguments):
        return json.loads(ctl("--file", self.save(), "why", *arguments).stdout)


def late_frames(section):
    return [
        (one["vblank_seq"], one["missed_vblanks"], one["kind"]) for one in section["late_frames"]
    ]
