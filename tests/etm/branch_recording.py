"""Writes a perf.data with branch stacks of a real run, and packs any perf.data as -z does."""

import collections
import itertools
import struct
import subprocess

from etm_recording import PID, SAMPLE_TYPE, Recording, text

ANY, ANY_CALL, CALL_STACK, HW_INDEX = 1 << 3, 1 << 4, 1 << 11, 1 << 17
NOT_TAKEN, WRONG_PATH, RIGHT_PATH = 1 << 33, 1 << 24, 3 << 24


class BranchRecording(Recording):
    """In a pipe's form, which names its architecture in a record."""

    def __init__(self, branch_type=ANY | HW_INDEX, arch="aarch64"):
        super().__init__()
        self.branch_type = branch_type
        self.records = [self._plain(80, struct.pack("<QI", 6, 12) + text(arch).ljust(12, b"\0"))]

    def _attr(self, event):
        sample_type = SAMPLE_TYPE | 0x20 | 0x800
        head = struct.pack("<IIQQQQQ", 0, 128, 0, 1, sample_type, 0, 1 << 18).ljust(72, b"\0")
        return (head + struct.pack("<Q", self.branch_type)).ljust(128, b"\0")

    def branches(self, entries, stack=(), misc=2):
        """Entries are (from, to) or (from, to, flags), newest first."""
        self.time += 1000
        body = struct.pack("<QQIIQQ", 1, stack[0] if stack else 0, PID, self.tid, self.time, 0)
        body += struct.pack(f"<Qq{len(stack)}Q", len(stack) + 1, -512, *stack)
        body += struct.pack("<Q", len(entries)) + bytes(8 if self.branch_type & HW_INDEX else 0)
        body += b"".join(struct.pack("<3Q", *(*entry, 0)[:3]) for entry in entries)
        self.records.append(self._plain(9, body, misc))

    def run(self, program, windows, shift=0):
        for window in windows:
            entries = [(a + shift, b + shift) for a, b in reversed(taken(program, window))]
            self.branches(entries, [frame + shift for frame in program.stacks[window.stop]])

    def save(self, path):
        path.write_bytes(self.piped())
        return path


def taken(program, window):
    return [(program.pcs[i], program.pcs[i + 1]) for i in window if program.taken(i)]


def sample(program, path, windows, shift=0, name=None, **options):
    recording = BranchRecording(**options)
    recording.map(program, name, shift)
    recording.run(program, windows, shift)
    return recording.save(path)


def sums(stacks):
    """The ranges and the branches of lists of (from, to), each oldest first."""
    ranges, branches = collections.Counter(), collections.Counter()
    for stack in stacks:
        branches.update(stack)
        ranges.update((older[1], newer[0]) for older, newer in itertools.pairwise(stack))
    return ranges, branches


def zstd(data):
    return subprocess.run(["zstd", "-qc"], input=data, capture_output=True, check=True).stdout


def packed(records, kind=81, piece=1000):
    """One stream, cut without regard to its records, and with plain ones between."""
    stream, out = zstd(records), b""
    for at in range(0, len(stream), piece):
        body = stream[at : at + piece]
        if kind == 83:
            body = struct.pack("<Q", len(body)) + body + bytes(-len(body) % 8)
        out += struct.pack("<IHH", kind, 0, 8 + len(body)) + body + struct.pack("<IHH", 68, 0, 8)
    return out


def packed_file(plain, kind=81):
    """Its features stay where they are, and the data and the table after it move to the end."""
    start, size = struct.unpack_from("<QQ", plain, 40)
    table = plain[start + size :][: 16 * int.from_bytes(plain[72:104], "little").bit_count()]
    data = packed(plain[start : start + size], kind)
    return plain[:40] + struct.pack("<QQ", len(plain), len(data)) + plain[56:] + data + table
