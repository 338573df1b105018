"""Who took a real QEMU guest's time, on Debian's own kernel with the default configuration."""

import json
import struct

import pytest

from kvm.kvm_guest import warm
from kvm.outcome import CGROUP, Outcome, paused_vm, tell
from kvm.real_prometheus import dashboard_queries, unanswered
from support.cli import ctl, find
from support.machine import STOCK
from support.vmm import HALTING

MACHINE = STOCK
SPIN = "chrt -f 20 timeout {} chrt -f 10 /tmp/hog -c 'while :; do :; done' || true"
LIMIT_READS = f"echo $(</sys/block/vda/dev) riops={{}} >{CGROUP}/io.max"
ACCOUNTED = "-p IOAccounting=yes"
UUID = "c7a5fdbd-edaf-9455-926a-d65c16db1809"
DOMAIN = f"""<domain type="kvm"><name>by-libvirt</name><uuid>{UUID}</uuid>
    <memory unit="MiB">32</memory><cpu mode="host-passthrough"/>
    <os><type arch="aarch64" machine="virt">hvm</type><kernel>/tmp/halting</kernel></os>
    <features><gic version="3"/></features></domain>"""
TOUCHES_8_MIB = [
    0xD2A81000,  # 1: mov x0, #0x40800000
    0xF9000000,  # 2: str x0, [x0]
    0x91400400,  # add x0, x0, #0x1000
    0x36C7FFC0,  # tbz w0, #24, 2b
    0x17FFFFFC,  # b 1b
]
STARTS_VIRTIO_NET = [
    0xD2A14005,  # mov x5, #0xa000000
    0xF287C005,  # movk x5, #0x3e00         the first device's legacy registers
    0x52820001,  # mov w1, #0x1000
    0xB90028A1,  # str w1, [x5, #0x28]      GuestPageSize
    0x52802002,  # mov w2, #256
    0x52A00083,  # mov w3, #0x40000
    0x11400463,  # add w3, w3, #0x1000
    0xB90038A2,  # str w2, [x5, #0x38]      QueueNum
    0xB90040A3,  # str w3, [x5, #0x40]      QueuePFN
    0x52800021,  # mov w1, #1
    0xB90030A1,  # str w1, [x5, #0x30]      QueueSel: transmit
    0x11004063,  # add w3, w3, #16
    0xB90038A2,  # str w2, [x5, #0x38]
    0xB90040A3,  # str w3, [x5, #0x40]
    0x528000E1,  # mov w1, #7
    0xB90070A1,  # str w1, [x5, #0x70]      Status: the driver is ready
]
ISB = struct.pack("<I", 0xD5033FDF)
NOTIFY = struct.pack("<I", 0xB90050A1)  # str w1, [x5, #0x50]; the halting loop has 1 in w1


@pytest.fixture(scope="module")
def started(guest):
    guest.restart()
    status = find(guest.ctl("status")["collectors"], collector="kvm")
    assert (status["state"], status["provider"]) == ("running", "BPF on KVM's tracepoints")
    warm(guest)
    guest.run("cp /usr/bin/dash /tmp/hog")
    return guest


@pytest.fixture
def calm(started):
    """The last test's alarm is over, and so is the pause between two incidents."""
    started.run("sleep 65; hyptracectl check")
    return started


def waited(vm):
    return f"cut -d' ' -f2 /proc/{vm.pid}/task/{vm.vcpu_tids[0]}/schedstat"


def polled(vm):
    return f"echo $(($(cat /sys/kernel/debug/kvm/{vm.pid}-*/halt_poll_{{success,fail}}_ns | paste -sd+)))"


def check_alarm(guest, seen, rule, verdict, words):
    """It is the only one, and has the same words in `check`, the journal and an incident."""
    assert list(seen.alarms()) == [(rule, verdict)]
    assert words in seen.alarms()[rule, verdict]
    assert words in guest.journal()
    guest.until(lambda reply: words in json.dumps(reply), "incidents")


