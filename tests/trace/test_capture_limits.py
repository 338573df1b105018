"""Input past each limit in docs/captures.md, under a cap on memory and CPU time."""

import gzip
import json
import resource
import struct
import zlib

import pytest

from recorder.pftrace import field
from support.cli import ctl
from support.dat import PAGE, packed_dat, pages, trace_dat, zlib_block

pytestmark = pytest.mark.uninstrumented

MIB = 1 << 20
SIGNAL = (
    "  game-7 [{:03}] ..... 1.00000{}: "
    "dma_fence_signaled: driver=sw_sync timeline={} context=1 seqno=1\n"
)


@pytest.fixture
def replay(tmp_path):
    def run(data, status, piped=False, memory=768 * MIB):
        def cap():
            resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
            resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
            resource.setrlimit(resource.RLIMIT_FSIZE, (128 * MIB, 128 * MIB))

        path = tmp_path / "capture"
        path.write_bytes(data)
        return ctl(
            *("--file", "-" if piped else path, "snapshot"),
            stdin=data if piped else None,
            status=status,
            preexec_fn=cap,
        )

    return run


def zstd_zeros(size, start=b""):
    """A frame, by RFC 8878: `start` in a raw block, then run-length blocks of zeros."""
    blocks = [1 << 20 | 1 << 1] * (size >> 17)
    blocks[-1] |= 1
    raw = (len(start) << 3).to_bytes(3, "little") + start
    return b"\x28\xb5\x2f\xfd\0\x58" + raw + b"".join(struct.pack("<I", one) for one in blocks)


def zstd_block(size):
    return struct.pack("<II", len(zstd_zeros(size)), size) + zstd_zeros(size)


@pytest.mark.parametrize(
    ("cpu", "timeline", "signals"),
    [(4095, "t", 2), (4096, "t", 1), (10**30, "t", 1), (0, "t" * 60_000, 2), (0, "t" * MIB, 1)],
    ids=["last cpu", "next cpu", "huge cpu", "long line", "too long a line"],
)
def test_a_text_line_past_a_limit_is_passed_over_and_named(replay, cpu, timeline, signals):
    run = replay((SIGNAL.format(0, 1, "t") + SIGNAL.format(cpu, 2, timeline)).encode(), 0)
    assert json.loads(run.stdout)["fence"]["total"]["signaled"] == signals
    assert ("1 malformed line, the first at line 2" in run.stderr) == (signals == 1)


def test_an_event_of_a_cpu_past_the_limit_counts_as_lost(replay):
    run = replay((SIGNAL.format(0, 1, "t") + SIGNAL.format(4096, 2, "t")).encode(), 0)
    total = json.loads(run.stdout)["fence"]["total"]
    assert (total["lost_events"], total["complete"]) == (1, False)


def test_names_that_repeat_a_patterns_words_end_the_search(replay):
    line = SIGNAL.format(0, 2, " timeline= context=" * 3000).replace("seqno", "end")
    assert (
        "200 malformed lines" in replay((SIGNAL.format(0, 1, "t") + line * 200).encode(), 0).stderr
    )


def bundle(cpu, padding=b""):
    """A Perfetto packet with one dma_fence_signaled."""
    event = field(1, 10**9) + field(416, field(1, 1) + field(3, 1) + field(9, padding))
    return field(1, field(1, field(1, cpu) + field(2, event)))


def deflated(packets, level=6):
    return field(1, field(50, zlib.compress(packets, level)))


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize(
    "start", [trace_dat([pages(1, 10)]), bundle(0) * 4], ids=["dat", "perfetto"]
)
def test_a_gzip_bomb_is_refused(replay, start, piped):
    bomb = gzip.compress(start) + gzip.compress(bytes(4 * MIB)) * 1024
    assert "past 64 MiB at 500 to 1" in replay(bomb, 1, piped).stderr


def with_print_format(words):
    fields = "unsigned int exit_reason:4,unsigned long guest_rip:8,unsigned int vcpu_id:4"
    return trace_dat([pages(1, 10)], systems={"kvm": {9: ("kvm_exit", (fields, f'"%s", {words}'))}})


