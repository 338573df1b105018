"""Writes trace.dat files, by trace-cmd.dat.v6(5) and .v7(5)."""

import struct
import zlib

PAGE = 4096
HEADER_PAGE = (
    "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
    "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
    "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
    "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:0;\n"
)
COMMON = (
    "unsigned short common_type:2,unsigned char common_flags:1,"
    "unsigned char common_preempt_count:1,int common_pid:4"
)
# An event's own fields, each as "DECLARATION:SIZE", and its print format.
FENCE = (
    "__data_loc char[] driver:4,__data_loc char[] timeline:4,"
    "unsigned int context:4,unsigned int seqno:4",
    '"driver=%s timeline=%s context=%u seqno=%u", '
    "__get_str(driver), __get_str(timeline), REC->context, REC->seqno",
)
# By system, then by id: an event's name, and the above.
FENCE_SYSTEMS = {
    "dma_fence": {
        number: (f"dma_fence_{name}", FENCE)
        for number, name in enumerate(("init", "enable_signal", "signaled", "destroy"), 1)
    }
}
RECORD = struct.Struct("<IHHIIIII8s8s")
STEP_NS = 5000
PER_PAGE = 88


def counted(size, text):
    data = text.encode() if isinstance(text, str) else text
    return len(data).to_bytes(size, "little") + data


def fields(text, offset):
    """The lines of a format file, with each field aligned as in a C struct."""
    out = ""
    for declaration, size in (field.split(":") for field in text.split(",")):
        offset += -offset % int(size)
        out += f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:0;\n"
        offset += int(size)
    return out


def headers():
    return b"header_page\0" + counted(8, HEADER_PAGE) + b"header_event\0" + counted(8, "")


def formats(systems):
    out = struct.pack("<I", len(systems))
    for system, events in systems.items():
        out += system.encode() + b"\0" + struct.pack("<I", len(events))
        for number, (name, (own, words)) in events.items():
            layout = f"{fields(COMMON, 0)}\n{fields(own, 8)}"
            out += counted(
                8, f"name: {name}\nID: {number}\nformat:\n{layout}\nprint fmt: {words}\n"
            )
    return out


class Cpu:
    """Lays records of up to 112 bytes, less than 134 ms apart, on pages."""

    def __init__(self):
        self.pages, self.page, self.first_ns, self.last_ns = bytearray(), bytearray(), 0, 0

    def add(self, time_ns, record):
        if len(self.page) + 4 + len(record) > PAGE - 16:
            self.close()
        if not self.page:
            self.first_ns = self.last_ns = time_ns
        self.page += struct.pack("<I", (time_ns - self.last_ns) << 5 | len(record) // 4) + record
        self.last_ns = time_ns

    def close(self):
        """Ends the open page, and returns all."""
        head = struct.pack("<QQ", self.first_ns, len(self.page))
        self.pages += (head + self.page).ljust(PAGE, b"\0")
        self.page = bytearray()
        return self.pages


def pages(context, fences, lost=0):
    """One CPU: each fence is made, enabled, signalled and destroyed. `lost` is on page 2."""
    out = []
    for first in range(0, 4 * fences, PER_PAGE):
        body = b"".join(
            RECORD.pack(STEP_NS << 5 | 10, 1 + n % 4, 0, 77, 8 << 16 | 24, 8 << 16 | 32, context,
                        1 + n // 4, b"sw_sync", b"game")
            for n in range(first, min(first + PER_PAGE, 4 * fences))
        )  # fmt: skip
        count = lost if first == PER_PAGE else 0
        head = struct.pack(
            "<QQ", 10**9 + first * STEP_NS + context, len(body) | (3 << 30 if count else 0)
        )
        out.append((head + body + struct.pack("<Q", count)).ljust(PAGE, b"\0"))
    return b"".join(out)


def trace_dat(cpus, options=(), instance=None, systems=FENCE_SYSTEMS, tasks="77 a game\n"):
    """Version 6. `cpus` and `instance` are lists of pages, of one length; `options` (id, bytes)."""
    head = b"\x17\x08Dtracing6\0\0\x08" + struct.pack("<I", PAGE) + headers()
    head += struct.pack("<I", 0) + formats(systems)
    head += counted(4, "") + counted(4, "") + counted(8, tasks) + struct.pack("<I", len(cpus))
    # Room for the options and the table of CPUs, in whole pages.
    room = (len(head) + 16 * len(cpus)) // PAGE * PAGE + 3 * PAGE
    if instance:
        options = [*options, (3, struct.pack("<Q", room) + b"gpu\0")]
    head += b"options  \0" + option_list(options)

    offset, tables = room + PAGE, []
    for buffer in (cpus, instance or []):
        tables.append(b"flyrecord\0")
        for data in buffer:
            tables[-1] += struct.pack("<QQ", offset, len(data))
            offset += len(data)
    head = (head + b"\0\0" + tables[0]).ljust(room, b"\0") + tables[1].ljust(PAGE, b"\0")
    return b"".join([head, *cpus, *(instance or [])])


def option_list(options):
    return b"".join(struct.pack("<H", number) + counted(4, data) for number, data in options)


def zlib_block(data):
    packed = zlib.compress(data)
    return struct.pack("<II", len(packed), len(data)) + packed


def packed_dat(*instances, packing="zlib"):
    """Version 7. An instance maps each CPU's number to its list of packed blocks."""
    start = b"\x17\x08Dtracing7\0\0\x08" + struct.pack("<I", PAGE) + f"{packing}\0\0".encode()
    body = bytearray()

    def add(data):
        body.extend(data)
        return len(start) + 8 + len(body) - len(data)

    def section(number, data, packed=False):
        return struct.pack("<Q", add(struct.pack("<HHI", number, packed, 0) + counted(8, data)))

    options = [(16, section(16, headers())), (18, section(18, formats(FENCE_SYSTEMS)))]
    for cpus in instances:
        buffer = section(3, b"", packed=True) + b"\0boot\0" + struct.pack("<II", PAGE, len(cpus))
        for cpu, blocks in cpus.items():
            data = struct.pack("<I", len(blocks)) + b"".join(blocks)
            buffer += struct.pack("<IQQ", cpu, add(data), len(data))
        options.append((3, buffer))
    return start + section(0, option_list([*options, (0, bytes(8))])) + body
