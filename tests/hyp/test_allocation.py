"""Nothing is allocated for each event."""

import re
import subprocess

import pytest

from hyp import hyp_text
from support.cli import wait_for
from support.paths import BUILD


def allocations(folder, events):
    hyp_text.write(folder / "trace", events)
    socket = folder / "socket"
    command = ["valgrind", BUILD / "hyptraced-replay", "--replay", folder / "trace"]
    with subprocess.Popen([*command, "--socket", socket], stderr=subprocess.PIPE) as process:
        wait_for(socket.exists, 300)
        process.terminate()
        return int(re.search(rb"heap usage: ([\d,]+)", process.stderr.read())[1].replace(b",", b""))


@pytest.mark.uninstrumented
def test_ten_times_the_events_take_no_more_allocations(tmp_path):
    assert 0 < allocations(tmp_path, 20_000) == allocations(tmp_path, 200_000)
