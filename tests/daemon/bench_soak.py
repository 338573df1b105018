"""Soaks of 100 million events and of many clients, through which memory must stay flat."""

import json
import socket
import subprocess

from hyp import hyp_text
from support import bench
from support.cli import serve
from support.paths import BUILD, EXAMPLES

EVENTS = 100_000_000


def test_a_hundred_million_events():
    ours, theirs = socket.socketpair()
    command = [BUILD / "hyptraced-replay", "--replay", "-", "--client", str(theirs.fileno())]
    each = next(hyp_text.rounds(1)).count(b"\n")
    rounds, sizes = -(-EVENTS // each), []
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[theirs.fileno()]) as process,
        ours,
    ):
        ours.sendall(b'{"method":"io.hyptraced.Snapshot"}\n')
        for index, text in enumerate(hyp_text.rounds(rounds)):
            process.stdin.write(text)
            if index in (rounds // 10, rounds - 1):
                sizes.append(bench.resident_bytes(process.pid) / 1e6)
        process.stdin.close()
        with ours.makefile() as replies:
            assert (
                json.loads(replies.readline())["parameters"]["hyp"]["total"]["events"]
                == rounds * each
            )
    bench.report(
        "soak: memory at 100 million events", "at 10 million", 0.98, sizes[1], sizes[0], "MB"
    )


def test_clients_that_come_and_go():
    """Whole calls, HTTP, garbage, and streams that are dropped half way."""
    requests = [
        b'{"method":"io.hyptraced.Snapshot","parameters":{"detail":true}}\n',
        b'{"method":"io.hyptraced.Stream","more":true,"parameters":{"domain":"hyp"}}\0',
        b'{"method":"org.varlink.service.GetInfo"}\0',
        b"GET /metrics HTTP/1.1\r\n\r\n",
        b"{garbage\n",
    ]
    sizes = []
    with serve(EXAMPLES / "four-vms.txt.gz") as server:
        for index in range(30_000):
            with server.connect() as client:
                client.sendall(requests[index % len(requests)])
                assert client.recv(100)
            if index in (3_000, 29_999):
                sizes.append(bench.resident_bytes(server.process.pid) / 1e6)
    bench.report("soak: memory after 30,000 clients", "after 3,000", 0.95, sizes[1], sizes[0], "MB")
