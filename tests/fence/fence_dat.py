"""Writes a trace.dat (version 6) of scheduler jobs, with the formats of Linux 7.3."""

import struct

from support.dat import FENCE, Cpu, trace_dat

CPUS = 4
EVENTS_PER_JOB = 12
JOB = (
    "__data_loc char[] name:4,u32 job_count:4,int hw_job_count:4,__data_loc char[] dev:4,"
    "u64 fence_context:8,u64 fence_seqno:8,u64 client_id:8",
    '"dev=%s, fence=%llu:%llu, ring=%s, job count:%u, hw job count:%d, client_id:%llu", '
    "__get_str(dev), REC->fence_context, REC->fence_seqno, __get_str(name), "
    "REC->job_count, REC->hw_job_count, REC->client_id",
)
DONE = (
    "u64 fence_context:8,u64 fence_seqno:8",
    '"fence=%llu:%llu signaled", REC->fence_context, REC->fence_seqno',
)
INIT, SIGNALED, DESTROY, QUEUE, RUN, JOB_DONE = range(1, 7)
SYSTEMS = {
    "dma_fence": {
        INIT: ("dma_fence_init", FENCE),
        SIGNALED: ("dma_fence_signaled", FENCE),
        DESTROY: ("dma_fence_destroy", FENCE),
    },
    "gpu_scheduler": {
        QUEUE: ("drm_sched_job_queue", JOB),
        RUN: ("drm_sched_job_run", JOB),
        JOB_DONE: ("drm_sched_job_done", DONE),
    },
}


def job_events(number):
    """(cpu, record) of one job, as the scheduler's own tests show them."""
    app, seqno = number % 8, number // 8 + 1
    ring, pid = b"gfx%d" % (app % 2), 100 + app
    scheduled, finished = (b"drm_sched", 10 + 2 * app, seqno), (b"drm_sched", 11 + 2 * app, seqno)
    hardware = (b"amdgpu", 1 + app % 2, number // 2 + 1)

    def fence(kind, pid, which):
        driver, context, seqno = which
        return struct.pack(
            "<HHiIIII12s8s", kind, 0, pid, 12 << 16 | 24, 8 << 16 | 36, context, seqno, driver, ring
        )

    def job(kind, pid):
        return struct.pack(
            "<HHiIIiIQQQ8s16s",
            kind,
            0,
            pid,
            8 << 16 | 48,
            0,
            0,
            16 << 16 | 56,
            *finished[1:],
            1,
            ring,
            b"0000:03:00.0",
        )

    own = app % CPUS
    yield from (
        (own, fence(INIT, pid, scheduled)),
        (own, fence(INIT, pid, finished)),
        (own, job(QUEUE, pid)),
    )
    yield from ((1, job(RUN, 9)), (1, fence(INIT, 9, hardware)), (1, fence(SIGNALED, 9, scheduled)))
    yield 0, fence(SIGNALED, 0, hardware)
    yield 0, struct.pack("<HHiQQ", JOB_DONE, 0, 0, *finished[1:])
    yield 0, fence(SIGNALED, 0, finished)
    yield from ((2, fence(DESTROY, 9, which)) for which in (finished, scheduled, hardware))


def write_dat(path, jobs):
    cpus = [Cpu() for _ in range(CPUS)]
    time_ns = 10**11
    for number in range(jobs):
        for cpu, record in job_events(number):
            time_ns += 20_000
            cpus[cpu].add(time_ns, record)
    tasks = "".join(f"{100 + app} app{app}\n" for app in range(8)) + "9 kworker/u8:1\n"
    path.write_bytes(trace_dat([cpu.close() for cpu in cpus], systems=SYSTEMS, tasks=tasks))
