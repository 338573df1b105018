"""Writes perf.data files around encoded trace, as the kernel and perf would."""

import struct

from etm_encoder import frames

from support.cli import ctl

PID = 4242
TRACE_ID = 0x12
TRACE, RESUME, PAUSE = 1, 2, 3
# IDENTIFIER, IP, TID, TIME and CPU.
SAMPLE_TYPE = 0x10087
ETMV4 = (0x4040404040404040, 0x28000EA1, 0x4100F423, 0x20001088, 0, 0)
ETE = (0x5050505050505050, 0x28000EA1, 0x4100FFF0, 0xC0001088, 0, 0, 0x47705A13)


def text(string):
    data = string.encode() if isinstance(string, str) else string
    return data + bytes(8 - len(data) % 8)


class Recording:
    """One CPU. `raw` is ETE into a TRBE; otherwise ETMv4 into an ETR."""

    def __init__(self, raw=True, configr=0x40):
        self.raw, self.time, self.head, self.tid = raw, 10**9, 0, PID
        self.pending = b""
        magic, *registers = ETE if raw else ETMV4
        words = [3, 2, 8 << 32 | 1, 0, magic, 0, len(registers) + 3, configr, 0x10, *registers, 0]
        self.records = [self._plain(70, struct.pack(f"<{len(words)}Q", *words))]
        self.add(12, struct.pack("<II", PID, PID))
        self.add(21, struct.pack("<Q", 1 << 56 | TRACE_ID))

    @staticmethod
    def _plain(kind, body, misc=0):
        return struct.pack("<IHH", kind, misc, 8 + len(body)) + body

    def add(self, kind, body, misc=0):
        self.time += 1000
        sample_id = struct.pack("<IIQQQ", self.tid, self.tid, self.time, 0, TRACE)
        self.records.append(self._plain(kind, body + sample_id, misc))

    def exec(self, name, pid=PID):
        self.add(3, struct.pack("<II", pid, pid) + text(name), 0x2000)

    def fork(self, child, parent=PID):
        self.add(7, struct.pack("<IIIIQ", child, parent, child, parent, self.time))

    def map(self, program, path=None, shift=0, build_id=None, pid=PID):
        slack = program.text % 4096
        place = (program.text - slack + shift, 8192, program.offset - slack)
        if program.kernel:
            pid, path, place = 0xFFFFFFFF, "[kernel.kallsyms]_text", (place[0], 8192, place[0])
        identity = bytes.fromhex(program.build_id if build_id is None else build_id)
        body = struct.pack("<IIQQQI20sII", pid, pid, *place, len(identity), identity, 5, 2)
        self.add(10, body + text(path or str(program.path)), 0x4002 - program.kernel)

    def sample(self, event, stack=(0,)):
        self.time += 1000
        body = struct.pack("<QQIIQQ", event, stack[0], self.tid, self.tid, self.time, 0)
        if event == PAUSE:
            body += struct.pack(f"<Qq{len(stack)}Q", len(stack) + 1, -512, *stack)
        self.records.append(self._plain(9, body, 2))

    def publish(self):
        trace, self.pending = self.pending, b""
        if not trace:
            return
        self.add(11, struct.pack("<QQQ", self.head, len(trace), 0x100 if self.raw else 0))
        padded = trace + bytes(-len(trace) % 8)
        body = struct.pack("<QQQIiII", len(padded), self.head, 0, 0, -1, 0, 0)
        self.records.append(self._plain(71, body) + padded)
        self.head += len(trace)

    def window(self, trace, stack):
        """An ETR publishes just before the pause's sample; a TRBE when publish() is called."""
        self.sample(RESUME)
        self.pending += trace if self.raw else frames(TRACE_ID, trace)
        if not self.raw:
            self.publish()
        self.sample(PAUSE, stack)

    def run(self, program, windows, shift=0):
        for window in windows:
            stack = [frame + shift for frame in program.stacks[window.stop]]
            self.window(program.encode(window, self.tid, shift), stack)
        self.publish()

    @staticmethod
    def _attr(event):
        sample_type = SAMPLE_TYPE | (0x20 if event == PAUSE else 0)
        head = struct.pack("<IIQQQQQ", 8, 128, 0x4000, 1, sample_type, 0, 1 << 18)
        return head.ljust(116, b"\0") + struct.pack(
            "<IQ", {TRACE: 1, PAUSE: 2, RESUME: 4}[event], 0
        )

    def piped(self):
        attrs = [
            self._plain(64, self._attr(e) + struct.pack("<Q", e)) for e in (TRACE, RESUME, PAUSE)
        ]
        return b"".join([b"PERFILE2", struct.pack("<Q", 16), *attrs, *self.records])

    def save(self, path):
        events = (TRACE, RESUME, PAUSE)
        attrs = b"".join(self._attr(e) + struct.pack("<QQ", 96 + 8 * e, 8) for e in events)
        data = b"".join(self.records)
        sections = struct.pack("<6Q", 104, 144, 128, len(attrs), 128 + len(attrs), len(data))
        head = (b"PERFILE2" + sections).ljust(104, b"\0")
        path.write_bytes(head + struct.pack("<3Q", *events) + attrs + data)
        return path


def record(program, path, windows, raw=True, shift=0):
    recording = Recording(raw)
    recording.exec("hot")
    recording.map(program, shift=shift)
    recording.run(program, windows, shift)
    return recording.save(path)


def profile(path, *arguments, **options):
    return ctl("--file", path, "profile", *arguments, **options)


def autofdo(written, base=0):
    """The ranges and the branches of an AutoFDO text, each as {(from, to): count}."""
    lines, tables = iter(written.splitlines()), []
    for _ in range(3):
        rows = [
            next(lines).replace("->", "-").replace(":", "-").split("-")
            for _ in range(int(next(lines)))
        ]
        tables.append({(int(a, 16) + base, int(b, 16) + base): int(n) for a, b, n in rows})
    return tables[0], tables[2]
