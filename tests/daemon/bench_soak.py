"""100 million events through one process, whose memory must stay flat."""

import json
import socket
import subprocess

from hyp import hyp_text
from support import bench
from support.paths import BUILD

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
