"""Captures as they are packed to be attached."""

import bz2
import gzip
import io
import json
import lzma
import random
import subprocess
import tarfile
import zipfile

import pytest

from support.cli import ctl
from support.dat import pages, trace_dat

FENCES = 3000
TEXT = "".join(
    f" a-7 [000] ..... 1.{n:06}: dma_fence_signaled: driver=d timeline=t context=1 seqno={n}\n"
    for n in range(1, FENCES + 1)
).encode()
NOTES = {"README": b"It stutters.\n", "__MACOSX/._trace": b"\0\5\26\7" + bytes(80), "empty": b""}


def zstd(data):
    return subprocess.check_output(["zstd", "-c"], input=data)


def zipped(files, method=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return out.getvalue()


def tarred(files):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return out.getvalue()


PACKINGS = {
    "gzip": gzip.compress,
    "zstd": zstd,
    "xz": lzma.compress,
    "bzip2": bz2.compress,
    "zip": lambda data: zipped({"logs/": b"", **NOTES, "logs/trace": data, "z.txt": b"z\n"}),
    "stored zip": lambda data: zipped({"trace": data}, zipfile.ZIP_STORED),
    "tar": lambda data: tarred({**NOTES, "trace": data}),
    "tar.gz": lambda data: gzip.compress(tarred({**NOTES, "trace": data})),
    "tar.xz": lambda data: lzma.compress(tarred({**NOTES, "trace": data})),
    "gzip in zip": lambda data: zipped({"log.gz": gzip.compress(b"a\n"), "t": gzip.compress(data)}),
    "tar in zip": lambda data: zipped({"logs.tar": tarred(NOTES), "b.tar": tarred({"t": data})}),
}


def replay(data, status=0):
    return ctl("--file", "-", "snapshot", stdin=data, status=status)


def signals(run):
    return json.loads(run.stdout)["fence"]["total"]["signaled"]


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("capture", [TEXT, trace_dat([pages(1, FENCES)])], ids=["text", "dat"])
def test_a_packed_capture_reads_like_a_plain_one(packing, capture, tmp_path):
    (tmp_path / "in").write_bytes(PACKINGS[packing](capture))
    for run in (ctl("--file", tmp_path / "in", "snapshot"), replay((tmp_path / "in").read_bytes())):
        assert (signals(run), run.stderr) == (FENCES, "")


@pytest.mark.parametrize("packing", PACKINGS)
def test_a_cut_is_never_silent(packing):
    whole = PACKINGS[packing](TEXT)
    assert " cut" in replay(whole[: len(whole) * 2 // 3], status=None).stderr


@pytest.mark.parametrize("packing", ["gzip", "zstd", "xz", "bzip2", "stored zip"])
def test_a_flipped_bit_is_never_silent(packing):
    whole, chance = PACKINGS[packing](TEXT), random.Random(1)
    for _ in range(4):
        damaged = bytearray(whole)
        damaged[chance.randrange(200, len(whole) - 200)] ^= 1
        assert "damaged" in replay(bytes(damaged), status=None).stderr


def test_a_second_capture_is_named():
    run = replay(zipped({"good.txt": TEXT, **NOTES, "bad.txt": TEXT}))
    assert signals(run) == FENCES
    assert "only good.txt was read, and not bad.txt" in run.stderr


def test_an_archive_of_no_capture_is_refused():
    assert "none of its files" in replay(tarred(NOTES), 1).stderr


def test_packing_has_a_limit_on_its_depth():
    data = TEXT
    for _ in range(6):
        data = gzip.compress(data)
    assert signals(replay(data)) == FENCES
    assert "more than 6 times" in replay(gzip.compress(data), 1).stderr


def test_an_archive_has_a_limit_on_its_files():
    many = gzip.compress(tarfile.TarInfo("a").tobuf() * 65537, 1) + gzip.compress(
        tarred({"t": TEXT})
    )
    assert "more than 65536 files" in replay(many, 1).stderr


@pytest.mark.parametrize("pack", [zstd, lzma.compress, bz2.compress])
def test_a_bomb_is_refused(pack):
    zeros = pack(bytes(4 << 20)) * 1024
    big = tarfile.TarInfo("big")
    big.size = 4 << 30
    for start in (trace_dat([pages(1, 10)]), big.tobuf()):
        assert "past 64 MiB at 500 to 1" in replay(pack(start) + zeros, 1).stderr