def test_two_healthy_vms_raise_nothing_and_fill_the_dashboard(started, tmp_path):
    with (
        paused_vm(started, period_us=50_000) as web,
        paused_vm(started, "db", period_us=50_000) as db,
    ):
        seen = Outcome(started, web, f"{tell(db, 'cont')}; sleep 25", calm_s=5)
    assert (seen.alarms(), seen.diff(), seen.diff("disk")) == ({}, "within noise", "within noise")
    assert seen.why["verdict"].startswith("web lost little")
    assert seen.why["remedy"] is None
    assert seen.vm["whole"]["total"]["threads_cpu_ns"] is not None
    assert seen.vm["whole"]["total"]["io_pressure_share"] < 0.01
    assert unanswered(seen.metrics, [*dashboard_queries(), "absent_name"], tmp_path) == [
        "absent_name"
    ]


def test_polling_is_kvms_own_count(started):
    with paused_vm(started, period_us=200) as web:
        seen = Outcome(started, web, f"{tell(web, 'stop')}; sleep 0.2", calm_s=0.5)
        truth = int(started.run(polled(web)))
    assert truth > 10e6
    assert seen.vm["total"]["poll_ns"] == pytest.approx(truth, rel=0.01)


def test_a_real_time_process(started):
    with paused_vm(started, period_us=2000) as web:
        script = SPIN.format(0.4) + "; sleep 0.05"
        seen = Outcome(started, web, script, truth=waited(web), calm_s=0.3)
    assert (seen.cause, seen.diff()) == (("process", "hog"), "lost more")
    assert seen.added("wait_ns") == pytest.approx(seen.truth, rel=0.05)
    rows = seen.vm["waited_behind"]
    assert sum(row["total"]["wait_ns"] for row in rows) == seen.vm["total"]["wait_ns"]
    assert find(rows, name="hog")["total"]["wait_ns"] == pytest.approx(0.4e9, rel=0.05)
    assert 'waited_behind_seconds_total{vm="web",uuid="",pod="",culprit="hog"' in seen.metrics


def test_its_own_limit(calm):
    throttled = f"awk '/^throttled_usec/ {{ print $2 \"000\" }}' {CGROUP}/cpu.stat"
    with paused_vm(calm, runs="spin", unit="-p CPUQuota=100%") as web:
        script = f"echo 1000 100000 >{CGROUP}/cpu.max; sleep 22"
        seen = Outcome(calm, web, script, truth=throttled, calm_s=0.2)
    assert (seen.cause, seen.diff()) == (("limit", "web.service"), "lost more")
    assert seen.added("throttled_ns") == pytest.approx(seen.truth, rel=0.1)
    assert "CPUQuota" in seen.why["remedy"]
    check_alarm(calm, seen, "vcpu_starved", "critical", "vm web, on its own CPU limit")


def test_the_freezer_is_an_alarm_and_no_exits_time(calm):
    with paused_vm(calm) as web:
        seen = Outcome(
            calm,
            web,
            f"echo 1 >{CGROUP}/cgroup.freeze; sleep 22",
            then=f"echo 0 >{CGROUP}/cgroup.freeze; sleep 1; hyptracectl snapshot >thawed.json",
        )
    assert (seen.cause, seen.vm["state"]) == (("paused", "frozen"), "frozen")
    assert seen.added("frozen_ns") == pytest.approx(22e9, rel=0.02)
    assert "has been stopped" in find(seen.why["evidence"], topic="now")["text"]
    assert seen.diff() == "lost more"
    thawed = json.loads(calm.run("cat /tmp/thawed.json"))
    assert find(thawed["hyp"]["vms"], pid=web.pid)["total"]["max_exit_ns"] < 0.1e9
    check_alarm(calm, seen, "vcpu_blocked", "critical", "vm web, stopped by a signal")


def test_a_pause_and_a_vcpu_that_is_off_are_no_stall(calm):
    with paused_vm(calm, qemu="-smp 2") as web:
        seen = Outcome(calm, web, f"sleep 25; {tell(web, 'stop')}; sleep 22")
    assert (seen.cause, seen.vm["state"]) == (("paused", "paused"), "paused")
    assert seen.added("offline_ns") >= 24e9
    assert seen.added("paused_ns") == pytest.approx(2 * 22e9, rel=0.05)
    assert seen.vm["total"]["lost_share"] < 0.01
    assert (seen.alarms(), seen.diff()) == ({}, "within noise")


def test_a_vm_that_never_ran_is_listed_with_its_uuid(started):
    with paused_vm(started, "asleep", qemu=f"-uuid {UUID}"):
        vms = started.until(lambda r: any(vm["uuid"] for vm in r["hyp"]["vms"]))["hyp"]["vms"]
    vm = find(vms, name="asleep")
    assert (vm["state"], vm["uuid"], vm["vcpus"]) == ("dormant", UUID, 1)


