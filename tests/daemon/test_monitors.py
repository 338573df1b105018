"""check, /health and the metrics, as Nagios and Prometheus take them."""

import contextlib
import json
import re
import socket
import subprocess
import urllib.error
import urllib.request

import pytest

from kvm.kvm_text import IRQ, Host
from support.cli import ctl, find, serve, wait_for
from support.paths import EXAMPLES, SOURCE

PERFORMANCE = r"( '\w+'=[\d.]+s?(;(@[\d.]+:|@~:[\d.]+)?){2})+"


def stays(path, *lengths_us, reason=b"hvc"):
    """A capture with a stay in each second, and two quiet seconds after them."""
    lines = [
        b"[000]\t%d.000000: hyp_enter reason=%s vcpu=0\n" % (10 + i, reason)
        + b"[000]\t%d.%06d: hyp_exit reason=eret_host vcpu=0\n" % (10 + i, length)
        for i, length in enumerate([*lengths_us, 0, 0])
    ]
    path.write_bytes(b"".join(lines))
    return path


@pytest.mark.parametrize(
    "length_us, status, verdict, http",
    [(9_999, 0, "ok", 200), (10_000, 1, "warning", 200), (150_000, 2, "critical", 503)],
)
def test_check_and_health_agree(tmp_path, length_us, status, verdict, http):
    with serve(stays(tmp_path / "trace", length_us)) as server:
        first = ctl("--socket", server.path, "check", status=status).stdout.splitlines()[0]
        head, _, body = server.exchange(b"GET /health HTTP/1.1\r\n\r\n").partition(b"\r\n\r\n")
        ctl("--socket", server.path, "check", "--problem", status=min(status, 1))
    assert re.fullmatch(rf"HYPTRACED {verdict.upper()}: [^|]+ \|{PERFORMANCE}", first)
    assert f" 'long_stay'={length_us / 1e6}s;@0.01:;@0.1:" in first
    assert (int(head.split()[1]), json.loads(body)["verdict"]) == (http, verdict)


def test_hardware_that_is_not_there_is_healthy(tmp_path):
    health = json.loads(ctl("--file", stays(tmp_path / "trace", 5), "check", "--json").stdout)
    assert find(health["rules"], rule="stuck_fence")["value"] is None
    assert {rule["verdict"] for rule in health["rules"]} == {"ok"}


def test_a_source_that_is_blind_is_unknown(tmp_path):
    """Jobs are queued, but the event that would tell of their end is not traced."""
    (tmp_path / "trace").write_text(
        "app-7 [000] ..... 5.000000: amdgpu_cs_ioctl: sched_job=1, timeline=gfx, context=9,"
        " seqno=1, ring_name=gfx, num_ibs=1\n"
    )
    run = ctl("--file", tmp_path / "trace", "check", status=3)
    assert run.stdout.startswith("HYPTRACED UNKNOWN: stuck fences and jobs: cannot tell")


def test_a_rule_of_ones_own_finds_the_worst_item(tmp_path):
    (tmp_path / "conf").write_text(
        "[rule busy]\nfield = hyp.reasons[].total.stays\ncritical = 3\n"
        "[rule long_stay]\nenabled = no\n"
    )
    trace = stays(tmp_path / "trace", 50_000, reason=b"a|b")
    lines = ctl("--file", trace, "--config", tmp_path / "conf", "check", status=2).stdout
    assert "busy is critical: hyp.reasons[].total.stays: 3 on reason a/b, limit 3\n" in lines
    assert "long_stay" not in lines


def in_range(text, value):
    """Whether a range of the plugin guidelines, [@]start:end with ~ for no end, alerts."""
    start, end = text.removeprefix("@").split(":")
    inside = (start == "~" or value >= float(start)) and (not end or value <= float(end))
    return inside == text.startswith("@")


