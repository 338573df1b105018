"""Input past each limit of the socket and of diff, under caps on memory and CPU time."""

import contextlib
import gzip
import json
import resource
import select
import signal
import socket

import pytest

from support.cli import ctl, serve, snapshot, wait_for
from support.paths import EXAMPLES

pytestmark = pytest.mark.uninstrumented

CAPTURE = EXAMPLES / "four-vms.txt.gz"
STATUS = b'{"method":"io.hyptraced.Status"}\n'
EXPORT = b'{"method":"io.hyptraced.Export","more":true}\n'
CLIENT_LIMIT = 2048


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (512 << 20, 512 << 20))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


@pytest.fixture(scope="module", autouse=True)
def descriptors():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    return most


@pytest.fixture
def server():
    with serve(CAPTURE, preexec_fn=cap) as running:
        yield running
        assert "collectors" in running.call("Status")["parameters"]


def was_dropped(client):
    poller = select.poll()
    poller.register(client, select.POLLHUP)
    return bool(poller.poll(0))


def first_reply(client):
    with client.makefile("rb") as replies:
        return json.loads(replies.readline())


@pytest.mark.parametrize(
    "start, filler, refusal",
    [
        (b'{"method":"', b"a", b"8192 bytes at most"),
        (b'{"method":', b"\n", b"8192 bytes at most"),
        (b"", b"[\n", b"depth"),
        (b"", b'{"a":', b"8192 bytes at most"),
        (b"GET /", b"a", b"HTTP/1.1 431"),
        (b"GET /status HTTP/1.1\r\n", b"X: y\r\n", b"HTTP/1.1 431"),
    ],
)
def test_an_endless_request_is_refused_and_cut_off(server, start, filler, refusal):
    with server.connect() as client:
        with pytest.raises((BrokenPipeError, ConnectionResetError)):
            client.sendall(start + filler * (1 << 22))
        assert refusal in client.recv(4096)


def test_a_request_may_have_exactly_8192_bytes(server):
    assert b"collectors" in server.exchange(STATUS[:-2].ljust(8190) + b"}\n")
    assert b"8192 bytes at most" in server.exchange(STATUS[:-2].ljust(8191) + b"}\n")


def test_one_client_too_many_pushes_out_the_quietest(server, descriptors):
    with contextlib.ExitStack() as stack:
        limit = min(CLIENT_LIMIT, descriptors // 2)
        clients = [stack.enter_context(server.connect()) for _ in range(limit + 1)]
        clients[-1].sendall(STATUS)
        assert "parameters" in first_reply(clients[-1])
        assert [n for n, client in enumerate(clients) if was_dropped(client)] == [0]


def test_readers_that_stall_hold_8_mib_in_all(tmp_path):
    (tmp_path / "in").write_text(
        "".join(f"[{cpu:03}]\t1.000000: hyp_enter reason=hvc vcpu=0\n" for cpu in range(1024))
    )
    request = b'{"method":"io.hyptraced.Snapshot"}\n'
    with serve(tmp_path / "in", preexec_fn=cap) as server, contextlib.ExitStack() as stack:
        size = len(server.exchange(request))
        clients = [stack.enter_context(server.connect()) for _ in range(50)]
        for client in clients:
            client.sendall(request)
            client.recv(1, socket.MSG_PEEK)
        assert len(server.exchange(request)) == size
        held = [client for client in clients if not was_dropped(client)]
        assert held == clients[-len(held) :]
        unsent = size - len(held[0].recv(size, socket.MSG_PEEK))
        # The one that did read took room too, unless it kept up with the sending.
        fitting = (8 << 20) // unsent
        assert fitting - 1 <= len(held) <= fitting < len(clients)


def test_a_third_export_is_refused_until_one_ends(server):
    with server.connect() as one, server.connect() as two:
        for client in (one, two):
            client.sendall(EXPORT)
            assert first_reply(client)["continues"]
        assert json.loads(server.exchange(EXPORT))["error"] == "io.hyptraced.Busy"
    wait_for(lambda: b"Busy" not in server.exchange(EXPORT)[:40])


def test_calls_that_want_no_reply_take_turns_too(server):
    """Two exports may run, so those that get them were served first."""
    oneway = b'{"method":"io.hyptraced.Snapshot","oneway":true}\n'
    with contextlib.ExitStack() as stack:
        greedy, *others = clients = [stack.enter_context(server.connect()) for _ in range(3)]
        for client in clients:
            client.sendall(STATUS)
            first_reply(client)
        server.process.send_signal(signal.SIGSTOP)
        greedy.sendall(oneway * 40 + EXPORT)
        for client in others:
            client.sendall(b"\n".join([oneway, EXPORT]))
        server.process.send_signal(signal.SIGCONT)
        assert first_reply(greedy).get("error") == "io.hyptraced.Busy"


@pytest.mark.parametrize(
    "start, filler, pieces, refusal",
    [
        (b'{"a":"', b"a", 4096, "64 MiB"),
        (b'{"a":[', b"{},", 32, "a million values"),
        (b'{"a":', b"[ ", 1, "depth"),
    ],
)
def test_diff_refuses_a_file_past_its_limits(tmp_path, start, filler, pieces, refusal):
    piece = gzip.compress(filler * ((1 << 20) // len(filler)))
    (tmp_path / "big").write_bytes(gzip.compress(start) + piece * pieces)
    assert refusal in ctl("diff", tmp_path / "big", CAPTURE, status=125, preexec_fn=cap).stderr


def test_diff_takes_as_many_rows_as_fit_in_its_limits(tmp_path):
    saved = snapshot(CAPTURE)
    saved["hyp"]["reasons"] = [
        {"reason": f"r{n}", "total": {"stays": 1, "hyp_ns": 1}} for n in range(150_000)
    ]
    (tmp_path / "a").write_text(json.dumps(saved))
    run = ctl("diff", "--text", tmp_path / "a", tmp_path / "a", preexec_fn=cap)
    assert "149995 more within noise" in run.stdout
