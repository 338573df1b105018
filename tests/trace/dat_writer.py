"""Writes a trace.dat of version 6 with fence events, by trace-cmd.dat.v6(5)."""

import struct

PAGE = 4096
HEADER_PAGE = (
    "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
    "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
    "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
    "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:0;\n"
)
FORMAT = """name: dma_fence_{name}
ID: {id}
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;
\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;
\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;
\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;

\tfield:__data_loc char[] driver;\toffset:8;\tsize:4;\tsigned:1;
\tfield:__data_loc char[] timeline;\toffset:12;\tsize:4;\tsigned:1;
\tfield:unsigned int context;\toffset:16;\tsize:4;\tsigned:0;
\tfield:unsigned int seqno;\toffset:20;\tsize:4;\tsigned:0;

print fmt: "driver=%s timeline=%s context=%u seqno=%u", __get_str(driver), __get_str(timeline), \
REC->context, REC->seqno
"""
NAMES = ("init", "enable_signal", "signaled", "destroy")
RECORD = struct.Struct("<IHHIIIII8s8s")
STEP_NS = 5000
PER_PAGE = 88


def counted(size, text):
    data = text.encode() if isinstance(text, str) else text
    return len(data).to_bytes(size, "little") + data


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


def trace_dat(cpus, options=(), instance=None):
    """`cpus` and `instance` are lists of pages(), of one length; `options` are (id, bytes)."""
    head = b"\x17\x08Dtracing6\0\0\x08" + struct.pack("<I", PAGE)
    head += b"header_page\0" + counted(8, HEADER_PAGE) + b"header_event\0" + counted(8, "")
    head += struct.pack("<II", 0, 1) + b"dma_fence\0" + struct.pack("<I", len(NAMES))
    head += b"".join(counted(8, FORMAT.format(name=name, id=n + 1)) for n, name in enumerate(NAMES))
    head += (
        counted(4, "") + counted(4, "") + counted(8, "77 a game\n") + struct.pack("<I", len(cpus))
    )
    if instance:
        options = [*options, (3, struct.pack("<Q", 3 * PAGE) + b"gpu\0")]
    head += b"options  \0" + b"".join(
        struct.pack("<H", n) + counted(4, data) for n, data in options
    )

    offset, tables = 4 * PAGE, []
    for buffer in (cpus, instance or []):
        tables.append(b"flyrecord\0")
        for data in buffer:
            tables[-1] += struct.pack("<QQ", offset, len(data))
            offset += len(data)
    head = (head + b"\0\0" + tables[0]).ljust(3 * PAGE, b"\0") + tables[1].ljust(PAGE, b"\0")
    return head + b"".join([*cpus, *(instance or [])])