def test_a_neighbour_live_and_in_a_recording(started):
    with paused_vm(started) as web, paused_vm(started, "noisy", runs="spin") as noisy:
        started.until(lambda reply: any(vm["name"] == "noisy" for vm in reply["hyp"]["vms"]))
        started.run("hyptracectl record -o /tmp/first.txt.gz -- sleep 0.1 || true")
        tid = noisy.vcpu_tids[0]
        burst = f"{tell(noisy, 'cont')}; sleep 0.4; chrt -o -p 0 {tid}; {tell(noisy, 'stop')}"
        # No recording can date a wait that began before it, so web first gets a few turns.
        burst = f"sleep 0.05; {burst}"
        seen = Outcome(
            started,
            web,
            f"""chrt -a -f -p 10 {noisy.pid}; chrt -f -p 5 {tid}; chrt -f -p 50 $BASHPID
            hyptracectl record -o beside.txt.gz -- bash -c "{burst}" >/dev/null 2>&1; sleep 1""",
            then="cp beside.txt.gz /host",
        )
    assert seen.cause == ("vm", "noisy")
    replayed = json.loads(
        ctl("--file", started.share / "beside.txt.gz", "why", "--vm", "web").stdout
    )
    assert (replayed["cause"]["kind"], replayed["cause"]["name"]) == ("vm", "noisy")


@pytest.mark.matrix
@pytest.mark.parametrize("kind, name", [("process", "hog"), ("vm", "noisy")])
def test_a_lasting_culprit_is_an_alarm(calm, kind, name):
    """Two bursts keep a quarter of each 10 s taken, with the least spinning."""
    with paused_vm(calm) as web, paused_vm(calm, "noisy", runs="spin") as noisy:
        burst = SPIN.format(3.3)
        if kind == "vm":
            burst = f"""chrt -a -f -p 10 {noisy.pid}; chrt -f -p 5 {noisy.vcpu_tids[0]}
                {tell(noisy, "cont")}; sleep 3.3; {tell(noisy, "stop")}"""
        # The scheduler keeps 5% for ordinary threads, which would be enough for this vCPU.
        script = f"""chrt -f -p 1 {web.vcpu_tids[0]}; chrt -f -p 50 $BASHPID
            {burst}; sleep 5.5; {burst}; sleep 4"""
        seen = Outcome(calm, web, script, truth=waited(web))
    assert (seen.cause, seen.diff()) == ((kind, name), "lost more")
    assert seen.added("wait_ns") == pytest.approx(seen.truth, rel=0.05)
    words = f"behind the {'VM' if kind == 'vm' else kind} {name}"
    assert f"of its time, mostly waiting {words}." in seen.text
    check_alarm(calm, seen, "vcpu_starved", "warning", f"vm web, {words}")


@pytest.mark.matrix
def test_swap(calm):
    (calm.share / "toucher").write_bytes(struct.pack("<5I", *TOUCHES_8_MIB))
    calm.run("""cp toucher /tmp; fallocate -l 96M /swap; chmod 600 /swap; mkswap -q /swap
        swapon /swap; echo 0 >/proc/sys/vm/page-cluster""")
    loader = "-device loader,file=/tmp/toucher,addr=0x40400000,force-raw=on,cpu-num=0"
    with paused_vm(calm, unit=ACCOUNTED, qemu=loader) as web:
        seen = Outcome(
            calm,
            web,
            f"""{tell(web, "stop")}
            for _ in 1 2; do echo 64M swappiness=max >{CGROUP}/memory.reclaim || true; sleep 1; done
            {tell(web, "cont")}; {LIMIT_READS.format(5)}; sleep 40""",
            then=f"{tell(web, 'stop')} & {LIMIT_READS.format('max')}; wait",
            calm_s=0.2,
        )
    calm.run("swapoff /swap; rm /swap")
    assert (seen.cause, seen.diff()) == (("memory", "page faults"), "lost more")
    whole = seen.vm["whole"]["last_10s"]
    assert whole["io_pressure_share"] > 0.8
    assert whole["disk_wait_ns"] == 0
    assert seen.added("paused_ns") > 2e9
    assert "MemorySwapMax" in seen.why["remedy"]
    check_alarm(calm, seen, "vcpu_blocked", "critical", "vm web, blocked in page faults")


