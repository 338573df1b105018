"""Names, callers and Android's details, and `why` for a stay. All input is constructed."""

import base64
import json
import os
import struct

import pytest

from fence.fence_script import START_MS, Script
from recorder.pftrace import Trace, fields, varint
from support.cli import ctl, find, serve, snapshot, spans
from support.paths import BUILD

SHARE = "__pkvm_host_share_guest"
PREFIX = "__KVM_HOST_SMCCC_FUNC_"


def line(ns, text, cpu=0):
    return f"[{cpu:03}]\t{10 + ns // 10**9:5}.{ns % 10**9:09}: {text}\n"


def stay(ns, length, reason="hvc", leaves="eret_host", vcpu=0, cpu=0):
    return line(ns, f"hyp_enter reason={reason} vcpu={vcpu}", cpu) + line(
        ns + length, f"hyp_exit reason={leaves} vcpu={vcpu}", cpu
    )


def android(ns, length, *inner):
    events = [line(ns + 1 + index, text) for index, text in enumerate(inner)]
    return line(ns, "hyp_enter  ") + "".join(events) + line(ns + length, "hyp_exit  ")


def call(ns, length, number=32, pid=70, function="map", process="web 1", cpu=0):
    text = f"id={number} call_ns={length} pid={pid} tid={pid + 1} function={function}"
    return line(ns, f"hypercall {text} process={process}", cpu)


def name(number, text):
    return line(0, f"hypercall_name id={number} name={text}")


def switch(ns, old, new, state="R+"):
    return (
        f" x-1 [000] {10 + ns / 1e9:.9f}: sched_switch: prev_comm=t{old} prev_pid={old} "
        f"prev_prio=120 prev_state={state} ==> next_comm=t{new} next_pid={new} next_prio=120\n"
    )


def btf(enum, **values):
    """Raw BTF with one enum, by Documentation/bpf/btf.rst."""
    strings = b"\0" + b"".join(text.encode() + b"\0" for text in (enum, *values))
    types = struct.pack("<III", 1, 6 << 24 | len(values), 4) + b"".join(
        struct.pack("<Ii", strings.index(b"\0%s\0" % key.encode()) + 1, value)
        for key, value in values.items()
    )
    sizes = (0, len(types), len(types), len(strings))
    return struct.pack("<HBBI4I", 0xEB9F, 1, 0, 24, *sizes) + types + strings


@pytest.fixture
def write(tmp_path):
    def save(*lines):
        (tmp_path / "trace").write_text("".join(lines))
        return tmp_path / "trace"

    return save


def why(capture, *arguments):
    return json.loads(ctl("--file", capture, "why", *arguments).stdout)


def arguments_of(span):
    return {one["name"]: one["value"] for one in span["arguments"]}


def test_calls_are_summed_by_caller_and_joined_to_their_stays(write):
    capture = write(
        name(32, SHARE),
        *(call(1000, 900), stay(1300, 400), call(2000, 700), stay(2200, 300)),
        *(stay(3000, 50), stay(4000, 60, leaves="eret_guest", vcpu=71)),
        *(call(5000, 800, pid=80, function="other", process="db", cpu=1), stay(5200, 100)),
        call(6000, 100, number=9),
        line(7000, "hypercall_lost count=5"),
    )
    hyp = snapshot(capture)["hyp"]
    assert [(one["number"], one["name"]) for one in hyp["hypercalls"]] == [(32, SHARE), (9, None)]
    keys = ("calls", "call_ns", "max_call_ns", "stays", "hyp_ns")
    share = hyp["hypercalls"][0]
    assert [share["total"][key] for key in keys] == [3, 2400, 900, 2, 700]
    assert share["total"]["p50_ns"] == pytest.approx(800, rel=0.016)
    assert [
        (one["process"], one["pid"], one["function"], *(one["total"][key] for key in keys))
        for one in share["callers"]
    ] == [("web 1", 70, "map", 2, 1600, 900, 2, 700), ("db", 80, "other", 1, 800, 800, 0, None)]
    assert (hyp["lost_hypercalls"], hyp["odd_lines"]) == (5, 0)
    assert [(one["reason"], one["total"]["stays"]) for one in hyp["reasons"]] == [("hvc", 5)]
    stays = [span for span in spans(capture, "--hyp") if span["kind"] == "stay"]
    assert [span["name"] for span in stays] == [SHARE, SHARE, None, "__kvm_vcpu_run", None]
    text = ctl("--file", capture, "snapshot", "--hyp", "--text").stdout
    assert f"Who called {SHARE}" in text and max(map(len, text.splitlines())) <= 80


