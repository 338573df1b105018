"""`hyptracectl report`."""

import json
import re
import socket
import threading

from support.cli import ctl, snapshot
from support.paths import EXAMPLES

CAPTURE = EXAMPLES / "late-frames.txt.gz"


def test_a_captures_report_has_its_snapshot_and_settings_and_lists_its_names(tmp_path):
    (tmp_path / "a.conf").write_text("# password: x\r\n[fence]\r\n\r\nidle_after = 2s ; secret\r\n")
    (tmp_path / "a.conf.d").mkdir()
    (tmp_path / "a.conf.d/b.conf").write_text("[fence]\nidle_after = 3s")
    run = ctl("--file", CAPTURE, "--config", "a.conf", "report", cwd=tmp_path)
    report = json.loads((tmp_path / "hyptraced-report.json").read_text())
    assert report["snapshot"]["fence"]["total"] == snapshot(CAPTURE, "--detail")["fence"]["total"]
    assert report["status"]["collectors"]
    assert report["configuration"] == [
        {"path": "a.conf", "lines": ["[fence]", "idle_after = 2s"]},
        {"path": "a.conf.d/b.conf", "lines": ["[fence]", "idle_after = 3s"]},
    ]
    assert "game" in report["names"]["timelines"]
    assert re.search(r"timelines .*game", run.stdout)


def answer(listener, reply_to):
    """A stand-in for a daemon that root asks, as only that has addresses and incidents."""
    with listener.accept()[0] as client, client.makefile("rb") as requests:
        request = b""
        while byte := requests.read(1):
            request += byte
            if byte in b"\0\n":
                reply = {"parameters": reply_to(json.loads(request[:-1]))}
                client.sendall(json.dumps(reply).encode() + byte)
                request = b""


def test_addresses_are_taken_out_and_the_latest_incident_is_put_in(tmp_path):
    def reply_to(request):
        if request["method"].endswith("Snapshot"):
            return {
                "branches": [{"from": "0x910", "to": "0x91b", "count": 3, "function": "main"}],
                "verdict": "web waited on MMIO 0x9000000, in ffff800080012340.",
                "reason": "host_smc:0x84000000",
                "vms": [{"name": "web"}],
            }
        wanted = (request.get("parameters") or {}).get("id")
        if request["method"].endswith("Incidents"):
            return {"incidents": [{"id": wanted, "why": {}}] if wanted else [{"id": 4}, {"id": 9}]}
        return {"host": {"name": "box"}}

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(tmp_path / "socket"))
        listener.listen()
        threading.Thread(target=answer, args=(listener, reply_to), daemon=True).start()
        report = json.loads(ctl("--socket", tmp_path / "socket", "report", "-o", "-").stdout)
    assert report["snapshot"] == {
        "branches": [{"from": None, "to": None, "count": 3, "function": "main"}],
        "verdict": "web waited on MMIO 0x..., in 0x....",
        "reason": "host_smc:0x84000000",
        "vms": [{"name": "web"}],
    }
    assert report["incident"] == {"id": 9, "why": {}}
    names = report["names"]
    assert (names["host"], names["VMs"], names["functions"]) == (["box"], ["web"], ["main"])


def test_with_no_daemon_the_file_says_why(tmp_path):
    run = ctl("--socket", tmp_path / "none", "report", "-o", tmp_path / "out", status=1)
    why = json.loads((tmp_path / "out").read_text())["missing"]["status"]
    assert str(tmp_path / "none") in why
    assert why in run.stderr
