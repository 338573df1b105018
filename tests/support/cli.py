"""Runs the programs of the native build as a user would."""

import contextlib
import json
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from support.paths import BUILD


def wait_for(condition, timeout=60, what="the condition", interval=0.02):
    """Polls until condition() is true, and returns what it gave."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"{what} did not hold within {timeout} s"
        time.sleep(interval)
    return result


def find(items, **keys):
    """The one item of a reply's list that has these values."""
    found = [item for item in items if keys.items() <= item.items()]
    assert len(found) == 1, f"{len(found)} items with {keys} in {items}"
    return found[0]


def ctl(*arguments, status=0, stdin=None, timeout=120, **options):
    """Runs hyptracectl; its exit status must be `status`, unless that is None."""
    run = subprocess.run(
        [BUILD / "hyptracectl", *map(str, arguments)],
        input=stdin,
        capture_output=True,
        timeout=timeout,
        check=False,
        **options,
    )
    run.stdout, run.stderr = run.stdout.decode(), run.stderr.decode()
    assert status is None or run.returncode == status, run.stderr
    assert "Sanitizer" not in run.stderr, run.stderr
    return run


def snapshot(capture, *arguments):
    return json.loads(ctl("--file", capture, "snapshot", *arguments).stdout)


def spans(capture, *arguments):
    lines = ctl("--file", capture, "stream", *arguments).stdout.splitlines()
    return [json.loads(line) for line in lines]


class Server:
    """A running `hyptraced --replay`."""

    def __init__(self, path, process):
        self.path, self.process = path, process

    def connect(self):
        client = socket.socket(socket.AF_UNIX)
        client.connect(str(self.path))
        client.settimeout(60)
        return client

    def exchange(self, request):
        """Sends bytes, closes the sending side, and returns all that comes back."""
        with self.connect() as client:
            client.sendall(request)
            client.shutdown(socket.SHUT_WR)
            reply = b""
            with contextlib.suppress(ConnectionResetError):
                while chunk := client.recv(1 << 20):
                    reply += chunk
            return reply

    def call(self, method, **parameters):
        """The whole Varlink reply; a method with no dot is one of io.hyptraced."""
        name = method if "." in method else f"io.hyptraced.{method}"
        request = json.dumps({"method": name, "parameters": parameters})
        return json.loads(self.exchange(request.encode() + b"\n"))


@contextlib.contextmanager
def serve(capture, *arguments, **options):
    """Replays a capture behind a socket; the replay must end cleanly on SIGTERM."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "socket"
        command = [BUILD / "hyptraced", "--replay", capture, "--socket", path, *arguments]
        with subprocess.Popen(command, **options) as process:
            try:
                wait_for(lambda: path.exists() or process.poll() is not None, 300, "the socket")
                assert process.poll() is None
                yield Server(path, process)
            finally:
                process.terminate()
        assert process.returncode == 0
        assert not path.exists()