def test_an_interrupts_call_inside_another_keeps_its_own_stay(write):
    capture = write(call(1000, 5000), call(2000, 900, 7), stay(2300, 100), stay(5000, 300))
    found = snapshot(capture)["hyp"]["hypercalls"]
    assert {one["number"]: one["total"]["hyp_ns"] for one in found} == {32: 300, 7: 100}


def test_a_full_table_of_callers_keeps_the_heaviest_and_the_sum(write):
    calls = [call(1000 * pid, 900 if pid == 1 else 10, pid=pid) for pid in range(1, 101)]
    [share] = snapshot(write(*calls))["hyp"]["hypercalls"]
    assert len(share["callers"]) == 33
    assert (share["callers"][0]["pid"], share["callers"][-1]["process"]) == (1, "(others)")
    assert sum(one["total"]["call_ns"] for one in share["callers"]) == 900 + 99 * 10


@pytest.mark.parametrize(
    "text", ["hypercall id=256", "hypercall id=1 call_ns=-1 pid=1 tid=1 function=f process=p",
             "hypercall_name id=999 name=x", "hypercall_lost", "hypercall"]
)  # fmt: skip
def test_a_malformed_call_is_counted(write, text):
    hyp = snapshot(write(stay(0, 10), line(20, text)))["hyp"]
    assert (hyp["odd_lines"], hyp["hypercalls"]) == (1, [])


def test_names_come_from_the_btf_that_the_user_names(write, tmp_path):
    capture = write(*(android(100 * n, 50, f"host_hcall id={n} invalid=0") for n in (7, 8, 9)))
    values = {f"{PREFIX}{SHARE}": 7, f"{PREFIX}MIN_PKVM": 7, f"__after_{PREFIX}MIN_PKVM": 8}
    (tmp_path / "btf").write_bytes(btf("__kvm_host_smccc_func", **values))

    def names(*options):
        reasons = snapshot(capture, *options)["hyp"]["reasons"]
        return {one["reason"]: one["name"] for one in reasons if one["name"]}

    assert names() == {}
    assert names("--btf", tmp_path / "btf") == {"host_hcall:7": SHARE}
    text = ctl("--file", capture, "--btf", tmp_path / "btf", "snapshot", "--text").stdout
    assert SHARE in text and "host_hcall:8" in text
    write(name(7, "recorded"), capture.read_text())
    assert names("--btf", tmp_path / "btf") == {"host_hcall:7": "recorded"}

    (tmp_path / "x86").write_bytes(btf("other", a=1))
    wrong = {"x86": "has no enum", "trace": "neither BTF", "none": "No such file"}
    for path, words in {**wrong, BUILD / "hyptraced": "neither BTF"}.items():
        assert words in ctl("--file", capture, "--btf", tmp_path / path, "status", status=1).stderr


def test_smcs_have_their_standard_names_beside_the_released_keys(write):
    wanted = {
        0xC4000003: ("host_smc:PSCI_CPU_ON", "PSCI_CPU_ON"),
        0x84000015: ("host_smc:0x84000015", "PSCI_SYSTEM_OFF2"),
        0xFFFFFFFF80008000: ("host_smc:0x80008000", "SMCCC_ARCH_WORKAROUND_1"),
        0xC4000053: ("host_smc:0xc4000053", "TRNG_RND"),
        0x84000063: ("host_smc:0x84000063", "FFA_VERSION"),
        0xC400008D: ("host_smc:0xc400008d", "FFA_MSG_SEND_DIRECT_REQ2"),
        0x84000030: ("host_smc:0x84000030", None),
        0xC2000001: ("host_smc:0xc2000001", None),
    }
    stays = [android(100 * n, 9, f"host_smc id={smc} forwarded=1") for n, smc in enumerate(wanted)]
    reasons = snapshot(write(*stays))["hyp"]["reasons"]
    assert [(one["reason"], one["name"]) for one in reasons] == list(wanted.values())


ABORT = "host_mem_abort esr=0x92000047 addr=0x80001000"
FFA = "host_ffa_call ffa_func=0x84000073 a1=0x1 a2=0x0 a3=0x0 a4=0 handled=1 err=-1"
DETAILS = (
    android(100, 20, "host_hcall id=999 invalid=1"),
    android(200, 30, FFA, "host_smc id=2214592627 forwarded=0"),
    android(300, 10, "vcpu_illegal_trap esr_el2=62300401"),
    android(400, 90, "iommu_idmap from=0x80001000 to=0x80002000 prot=0x3", ABORT),
)


