"""Writes a trace.dat (version 6) of scheduler jobs, with the formats of Linux 7.3."""

import struct

PAGE = 4096
CPUS = 4
EVENTS_PER_JOB = 12
COMMON = (
    "unsigned short common_type:2,unsigned char common_flags:1,"
    "unsigned char common_preempt_count:1,int common_pid:4"
)
FENCE = (
    "__data_loc char[] driver:4,__data_loc char[] timeline:4,"
    "unsigned int context:4,unsigned int seqno:4",
    '"driver=%s timeline=%s context=%u seqno=%u", '
    "__get_str(driver), __get_str(timeline), REC->context, REC->seqno",
)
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


def fields(text, offset=0):
    for field in text.split(","):
        declaration, size = field.split(":")
        yield f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:0;\n"
        offset += int(size)


def sized(text, code="<Q"):
    return struct.pack(code, len(text)) + text.encode()


def head():
    page = "".join(fields("u64 timestamp:8,local_t commit:8"))
    page += "".join([*fields("int overwrite:1", 8), *fields(f"char data:{PAGE - 16}", 16)])
    out = b"\x17\x08\x44tracing6\0\0\x08" + struct.pack("<I", PAGE)
    out += b"header_page\0" + sized(page) + b"header_event\0" + sized("# compressed entry header\n")
    out += struct.pack("<II", 0, len(SYSTEMS))
    for system, events in SYSTEMS.items():
        out += system.encode() + b"\0" + struct.pack("<I", len(events))
        for number, (name, (own, words)) in events.items():
            layout = "".join(fields(COMMON)) + "\n" + "".join(fields(own, 8))
            out += sized(f"name: {name}\nID: {number}\nformat:\n{layout}\nprint fmt: {words}\n")
    tasks = "".join(f"{100 + app} app{app}\n" for app in range(8)) + "9 kworker/u8:1\n"
    return (
        out
        + sized("", "<I")
        + sized("", "<I")
        + sized(tasks)
        + struct.pack("<I", CPUS)
        + b"flyrecord\0"
    )


class Cpu:
    def __init__(self):
        self.pages, self.page, self.first_ns, self.last_ns = bytearray(), bytearray(), 0, 0

    def close_page(self):
        self.pages += (struct.pack("<QQ", self.first_ns, len(self.page)) + self.page).ljust(
            PAGE, b"\0"
        )
        self.page = bytearray()

    def add(self, time_ns, record):
        if len(self.page) + 4 + len(record) > PAGE - 16:
            self.close_page()
        if not self.page:
            self.first_ns = self.last_ns = time_ns
        self.page += struct.pack("<I", (time_ns - self.last_ns) << 5 | len(record) // 4) + record
        self.last_ns = time_ns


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
    out = head()
    offset = start = -(-(len(out) + 16 * CPUS) // PAGE) * PAGE
    for cpu in cpus:
        cpu.close_page()
        out += struct.pack("<QQ", offset, len(cpu.pages))
        offset += len(cpu.pages)
    with open(path, "wb") as file:
        file.writelines([out.ljust(start, b"\0"), *(cpu.pages for cpu in cpus)])
