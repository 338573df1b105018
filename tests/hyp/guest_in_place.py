"""The hypervisor's ring, read in place: the default source."""

import re

from kvm.kvm_guest import ended
from support.cli import find
from support.guest import EVERY_EVENT, under_test
from support.vmload import loads

REMOTE = "/sys/kernel/tracing/remotes/hypervisor"
EVENT = re.compile(r"^\[(\d+)\]\s+(\d+\.\d{6})(\d*): (hyp_\w+ reason=\w+ vcpu=\d+)", re.M)


def reads_in_place(reply):
    hyp = reply["hyp"]
    return (hyp["state"], hyp["last_1s"]["coverage"]) == ("running", 1) and (
        "in place" in hyp["provider"]
    )


def check_exits_are_seen(guest):
    """KVM's own count of a VM's exits is the truth."""
    guest.until(reads_in_place)
    (load,) = loads(guest.run("vmload --cpu 1 --exits 30"))

    ended(guest, load)

    def agree(reply):
        total = find(reply["hyp"]["vcpus"], tid=load["tid"])["total"]
        return total["traced_exits"] == total["guest_exits"] >= 30

    return guest.until(agree, "snapshot --detail")["hyp"]


def test_it_gives_the_same_events_as_the_text_on_four_cpus(guest):
    guest.restart()
    # Nothing is consumed, so the pipe still has all that was recorded.
    guest.run(f"""
        hyptracectl record -o recorded.txt -- bash -c '
            for cpu in 0 1 2 3; do vmload --cpu $cpu --exits 100 --halt-us 500 & done; wait
            echo 0 >/sys/devices/system/cpu/cpu3/online; echo 1 >/sys/devices/system/cpu/cpu3/online'
        systemd-run -q --unit peer -p StandardOutput=truncate:/tmp/text cat {REMOTE}/trace_pipe""")
    hyp = guest.until(lambda reply: reply["hyp"]["last_1s"]["coverage"] == 0)["hyp"]
    assert hyp["state"] == "degraded" and "takes events away" in hyp["reason"]
    assert (hyp["resolution_ns"], hyp["total"]["lost_events"]) == (1, 0)
    guest.run("sleep 0.5; systemctl stop peer; cp /tmp/text .")

    ours, theirs = (EVENT.findall((guest.share / n).read_text()) for n in ("recorded.txt", "text"))
    assert sum(nanoseconds != "000" for _, _, nanoseconds, _ in ours) > len(ours) / 2
    for cpu in range(4):
        read, printed = ([(e[1], e[3]) for e in one if int(e[0]) == cpu] for one in (ours, theirs))
        start = printed.index(read[0])
        assert len(read) > 2000 and read == printed[start : start + len(read)]
    assert any("reason=psci" in event[3] for event in ours)


def test_it_goes_on_after_that_reader_has_mixed_up_the_pages(guest):
    guest.configure(EVERY_EVENT)
    guest.run("systemctl reload hyptraced")
    assert check_exits_are_seen(guest)["total"]["gaps"] >= 4


def test_a_reset_is_a_gap(guest):
    gaps = guest.ctl("snapshot")["hyp"]["total"]["gaps"]
    guest.run(f"echo >{REMOTE}/trace")
    guest.until(lambda reply: reply["hyp"]["total"]["gaps"] == gaps + 4)
    # Else the last whole second may be one from before the gap, and the VM would run in it.
    guest.run("sleep 1.4")
    assert check_exits_are_seen(guest)["total"]["gaps"] == gaps + 4


def test_seen_plus_lost_is_written(guest):
    guest.configure(EVERY_EVENT, under_test("[hyp]\nring_size = 31K\nevents = selftest"))
    guest.run("systemctl reload hyptraced")
    guest.until(lambda reply: "31 KiB" in reply["hyp"]["provider"] and reads_in_place(reply))
    # The daemon is held up for part of it, so that the ring surely overflows.
    guest.run(f"""
        taskset -pc 1 $BASHPID; write() {{ for ((i = 0; i < $1; i++)); do echo $i; done; }}
        exec >{REMOTE}/write_event
        write 500
        systemctl kill -s STOP hyptraced; write 3000; systemctl kill -s CONT hyptraced
        write 500""")

    def accounted(hyp):
        return sum(event["count"] for event in hyp["other_events"]) + hyp["total"]["lost_events"]

    hyp = guest.until(lambda reply: accounted(reply["hyp"]) >= 4000)["hyp"]
    assert find(hyp["other_events"], name="selftest")["count"] > 1000
    assert accounted(hyp) == 4000 and hyp["total"]["lost_events"] > 1000