def test_androids_details_reach_the_stream_why_and_the_export(write, tmp_path):
    capture = write(*DETAILS)

    def listed(path):
        found = [span for span in spans(path, "--hyp") if span["arguments"]]
        return [(span["label"], span["name"], arguments_of(span)) for span in found]

    wanted = [
        ("host_hcall:999", None, {"id": "999", "invalid": "1"}),
        ("host_ffa_call", "FFA_MEM_SHARE", {"func_id": "0x84000073", "handled": "1", "err": "-1"}),
        ("host_smc:0x84000073", "FFA_MEM_SHARE", {"id": "2214592627", "forwarded": "0"}),
        ("vcpu_illegal_trap", None, {"esr": "0x62300401"}),
        ("iommu_idmap", None, {"from": "0x80001000", "to": "0x80002000", "prot": "0x3"}),
        ("host_mem_abort", None, {"esr": "0x92000047", "addr": "0x80001000"}),
    ]
    assert listed(capture) == wanted
    assert snapshot(capture)["hyp"]["invalid_hypercalls"] == 1

    text = " ".join(ctl("--file", capture, "why", "--stay", "--text").stdout.split())
    assert "a write by the host faulted at stage 2 (esr=0x92000047 addr=0x80001000)" in text
    assert "Inside: iommu_idmap (from=0x80001000" in text
    assert "refused as invalid" in why(capture, "--at", "10.000000110")["because"]

    ctl("--file", capture, "export", "-o", tmp_path / "out")
    assert Trace(tmp_path / "out").on("Stays")[-1].arguments["addr"] == "0x80001000"
    assert listed(tmp_path / "out") == wanted


@pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to ask as another user")
def test_addresses_and_esrs_are_for_root_only(write):
    with serve(write(*DETAILS)) as server:
        server.path.parent.chmod(0o755)
        server.path.chmod(0o666)

        def everything(user):
            def ask(method, **more):
                request = json.dumps({"method": f"io.hyptraced.{method}", **more})
                os.seteuid(user)
                try:
                    lines = server.exchange(request.encode() + b"\n").splitlines()
                finally:
                    os.seteuid(0)
                return [json.loads(line)["parameters"] for line in lines]

            trace = b"".join(base64.b64decode(one["data"]) for one in ask("Export", more=True))
            replies = ask("Stream", more=True, parameters={"domain": "hyp"}), ask("WhyStay")
            texts = [json.dumps(one) for one in (*replies, ask("Snapshot"))]
            assert all("host_mem_abort" in text for text in texts) and b"host_mem_abort" in trace
            shown = [word in text for text in texts for word in ("0x80001000", "0x92000047")]
            return {*shown, b"0x80001000" in trace, varint(0x80001000) in trace}

        assert (everything(0), everything(65534)) == ({True}, {False})


@pytest.mark.parametrize(
    ("reason", "count"),
    [
        ("host_smc", 1),
        ("host_hcall:999", 1),
        ("host_hcall:99", 0),
        ("ffa_mem_share", 2),
        ("host", 0),
    ],
)
def test_the_stream_filters_by_reason_or_name(write, reason, count):
    found = spans(write(*DETAILS), "--hyp", "--reason", reason)
    assert len([span for span in found if span["kind"] != "second"]) == count


def test_the_addresses_that_abort_most_outlast_a_flood_of_others(write):
    addresses = [0xA000 if n % 10 == 0 and n >= 1000 else (n + 16) << 12 for n in range(3000)]
    aborts = [f"host_mem_abort esr=0x92000007 addr={address:#x}" for address in addresses]
    hyp = snapshot(write(*(android(100 * n, 9, text) for n, text in enumerate(aborts))))["hyp"]
    assert hyp["aborts"][0] == {"address": "0xa000", "esr": "0x92000007", "aborts": 200}
    assert len(hyp["aborts"]) == 16


def test_perfetto_gets_each_stay_as_the_kernels_own_events(write, tmp_path):
    """Its pkvm.hypervisor module reads nothing else. The numbers are ftrace_event.proto's."""
    capture = write(stay(0, 60), stay(100, 70, "host_abort", cpu=1), stay(200, 5, "guest_exit"))
    ctl("--file", capture, "export", "-o", tmp_path / "out")
    packets = map(fields, fields((tmp_path / "out").read_bytes())[1])
    bundles = [fields(bundle) for packet in packets for bundle in packet[1]]
    assert [
        (bundle[1][0], [(event[1][0] - 10**10, max(event)) for event in map(fields, bundle[2])])
        for bundle in bundles
    ] == [
        (0, [(0, 476), (60, 478), (60, 477)]),
        (1, [(100, 476), (170, 480), (170, 477)]),
        (0, [(200, 476), (205, 477)]),
    ]