@pytest.mark.parametrize("bad_when", ["high", "low"])
@pytest.mark.parametrize("level", [2, 3, 4])
def test_nagios_ranges_agree_with_the_rules(tmp_path, bad_when, level):
    (tmp_path / "conf").write_text(
        f"[rule own]\nfield = hyp.total.stays\ncritical = {level}\nbad_when = {bad_when}\n"
    )
    broken = level <= 3 if bad_when == "high" else level >= 3
    trace = stays(tmp_path / "trace", 5)
    text = ctl("--file", trace, "--config", tmp_path / "conf", "check", status=2 * broken).stdout
    assert in_range(re.search(r"'own'=3;;(\S+)", text)[1], 3) == broken


@pytest.mark.parametrize(
    "rule, status",
    [
        ("field = hyp.total.hyp_share\nwarning = 20", 3),
        ("field = hyp.total.hyp_share\nwarning = 150%", 3),
        ("field = hyp.total.coverage\nwarning = 90\nbad_when = low", 3),
        ("field = hyp.vcpus[].total.wait_share\ncritical = 25", 3),
        ("field = hyp.state\nequals = off\ncritical = 2", 3),
        ("field = hyp.total.hyp_share\nwarning = 0.01%\ncritical = 50", 1),
        ("field = hyp.total.hyp_share\nwarning = 100%", 0),
        ("field = hyp.total.stays\nwarning = 20", 0),
    ],
)
def test_a_level_out_of_reach_is_unknown(tmp_path, rule, status):
    (tmp_path / "conf").write_text(f"[rule own]\n{rule}\n")
    trace = stays(tmp_path / "trace", 5000)
    text = ctl("--file", trace, "--config", tmp_path / "conf", "check", status=status).stdout
    assert ("is never more than 1" in text) == (status == 3)


def test_check_fails_as_a_plugin_must(tmp_path):
    assert ctl("--socket", tmp_path / "none", "check", status=2).stdout.startswith("HYPTRACED CRIT")
    assert ctl("--file", tmp_path / "none", "check", status=3).stdout.startswith("HYPTRACED UNKN")
    ctl("check", "--nonsense", status=3)


def samples(text):
    subprocess.run(["promtool", "check", "metrics"], input=text.encode(), check=True)
    pairs = [line.rsplit(" ", 1) for line in text.split("\n")[:-1] if not line.startswith("#")]
    assert len(dict(pairs)) == len(pairs)
    return {name: float(value) for name, value in pairs}


def test_a_histogram_counts_exactly(tmp_path):
    lengths_us = [1, 2, 4, 5, 65, 66, 1048, 1049, 999_999]
    found = samples(ctl("--file", stays(tmp_path / "trace", *lengths_us), "metrics").stdout)
    name = "hyptraced_hyp_stay_duration_seconds"
    buckets = {key: count for key, count in found.items() if key.startswith(name + "_bucket")}
    assert len(buckets) == 14
    for key, count in buckets.items():
        assert count == sum(us / 1e6 <= float(key.split('"')[1]) for us in [*lengths_us, 0, 0])
    assert found[name + "_count"] == found["hyptraced_hyp_stays_total"] == 11
    assert found[name + "_sum"] == sum(lengths_us) / 1e6


@pytest.mark.parametrize("capture", sorted(EXAMPLES.glob("*.gz")), ids=lambda path: path.name)
def test_histograms_are_cumulative_and_labels_are_few(capture):
    found = samples(ctl("--file", capture, "metrics").stdout)
    series = {}
    for key, count in found.items():
        if "_bucket{" in key:
            name = re.sub(r',?le="[^"]+"', "", key).replace("_bucket", "_count").removesuffix("{}")
            series.setdefault(name, []).append(count)
    assert series
    for name, counts in series.items():
        assert counts == sorted(counts) and counts[-1] == found[name]
    assert not [key for key in found if re.search(r"[{,](pid|tid|id|fence|seqno)=", key)]


