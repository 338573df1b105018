"""Trace to profile on juno-cc1, beside perf script and beside libopencsd alone."""

import gzip
import json
import struct
import subprocess

import pytest
from etm_encoder import output

from support.bench import cpu_seconds, report
from support.cli import snapshot
from support.paths import BUILD, shared

INSTRUCTIONS = 7_581_461
MIB = 1 << 20


def repeated(capture, times):
    """The capture with its one AUX record `times` times over, and that record's trace."""
    start, size = struct.unpack_from("<QQ", capture, 40)
    places, at = {}, start
    while 71 not in places:
        kind, _, length = struct.unpack_from("<IHH", capture, at)
        places[kind] = at
        at += length
    aux, piece, trace = (
        bytearray(capture[places[11] : places[71]]),
        bytearray(capture[places[71] : at]),
        capture[at:][:MIB],
    )
    out, index = bytearray(capture[: places[11]]), struct.pack("<Q", times)
    (time,) = struct.unpack_from("<Q", aux, 40)
    for number in range(times):
        struct.pack_into("<Q", aux, 8, number * MIB)
        struct.pack_into("<Q", aux, 40, time + number)
        struct.pack_into("<Q", piece, 16, number * MIB)
        index += struct.pack("<QQ", len(out) + len(aux), len(piece))
        out += aux + piece + trace
    struct.pack_into("<Q", out, 48, len(out) - start)

    table = struct.iter_unpack("<QQ", capture[start + size :][:32])
    features = [capture[offset:][:length] for offset, length in table] + [index]
    at = len(out) + 48
    for feature in features:
        out += struct.pack("<QQ", at, len(feature))
        at += len(feature)
    return out + b"".join(features), trace * times


def peak_megabytes(command):
    """Of the largest of the processes."""
    run = subprocess.run(
        ["/usr/bin/time", "-f%M", *command], capture_output=True, text=True, check=True
    )
    return int(run.stderr.split()[-1]) / 1024


@pytest.mark.parametrize("times", [1, 10])
def test_trace_to_profile(perf, tmp_path, times):
    symfs, data = shared("etm/juno-cc1/symfs"), tmp_path / "perf.data"
    recording, trace = repeated(shared("etm/juno-cc1/perf.data").read_bytes(), times)
    data.write_bytes(recording)
    (tmp_path / "trace").write_bytes(trace)
    commands = [
        [BUILD / "hyptracectl", "--file", data, "--symfs", symfs, "profile"],
        [BUILD / "tests/etm/bare_decode", tmp_path / "trace", symfs / "cc1", "0x3ff000"],
        [*perf, "script", "-i", data, "--symfs", symfs, "--itrace=i1000il64", "-F", "ip,brstack"],
    ]
    assert snapshot(data, "--symfs", symfs)["etm"]["total"]["instructions"] == times * INSTRUCTIONS
    assert int(output(*commands[1])) == times * INSTRUCTIONS
    assert output(*commands[2]).count("\n") >= times * INSTRUCTIONS // 1000

    # In turns, so that all three meet the same noise.
    rounds = [
        [cpu_seconds(command, 1) for command in commands] for _ in range(7 if times == 1 else 3)
    ]
    ours, bare, perfs = map(min, zip(*rounds, strict=True))
    report(f"ETM trace to profile, {times} MiB", "perf script", 2.5, ours, perfs)
    report(f"ETM trace to profile, {times} MiB", "bare libopencsd", 1 / 1.1, ours, bare)
    report(
        f"ETM trace to profile, {times} MiB: memory",
        "bound",
        1,
        peak_megabytes(commands[0]),
        32,
        "MB",
    )


def test_branch_stacks_to_profile(perf, tmp_path):
    """The samples of a real LBR recording, 40 times over."""
    plain = gzip.decompress(shared("branches/test.lbr.gz").read_bytes())
    start, size = struct.unpack_from("<QQ", plain, 40)
    table, samples, at = plain[start + size :][:512], b"", start
    while at < start + size:
        kind, _, length = struct.unpack_from("<IHH", plain, at)
        samples += plain[at : at + length] if kind == 9 else b""
        at += length
    records = plain[start : start + size] + samples * 39
    data = tmp_path / "perf.data"
    section = struct.pack("<QQ", len(plain), len(records))
    data.write_bytes(plain[:40] + section + plain[56:] + records + table)

    options = ["profile", "test.binary", "--format", "autofdo-offsets"]
    commands = [
        [BUILD / "hyptracectl", "--file", data, *options],
        [*perf, "script", "-f", "-i", data, "-F", "ip,brstack"],
    ]
    assert f"\n4e80-4e8e:{40 * 1134}\n" in output(*commands[0])
    rounds = [[cpu_seconds(command, 1) for command in commands] for _ in range(3)]
    report("branch stacks to profile", "perf script", 5, *map(min, zip(*rounds, strict=True)))


def test_many_hosts_merge(tmp_path):
    head = {"etm_profile": 1, "build_id": "ab" * 20, "joined_windows": 0, "path": "/bin/server"}
    head |= {"base": "0", "text_address": "0", "text_offset": 0, "text_size": 1 << 20}
    costs = []
    for hosts in (10, 100):
        folder = tmp_path / str(hosts)
        folder.mkdir()
        for host in range(1, hosts + 1):
            rows = [f'["range",{at},{at},{host}]\n' for at in range(0, 40000, 4)]
            first = json.dumps(head | {"instructions": len(rows) * host})
            (folder / f"{host}.json").write_text("\n".join([first, "".join(rows)]))
        command = [BUILD / "hyptracectl", "--file", folder, "profile", "server"]
        assert f"\n4-4:{hosts * (hosts + 1) // 2}\n" in output(*command)
        costs.append((cpu_seconds(command, 1) / hosts, peak_megabytes(command)))
    report("merge, each of 100 hosts", "each of 10", 1 / 1.2, costs[1][0], costs[0][0])
    report("merge 100 hosts: memory", "10 hosts", 1 / 1.2, costs[1][1], costs[0][1], "MB")