@pytest.mark.matrix
def test_a_slow_disk_is_no_idle_guest(calm):
    """The monitor asks for the reads, as the halting guest has no driver."""
    calm.run("dd if=/dev/urandom of=/disk bs=1M count=4 status=none conv=fsync")
    drive = "-drive if=none,id=disk,file=/disk,format=raw,cache=none,aio=threads"
    with paused_vm(calm, period_us=50_000, unit=ACCOUNTED, qemu=drive) as web:
        reads = "\n".join(f'qemu-io disk "aio_read -q {64 * i}k 4k"' for i in range(60))
        script = f"{LIMIT_READS.format(1)}; {tell(web, reads)} & sleep 48"
        seen = Outcome(calm, web, script, then=LIMIT_READS.format("max"), calm_s=5)
    assert (seen.cause[0], seen.why["inferred"], seen.diff("disk")) == ("disk", True, "lost more")
    assert "io.max" in seen.why["remedy"]
    assert "of its time while its VMM waited for disk I/O" in seen.text
    assert seen.vm["whole"]["total"]["threads_cpu_ns"] > 0
    check_alarm(calm, seen, "vm_disk_wait", "warning", "% on vm web, process qemu")


@pytest.mark.matrix
def test_a_vhost_workers_time_is_the_vms(started):
    """After each halt the guest notifies its transmit queue, which only the worker sees."""
    started.run("modprobe -a tun vhost_net")
    program = struct.pack("<16I", *STARTS_VIRTIO_NET) + HALTING["arm64"](2000).replace(
        ISB, NOTIFY, 1
    )
    net = "-netdev tap,id=tap,script=no,downscript=no,vhost=on,vhostforce=on"
    with paused_vm(
        started, runs=program, qemu=f"{net} -device virtio-net-device,netdev=tap"
    ) as web:
        worker = f"$(dirname $(grep -l ^vhost /proc/{web.pid}/task/*/comm))"
        seen = Outcome(
            started, web, "sleep 10", truth=f"cut -d' ' -f1 {worker}/schedstat", calm_s=5
        )
    ours = (
        seen.vm["whole"]["total"]["threads_cpu_ns"]
        - seen.before["whole"]["total"]["threads_cpu_ns"]
    )
    print(ours, seen.truth)
    assert seen.truth > 10e6
    # The threads are read every 2 s, so ours is of 8 to 12 s.
    assert ours == pytest.approx(seen.truth, rel=0.25)


@pytest.mark.matrix
def test_libvirts_vm_has_its_name_and_uuid(started):
    (started.share / "halting").write_bytes(HALTING["arm64"](50_000))
    (started.share / "domain.xml").write_text(DOMAIN)
    metrics = started.run(
        """cp halting domain.xml /tmp; cd /tmp; mkdir -p /etc/libvirt /var/{lib,log,cache}/libvirt/qemu
        printf '%s\\n' 'user = "root"' 'group = "root"' 'security_driver = "none"' \\
            'stdio_handler = "file"' 'namespaces = []' 'remember_owner = 0' >/etc/libvirt/qemu.conf
        mount --bind /run /var/run; echo 'auth_unix_rw = "none"' >/etc/libvirt/libvirtd.conf
        systemd-sysusers --inline 'u libvirt-qemu -' 'g kvm -' >&2
        systemd-run -q -u libvirt -p Type=notify /usr/sbin/libvirtd
        virsh -q -c qemu:///system create domain.xml >&2 || { journalctl -u libvirt >&2; false; }
        sleep 6; hyptracectl metrics; hyptracectl snapshot --vm by-libvirt >/host/after.json
        virsh -q -c qemu:///system destroy by-libvirt >&2; systemctl stop libvirt; umount /var/run""",
        timeout=150,
    )
    labels = f'{{vm="by-libvirt",uuid="{UUID}",pod=""}}'
    assert f"hyptraced_hyp_vm_halts_total{labels}" in metrics
    assert f"hyptraced_hyp_vm_io_pressure_seconds_total{labels}" in metrics
    assert find(started.ctl("snapshot")["hyp"]["vms"], name="by-libvirt")["vmm"] == "qemu"
