"""A perf.data of tracepoints, written by perf.data-file-format.txt as perf writes to a pipe."""

import json
import struct
import subprocess

import pytest

from support.cli import ctl
from support.dat import FENCE_SYSTEMS, PAGE, formats, headers

TID, TIME, CPU, RAW = 1 << 1, 1 << 2, 1 << 7, 1 << 10
SAMPLE_ID_ALL, FREQUENCY, BACKWARD = 1 << 18, 1 << 10, 1 << 27
SIGNALED = 3


def record(kind, body):
    return struct.pack("<IHH", kind, 0, 8 + len(body)) + body


def start(flags=0, period=1, systems=FENCE_SYSTEMS):
    attr = struct.pack(
        "<IIQQQQQ", 2, 64, SIGNALED, period, TID | TIME | CPU | RAW, 0, SAMPLE_ID_ALL | flags
    )
    out = b"PERFILE2" + struct.pack("<Q", 16) + record(64, attr.ljust(64, b"\0") + bytes(8))
    if systems:
        data = b"\x17\x08Dtracing0.6\0\0\x08" + struct.pack("<I", PAGE) + headers() + bytes(4)
        data += formats(systems) + bytes(16)
        data += bytes(-len(data) % 8)
        out += record(66, struct.pack("<II", len(data), 0)) + data
    return out


def sample_id(time, cpu=0):
    return struct.pack("<IIQQ", 70, 77, 10**9 + time * 1000, cpu)


def sample(seqno, cpu=0):
    raw = struct.pack("<HHIIIII", SIGNALED, 0, 77, 8 << 16 | 24, 8 << 16 | 32, 1, seqno)
    raw += b"sw_sync\0game\0\0\0\0" + bytes(4)
    return record(9, sample_id(seqno, cpu) + struct.pack("<I", len(raw)) + raw)


# One CPU's ring after the other's, as perf empties them.
SAMPLES = b"".join(sample(n, n % 2) for n in (2, 4, 6, 1, 3, 5))


def replay(data, status=0):
    return ctl("--file", "-", "snapshot", stdin=data, status=status)


def total(data):
    return json.loads(replay(data).stdout)["fence"]["total"]


def test_samples_are_events_and_the_file_proves_itself_whole():
    found = total(start() + SAMPLES)
    assert (found["signaled"], found["complete"]) == (6, True)


def test_a_ring_that_overwrites_proves_nothing_of_its_start():
    assert total(start(BACKWARD) + SAMPLES)["complete"] is False


def test_losses_are_counted_once():
    lost = record(2, struct.pack("<QQ", 0, 12) + sample_id(3))
    summed = record(13, struct.pack("<Q", 15) + sample_id(0))
    assert total(start() + SAMPLES + lost)["lost_events"] == 12
    assert total(start() + SAMPLES + lost + summed)["lost_events"] == 15


def test_a_cut_file_says_so():
    assert "cut short" in replay(start() + SAMPLES[:-10]).stderr


def test_tracepoints_do_not_merge(tmp_path):
    (tmp_path / "a").write_bytes(start() + SAMPLES)
    run = ctl("--file", tmp_path / "a", "--file", tmp_path / "a", "snapshot", status=1)
    assert "give it alone" in run.stderr


def test_perf_script_of_it_gives_the_same_figures():
    data = start() + SAMPLES
    script = subprocess.check_output(["perf", "script", "--ns", "-i", "-"], input=data)
    assert b"dma_fence:dma_fence_signaled" in script
    assert total(script)["signaled"] == total(data)["signaled"] == 6


OTHER_FIELDS = {"dma_fence": {SIGNALED: ("dma_fence_signaled", ("int id:4", '"%d", REC->id'))}}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"period": 50}, "record with -c 1"),
        ({"flags": FREQUENCY}, "without -F"),
        ({"systems": None}, "formats of its tracepoints are missing"),
        ({"systems": OTHER_FIELDS}, "6 events in a form that is not understood"),
    ],
)
def test_what_would_give_wrong_figures_is_refused(options, cause):
    assert cause in replay(start(**options) + SAMPLES, 1).stderr