def with_shared_pages():
    data = pages(1, 1000)
    whole = trace_dat([data, *[bytes(1)] * 99])
    table = whole.index(b"flyrecord\0") + 10
    return whole[:table] + whole[table : table + 16] * 100 + whole[table + 1600 :]


def with_large_blocks():
    block = struct.pack("<II", 1, 60 * MIB) + b"x"
    return packed_dat({cpu: [block] for cpu in range(5)})


def with_many_streams():
    cpus = {cpu: [b""] for cpu in range(4096)}
    return packed_dat(cpus, cpus, {0: [b""]})


DAT_REFUSALS = {
    "cpu, version 6": (lambda: trace_dat([*[b""] * 4096, pages(1, 1)]), "limit of 4096"),
    "cpu, version 7": (lambda: packed_dat({4096: [zlib_block(bytes(PAGE))]}), "limit of 4096"),
    "streams": (with_many_streams, "8192 over all instances"),
    "block": (lambda: packed_dat({0: [zstd_block(65 * MIB)]}, packing="zstd"), "limit of 64 MiB"),
    "all blocks": (with_large_blocks, "limit of 256 MiB"),
    "bomb": (lambda: packed_dat({0: [zstd_block(32 * MIB)] * 4096}, packing="zstd"), "500 to 1"),
    "shared pages": (with_shared_pages, "the same data"),
    "format": (lambda: with_print_format("x" * 65536), "limit of 64 KiB"),
    "brackets": (lambda: with_print_format("(" * 60_000), "4096 operators"),
    "operators": (lambda: with_print_format("!" * 60_000 + "1"), "4096 operators"),
}


@pytest.mark.parametrize("case", DAT_REFUSALS)
def test_a_trace_dat_past_a_limit_is_refused(replay, case):
    make, message = DAT_REFUSALS[case]
    assert message in replay(make(), 1).stderr


def test_the_deepest_format_within_the_limit_is_read(replay):
    assert "with no hypervisor" in replay(with_print_format("(" * 4090), 1).stderr


PERFETTO_REFUSALS = {
    "cpu": (lambda: bundle(4096), "limit of 4096"),
    "nesting": (lambda: deflated(deflated(bundle(0))), "one level"),
    "zlib block": (lambda: deflated(bytes(65 * MIB), level=1), "limit of 64 MiB"),
    "zstd block": (lambda: field(1, field(133, zstd_zeros(65 * MIB))), "limit of 64 MiB"),
    "bomb": (lambda: field(1, field(133, zstd_zeros(32 * MIB))) * 4096, "500 to 1"),
}


@pytest.mark.parametrize("case", PERFETTO_REFUSALS)
def test_a_perfetto_trace_past_a_limit_is_refused(replay, case):
    make, message = PERFETTO_REFUSALS[case]
    assert message in replay(bundle(0) * 4 + make(), 1).stderr


def test_perfetto_events_past_their_limit_are_refused(replay):
    """Each packet's raw start keeps it from being a bomb."""
    packet = field(
        1, field(133, zstd_zeros(8 * MIB, bundle(0, bytes(8 * MIB + 20_000))[: -8 * MIB]))
    )
    assert "limit of 1 GiB" in replay(bundle(0) * 4 + packet * 256, 1, memory=1536 * MIB).stderr


def test_blocks_that_fail_at_their_end_are_given_up_on(replay):
    late_failure = field(1, field(133, zstd_zeros(60 * MIB)[:-4] + b"\xff" * 4))
    run = replay(bundle(4095) * 4 + late_failure * 8192, 0)
    assert json.loads(run.stdout)["fence"]["total"]["signaled"] == 4
    assert "damaged" in run.stderr


def test_a_loss_after_a_cpus_last_perfetto_event_is_a_gap(replay):
    loss = field(1, field(1, field(1, 0) + field(3, 1)))
    assert json.loads(replay(bundle(0) * 4 + loss, 0).stdout)["fence"]["total"]["gaps"] == 1