def test_export_takes_a_range_of_time(write, tmp_path):
    capture = write(*(stay(n * 10**6 + 5, 50) for n in range(10)))

    def starts(*options):
        ctl("--file", capture, "export", "-o", tmp_path / "out", *options)
        return [item.start // 10**6 % 1000 for item in Trace(tmp_path / "out").on("Stays")]

    assert starts("--from", "10.003", "--to", "10.006") == [3, 4, 5]
    assert (starts("--from", "10.008"), starts("--to", "10.002")) == ([8, 9], [0, 1])
    for wrong in (("--from", "11", "--to", "10"), ("--from", "soon"), ("--to", "14:02:11")):
        ctl("--file", capture, "export", "-o", tmp_path / "out", *wrong, status=2)


def test_why_explains_a_stay_that_memory_has_long_lost(write):
    """The second is not even its second's longest, and the scheduler has moved on as well."""
    capture = write(
        switch(0, 4, 5),
        *(stay(100, 30, "smc"), stay(1000, 9000, "host_abort")),
        *(switch(11_000, 5, 6), stay(12_000, 20, "sys")),
        *(stay(100_000 + 30_000 * n, 100 + n % 50) for n in range(40_000)),
        *(switch(2 * 10**9 + n, 6 + n, 7 + n) for n in range(200)),
    )
    longest = why(capture, "--stay")
    assert (longest["stall_ns"], longest["cause"]["kind"]) == (9000, "hypervisor")
    assert [longest["cause"][key] for key in ("name", "process", "tid")] == ["host_abort", "t5", 5]
    assert [span["label"] for span in longest["stay"]["before"]] == ["smc"]
    other = why(capture, "--at", "10.000012")
    assert (other["cause"]["name"], other["cause"]["tid"]) == ("sys", 6)
    assert "at that time" in ctl("--file", capture, "why", "--at", "10.00005", status=1).stderr
    assert "on that CPU" in ctl("--file", capture, "why", "--cpu", "3", status=1).stderr
    with serve(capture) as server:
        assert server.call("WhyStay")["parameters"]["cause"] == longest["cause"]


def test_why_does_not_guess_the_host_thread(write):
    assert why(write(stay(100, 30)), "--stay")["cause"]["tid"] is None
    assert "no stay" in ctl("--file", write(call(0, 9)), "why", "--stay", status=1).stderr


def test_the_stays_that_put_a_vcpu_away_are_not_blamed_on_the_next_thread(write):
    capture = write(
        *(switch(0, 4, 5), stay(100, 30, "guest_exit", vcpu=5), switch(1000, 5, 6)),
        *(stay(2000, 30), stay(900_000, 30)),
    )
    assert why(capture, "--at", "10.000002")["cause"]["tid"] is None
    assert why(capture, "--at", "10.000900")["cause"]["tid"] == 6


def test_why_names_the_vcpus_that_a_stay_delayed(write):
    def kvm(ns, tid, text):
        return f" t{tid}-{tid} [000] {10 + ns / 1e9:.9f}: {text}\n"

    entry = "kvm_entry: PC: 0x0000000000001000"
    leave = "kvm_exit: IRQ: HSR_EC: 0x0000 (UNKNOWN), PC: 0x0000000000001000"
    capture = write(
        *(switch(0, 4, 5), kvm(10, 5, entry), kvm(20, 5, leave), switch(1000, 5, 6)),
        stay(10**6, 30 * 10**6, "guest_exit", vcpu=6),
        *(switch(40 * 10**6, 6, 5, "S"), kvm(41 * 10**6, 5, entry), kvm(42 * 10**6, 5, leave)),
    )
    vcpus = why(capture, "--stay")["stay"]["vcpus"]
    assert [(one["tid"], one["own"], one["delay_ns"]) for one in vcpus] == [
        (6, True, 30 * 10**6),
        (5, False, 30 * 10**6),
    ]


@pytest.mark.parametrize(("cpu", "delay_ns"), [(2, 4 * 10**6), (3, None)])
def test_a_late_frame_was_delayed_only_if_its_path_needed_that_cpu(tmp_path, cpu, delay_ns):
    scene = Script(tmp_path)
    scene.with_bpf()
    for seq in range(1, 6):
        scene.commit(seq * 10 - 5, seq)
    scene.fence(51, "game-60", "init", (5, 1), cpu=2)
    scene.commit(55, 8, (5, 1))
    scene.fence(75, "game-60", "signaled", (5, 1), cpu=2)
    scene.end(90)
    start_ns = (START_MS + 62) * 10**6
    ran = "prev_comm=i prev_pid=9 prev_prio=120 prev_state=S ==> next_comm={} next_pid={} next_prio=120"
    scene.event(50, "i-9", "sched_switch", ran.format("game", 60), cpu=2)
    scene.lines.append((start_ns, stay(start_ns - 10**10, 4 * 10**6, cpu=cpu).strip()))
    frames = scene.why("--stay")["stay"]["frames"]
    assert find(frames, vblank_seq=8)["delay_ns"] == delay_ns
