"""Runs hot.c under qemu-user, and encodes that run as ETM trace (Arm IHI 0064)."""

import collections
import functools
import re
import struct
import subprocess
import tempfile
from pathlib import Path

SOURCE = Path(__file__).with_name("hot.c")
COMPILE = [
    *"clang --target=aarch64-linux-gnu -O2 -g -gdwarf-4 -fdebug-info-for-profiling".split(),
    *"-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer -ffreestanding".split(),
]
LINK = "-nostdlib -static -fuse-ld=lld -Wl,--build-id=sha1,--emit-relocs".split()
KERNEL_SCRIPT = Path(__file__).with_name("kernel.lds")
# Other ways to link one object of position-independent code.
LINKS = {
    "lld-pie": "-fuse-ld=lld -pie",
    "bfd-pie": "-fuse-ld=bfd -pie",
    "lld-library": "-fuse-ld=lld -shared",
    "bfd-library": "-fuse-ld=bfd -shared",
    "kernel": f"-fuse-ld=bfd -static -Wl,-T,{KERNEL_SCRIPT}",
}
OPENING = bytes(11) + bytes([0x80, 0x01, 0x01, 0x00, 0x04])


def output(*command, **options):
    run = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, check=False, **options
    )
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


def kind_of(word):
    """None, or what kind of branch this A64 instruction is."""
    if word & 0xFC000000 == 0x94000000:
        return "call"
    if word & 0xFF9FFC1F == 0xD61F0000:
        return ("indirect", "indirect call", "return")[word >> 21 & 3]
    if word & 0xFC000000 == 0x14000000 or word & 0xFF000010 == 0x54000000:
        return "direct"
    return "direct" if word & 0x7C000000 == 0x34000000 else None


def address(value):
    return struct.pack("<Q", value & ~0xFFFF | (value >> 9 & 0x7F) << 8 | value >> 2 & 0x7F)


class Program:
    """The binary, every address that it ran, and the call stack at each."""

    def __init__(self, path, link, like=None):
        """With `like`, whose code is the same, it takes that one's run."""
        self.path, self.kernel = path, path.name == "vmlinux"
        output(*COMPILE, *link, SOURCE, "-o", self.path)
        self.bytes = self.path.read_bytes()
        self._read_layout()
        self.shift = 0x200000 if self.kernel else 0xAAAA00000000
        self.build_id = re.search(r"Build ID: (\w+)", output("llvm-readelf", "-n", self.path))[1]
        if like:
            self.pcs = [pc - like.entry + self.entry for pc in like.pcs]
        else:
            self.pcs = self._run(path.with_name("log"))
        self.kinds = {pc: kind_of(self._word(pc)) for pc in set(self.pcs)}
        self.stacks, stack = [], ()
        for pc in self.pcs:
            self.stacks.append((pc, *stack))
            if self.kinds[pc] in ("call", "indirect call"):
                stack = (pc + 4, *stack)
            elif self.kinds[pc] == "return":
                stack = stack[1:]

    def _read_layout(self):
        (table,), (count,) = (
            struct.unpack_from("<Q", self.bytes, 32),
            struct.unpack_from("<H", self.bytes, 56),
        )
        headers = [struct.unpack_from("<IIQQQQ", self.bytes, table + 56 * i) for i in range(count)]
        loads = [header for header in headers if header[0] == 1]
        (self.entry,) = struct.unpack_from("<Q", self.bytes, 24)
        self.base = loads[0][3]
        _, _, self.offset, self.text, _, self.size = next(load for load in loads if load[1] & 1)

    def _word(self, pc):
        return struct.unpack_from("<I", self.bytes, pc - self.text + self.offset)[0]

    def _run(self, log):
        modern = "one-insn-per-tb" in output("qemu-aarch64", "-h")
        step = "-one-insn-per-tb" if modern else "-singlestep"
        output("qemu-aarch64", step, "-d", "exec,nochain", "-D", log, self.path, timeout=60)
        return [int(pc, 16) for pc in re.findall(r"^Trace.*?\[\w+/(\w+)/", log.read_text(), re.M)]

    def taken(self, index):
        pc = self.pcs[index]
        return self.kinds[pc] and (self.kinds[pc] != "direct" or self.pcs[index + 1] != pc + 4)

    def encode(self, window, tid=None, shift=0):
        """The instructions of a range of indices, ended by the interrupt that pauses the trace."""
        trace = bytearray(OPENING + b"\x85" + address(self.pcs[window.start] + shift))
        trace += b"\x30" if tid is None else struct.pack("<BI", 0xB0, tid)
        for index in window:
            kind = self.kinds[self.pcs[index]]
            if kind:
                trace.append(0xF7 if self.taken(index) else 0xF6)
            if kind in ("indirect", "indirect call", "return"):
                trace += b"\x9d" + address(self.pcs[index + 1] + shift)
        return bytes(trace + b"\x06\x1d\x9d" + address(self.pcs[window.stop] + shift))

    def windows(self, length=150, period=211):
        return [range(at, at + length) for at in range(3, len(self.pcs) - length - 8, period)]

    def branches(self, windows):
        """Those whose target ran within the window, as offsets from the first segment."""
        return collections.Counter(
            (self.pcs[i] - self.base, self.pcs[i + 1] - self.base)
            for window in windows
            for i in window[:-1]
            if self.taken(i)
        )


@functools.cache
def program():
    program.folder = tempfile.TemporaryDirectory()
    return Program(Path(program.folder.name) / "hot", LINK)


@functools.cache
def linked(kind):
    """One of LINKS, each in a folder of its own; with None, the one that is run."""
    folder = program().path.with_name(kind or "run")
    folder.mkdir()
    if not kind:
        return Program(folder / "hot", [*LINK, "-fPIC"])
    options = f"-fPIC -nostdlib -Wl,--build-id=sha1,--emit-relocs,-e,_start {LINKS[kind]}"
    name = "vmlinux" if kind == "kernel" else "libhot.so" if "library" in kind else "hot"
    return Program(folder / name, options.split(), linked(None))


def frames(trace_id, trace):
    """As a CoreSight formatter packs it: each frame names the ID, and ID 0 fills the last."""
    out = bytearray()
    for at in range(0, len(trace), 14):
        data = trace[at : at + 14]
        frame = bytearray([trace_id << 1 | 1, *data]).ljust(16, b"\0")
        for even in range(2, len(data) + 1, 2):
            frame[15] |= (frame[even] & 1) << even // 2
            frame[even] &= 0xFE
        if len(data) % 2:
            frame[len(data) + 1] = 1
        elif len(data) < 14:
            frame[len(data) : len(data) + 2] = 1, data[-1]
            frame[15] |= 1 << len(data) // 2
        out += frame
    return bytes(out)
