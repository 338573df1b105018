"""The socket's two protocols, and clients that misbehave."""

import contextlib
import json
import random
import resource
import socket
import subprocess

import pytest

from support.cli import ctl, serve
from support.paths import BUILD, EXAMPLES

CAPTURE = EXAMPLES / "four-vms.txt.gz"
STATUS = b'{"method":"io.hyptraced.Status"}'
SNAPSHOT = b'{"method":"io.hyptraced.Snapshot"}\n'


@pytest.fixture(scope="module")
def server():
    with serve(CAPTURE) as running:
        yield running


def receive_until(client, end):
    reply = b""
    while not reply.endswith(end):
        chunk = client.recv(1 << 20)
        assert chunk, reply
        reply += chunk
    return reply


@pytest.mark.parametrize(
    "request_, end",
    [
        (STATUS + b"\0", b"\0"),
        (STATUS + b"\n", b"\n"),
        (STATUS + b"\r\n", b"\n"),
        (b"\xef\xbb\xbf\n" + STATUS + b" \n", b"\n"),
        (b'{\n  "method": "io.hyptraced.Status",\n  "parameters": {}\n}\0', b"\0"),
    ],
)
@pytest.mark.parametrize("piece", [1, 1000])
def test_the_reply_ends_as_the_request_did(server, request_, end, piece):
    with server.connect() as client:
        for at in range(0, len(request_), piece):
            client.sendall(request_[at : at + piece])
            # The round trip makes the daemon read each piece on its own.
            server.call("org.varlink.service.GetInfo")
        assert list(json.loads(receive_until(client, end)[:-1])) == ["parameters"]


def test_requests_are_answered_in_order_and_oneway_is_not(server):
    oneway = b'{"method":"io.hyptraced.Health","oneway":true}\n'
    replies = server.exchange(SNAPSHOT + oneway + STATUS).splitlines()
    assert ["hyp" in json.loads(reply)["parameters"] for reply in replies] == [True, False]


@pytest.mark.parametrize(
    "method, parameters, error, detail",
    [
        ("io.hyptraced.Nope", {}, "MethodNotFound", {"method": "io.hyptraced.Nope"}),
        ("org.example.Status", {}, "InterfaceNotFound", {"interface": "org.example"}),
        ("Snapshot", {"colour": 1}, "InvalidParameter", {"parameter": "colour"}),
        ("Snapshot", {"detail": "yes"}, "InvalidParameter", {"parameter": "detail"}),
        ("Stream", {"domain": "hyp"}, "ExpectedMore", {}),
    ],
)
def test_errors_are_varlinks(server, method, parameters, error, detail):
    reply = server.call(method, **parameters)
    assert reply == {"error": f"org.varlink.service.{error}", "parameters": detail}


@pytest.mark.parametrize(
    "garbage, cause",
    [
        (b"hello\n", "expected near 'hello'"),
        (b"[1]\n", "Expected object"),
        (b'{"method":', "cut short"),
        (STATUS + b"x\n", "must end with a newline or NUL"),
        (b'{"method":"' + b"a" * 9000, "8192 bytes at most"),
        (b"[" * 5000 + b"\n", "depth"),
    ],
)
def test_garbage_gets_its_cause_and_an_example(server, garbage, cause):
    message = json.loads(server.exchange(garbage))["parameters"]["message"]
    assert cause in message and "io.hyptraced.Status" in message


def curl(server, path, *options):
    command = ["curl", "-s", "-w", "\n%{http_code} %{content_type}", "--unix-socket", server.path]
    run = subprocess.run([*command, *options, f"http://localhost{path}"], capture_output=True)
    body, _, status = run.stdout.decode().rpartition("\n")
    return status, body


def test_http_gives_what_the_methods_give(server):
    for path, method in [("/snapshot", "Snapshot"), ("/status", "Status"), ("/health", "Health")]:
        status, body = curl(server, path)
        assert status.endswith(" application/json")
        assert json.loads(body) == server.call(method)["parameters"]
    assert curl(server, "/metrics") == (
        "200 text/plain; version=0.0.4; charset=utf-8",
        ctl("--socket", server.path, "metrics").stdout,
    )
    detailed = server.call("Snapshot", detail=True)["parameters"]
    assert json.loads(curl(server, "/snapshot?detail")[1]) == detailed


def test_http_refuses_the_rest(server):
    assert curl(server, "/etc/passwd")[0].startswith("404")
    assert curl(server, "/snapshot", "-d", "x")[0].startswith("405")
    assert curl(server, "/snapshot", "-H", "X: " + "a" * 9000)[0].startswith("431")
    assert server.exchange(b"HELLO\n").startswith(b"HTTP/1.1 400")
    assert server.exchange(b"HEAD /status HTTP/1.0\r\n\r\n").endswith(b"\r\n\r\n")


def test_a_thousand_clients_with_stalled_ones_among_them(server):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    expected = server.exchange(SNAPSHOT)
    noise = random.Random(1)
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(server.connect()) for _ in range(1000)]
        for client in clients[0::5]:
            client.sendall(SNAPSHOT * 200)  # and never reads
        for client in clients[1::5]:
            client.sendall(SNAPSHOT[:20])
        for client in clients[2::5]:
            client.sendall(noise.randbytes(300))
        for client in clients[3::5]:
            client.sendall(SNAPSHOT)
        for client in clients[3::5]:
            assert receive_until(client, b"\n") == expected
        # The slow ones, and those that were silent, are still served.
        for slow, silent in zip(clients[1::5], clients[4::5], strict=True):
            slow.sendall(SNAPSHOT[20:])
            silent.sendall(SNAPSHOT)
            assert receive_until(slow, b"\n") == receive_until(silent, b"\n") == expected


def test_silent_clients_cannot_lock_others_out():
    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    with serve(CAPTURE, preexec_fn=few_descriptors) as server, contextlib.ExitStack() as stack:
        silent = [stack.enter_context(server.connect()) for _ in range(200)]
        assert "collectors" in server.call("Status")["parameters"]
        assert silent[0].recv(1) == b""


def test_a_path_in_use_is_left_alone(server, tmp_path):
    (tmp_path / "file").write_text("mine")
    for path, cause in [
        (server.path, "another program serves"),
        (tmp_path / "file", "not a socket"),
    ]:
        command = [BUILD / "hyptraced", "--replay", CAPTURE, "--socket", path]
        run = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert run.returncode == 1 and cause in run.stderr
    assert (tmp_path / "file").read_text() == "mine"
    assert "collectors" in server.call("Status")["parameters"]


def test_a_missing_daemon_names_the_remedy(tmp_path):
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(tmp_path / "dead"))
    run = ctl("--socket", tmp_path / "dead", "status", status=1)
    assert "systemctl start hyptraced" in run.stderr and not run.stdout