def test_a_name_stays_one_label_and_the_unknown_has_no_sample(tmp_path):
    found = samples(
        ctl("--file", stays(tmp_path / "t", 5, reason=b'a"\\\x7f\xc3'), "metrics").stdout
    )
    assert found['hyptraced_hyp_reason_stays_total{reason="a\\"\\\\\\\\x7f\\\\xc3"}'] == 3
    assert not [key for key in found if key.startswith("hyptraced_fence_stuck")]


def test_polling_changes_nothing():
    with serve(EXAMPLES / "late-frames.txt.gz") as server:
        rounds = [[server.call(m) for m in ("Snapshot", "Metrics", "Health")] for _ in range(3)]
    assert rounds[0] == rounds[1] == rounds[2]


def test_a_textfile_never_replaces_or_follows_a_link(tmp_path):
    (tmp_path / "mine").write_text("mine")
    (tmp_path / "link").symlink_to("mine")
    capture = EXAMPLES / "late-frames.txt.gz"
    run = ctl("--file", capture, "metrics", "--textfile", tmp_path / "link", status=1)
    assert "no plain file" in run.stderr
    assert (tmp_path / "link").read_text() == "mine"


def test_a_textfile_is_replaced_whole_and_emptied_when_the_daemon_is_gone(tmp_path):
    folder = tmp_path / "textfiles"
    folder.mkdir()
    with serve(stays(tmp_path / "trace", 5)) as server:
        ctl("--socket", server.path, "metrics", "--textfile", folder / "h.prom")
        assert samples((folder / "h.prom").read_text())["hyptraced_hyp_stays_total"] == 3
    ctl("--socket", server.path, "metrics", "--textfile", folder / "h.prom", status=1)
    assert [(path.name, path.read_text()) for path in folder.iterdir()] == [("h.prom", "")]


def test_the_example_alerts():
    subprocess.run(["promtool", "test", "rules", SOURCE / "tests/daemon/alerts.yml"], check=True)


def test_the_example_alerts_name_real_metrics(tmp_path):
    starved = Host().run(1).log(IRQ).wait(("hog", 9, 50)).run(1).save(tmp_path / "trace")
    captures = EXAMPLES / "four-vms.txt.gz", starved
    text = "".join(ctl("--file", capture, "metrics").stdout for capture in captures)
    for name in re.findall(r"hyptraced_\w+", (SOURCE / "conf/alerts.yml").read_text()):
        assert f"# TYPE {name} " in text


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def running(*command):
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


def test_a_real_prometheus_scrapes_it_and_its_alert_fires(tmp_path):
    proxy, web = free_port(), free_port()
    (tmp_path / "prometheus.yml").write_text(f"""
        global: {{scrape_interval: 1s, evaluation_interval: 1s}}
        rule_files: [{SOURCE / "conf/alerts.yml"}]
        scrape_configs:
          - job_name: hyptraced
            static_configs: [targets: ["127.0.0.1:{proxy}"]]""")

    def firing():
        with contextlib.suppress(urllib.error.URLError, ConnectionError):
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with opener.open(f"http://127.0.0.1:{web}/api/v1/alerts", timeout=30) as reply:
                return [a for a in json.load(reply)["data"]["alerts"] if a["state"] == "firing"]

    with (
        serve(stays(tmp_path / "trace", 150_000)) as server,
        running("socat", f"TCP-LISTEN:{proxy},bind=127.0.0.1,fork", f"UNIX:{server.path}"),
        running(
            "prometheus",
            f"--config.file={tmp_path}/prometheus.yml",
            f"--storage.tsdb.path={tmp_path}/data",
            f"--web.listen-address=127.0.0.1:{web}",
        ),
    ):
        (alert,) = wait_for(firing, 120, "an alert", 0.3)
    assert (alert["labels"]["alertname"], alert["labels"]["rule"]) == (
        "HyptracedCritical",
        "long_stay",
    )
