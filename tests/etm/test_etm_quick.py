"""Our walker of ordinary trace, against libopencsd's own decoder."""

import random

import etm_encoder
import pytest
from etm_recording import PID, Recording

from support.cli import ctl, snapshot
from support.paths import shared


def compare(folder, data, *options):
    """Asserts that both ways find the same, and returns the share of windows that were quick."""
    found, quick = [], []
    for choice in ("yes", "no"):
        (folder / "conf").write_text(f"[etm]\nquick_decode = {choice}\n")
        arguments = (*options, "--config", folder / "conf")
        total = snapshot(data, *arguments)["etm"]["total"]
        quick.append(total.pop("quick_windows") / total["windows"])
        del total["decode_ns"]
        profile = ctl("--file", data, *arguments, "profile", "--format", "json").stdout
        found.append((total, sorted(profile.splitlines())))
    assert found[0][0] == found[1][0]
    assert set(found[0][1]) ^ set(found[1][1]) == set()
    assert quick[1] == 0
    return quick[0]


@pytest.mark.parametrize("name", ["juno-cc1/perf.data", "model-ete/perf.data"])
def test_real_trace_is_quick_and_decodes_alike(tmp_path, name):
    data = shared(f"etm/{name}")
    assert compare(tmp_path, data, "--symfs", data.with_name("symfs")) == 1


def test_real_trace_with_flipped_bits_decodes_alike(tmp_path):
    source, noise = shared("etm/juno-cc1/windows.data"), random.Random(6)
    data = bytearray(source.read_bytes())
    for _ in range(200):
        data[noise.randrange(20_000, len(data) - 2000)] ^= 1 << noise.randrange(8)
    (tmp_path / "perf.data").write_bytes(data)
    assert 0 < compare(tmp_path, tmp_path / "perf.data", "--symfs", source.with_name("symfs")) < 1


@pytest.mark.parametrize("raw", [True, False], ids=["ete", "etmv4"])
def test_encoded_windows_with_flipped_bits_decode_and_join_alike(tmp_path, raw):
    program, noise, recording = etm_encoder.program(), random.Random(6), Recording(raw)
    recording.map(program)
    for number, window in enumerate(program.windows(60, 17)):
        trace = bytearray(program.encode(window, PID))
        trace[noise.randrange(16, len(trace))] ^= number % 2 << noise.randrange(8)
        recording.window(bytes(trace), program.stacks[window.stop])
    recording.publish()
    assert 0.5 < compare(tmp_path, recording.save(tmp_path / "perf.data")) < 1
