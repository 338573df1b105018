"""Input past each limit of the socket and of diff, under caps on memory and CPU time."""

import contextlib
import gzip
import json
import resource
import select
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.cli import ctl, serve, snapshot, wait_for
from support.paths import EXAMPLES

pytestmark = pytest.mark.uninstrumented

CAPTURE = EXAMPLES / "four-vms.txt.gz"
STATUS = b'{"method":"io.hyptraced.Status"}\n'
EXPORT = b'{"method":"io.hyptraced.Export","more":true}\n'
SNAPSHOT = b'{"method":"io.hyptraced.Snapshot"}\n'
STREAM = (
    b'{"method":"io.hyptraced.Stream","more":true,'
    b'"parameters":{"domain":"hyp","history":true,"min_ns":0}}\n'
)
CLIENT_LIMIT = 2048


def cap(memory=512 << 20):
    resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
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


@pytest.fixture
def wide(tmp_path):
    """A server whose snapshot has megabytes."""
    (tmp_path / "in").write_text(
        "".join(f"[{cpu:03}]\t1.000000: hyp_enter reason=hvc vcpu=0\n" for cpu in range(4096))
    )
    with serve(tmp_path / "in", preexec_fn=lambda: cap(768 << 20)) as running:
        yield running


def ask(stack, server, count, request=SNAPSHOT):
    clients = [stack.enter_context(server.connect()) for _ in range(count)]
    for client in clients:
        client.sendall(request)
    return clients


def has_reply(client):
    return bool(select.select([client], [], [], 0)[0])


def test_readers_that_stall_hold_8_mib_in_all(wide):
    size = len(wide.exchange(SNAPSHOT))
    with contextlib.ExitStack() as stack:
        clients = ask(stack, wide, (64 << 20) // size + 4)
        # Small calls are answered while the last large ones wait for room.
        assert "collectors" in wide.call("Status")["parameters"]
        wait_for(lambda: all(map(has_reply, clients)))
        assert any(map(was_dropped, clients))
        unsent = size - len(clients[-1].recv(size, socket.MSG_PEEK))
        wait_for(lambda: sum(not was_dropped(one) for one in clients) * unsent <= 8 << 20)
        assert len(wide.exchange(SNAPSHOT)) == size


def test_every_reader_that_keeps_reading_gets_its_whole_reply(wide):
    expected = wide.exchange(SNAPSHOT)

    def read(client):
        """For 8 s, 20 kB a second by the clock: too slowly for the daemon to write again."""
        reply, began = bytearray(), time.monotonic()
        client.shutdown(socket.SHUT_WR)
        while (spent := time.monotonic() - began) < 8:
            reply += client.recv(max(1, int(spent * 20_000) - len(reply)))
            time.sleep(0.2)
        while piece := client.recv(1 << 20):
            reply += piece
        return reply == expected

    count = (64 << 20) // len(expected) + 4
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(count) as pool:
        assert list(pool.map(read, ask(stack, wide, count))) == [True] * count


def test_a_minutes_stall_ends_an_export_but_no_stream(tmp_path):
    stays = (
        f"[000]\t1.{n:05}0: hyp_enter reason=hvc vcpu=0\n"
        f"[000]\t1.{n:05}3: hyp_exit reason=eret_host vcpu=0\n"
        for n in range(40000)
    )
    (tmp_path / "in").write_text("".join(stays))
    with serve(tmp_path / "in") as server, contextlib.ExitStack() as stack:
        (stream,) = ask(stack, server, 1, STREAM)
        exports = ask(stack, server, 2, EXPORT)
        wait_for(lambda: all(map(has_reply, exports)))
        assert json.loads(server.exchange(EXPORT))["error"] == "io.hyptraced.Busy"
        wait_for(lambda: all(map(was_dropped, exports)), timeout=90, interval=1)
        assert b"Busy" not in server.exchange(EXPORT)[:40]
        assert not was_dropped(stream)


def test_sighup_does_not_end_a_replay(server):
    server.process.send_signal(signal.SIGHUP)
    assert "collectors" in server.call("Status")["parameters"]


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
