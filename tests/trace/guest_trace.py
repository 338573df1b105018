"""The live source on real rings, fed by a known number of system calls."""

import re

import pytest

from support.cli import wait_for

INSTANCE = "/sys/kernel/tracing/instances/hyptraced-kvm"
CPU3 = "/sys/devices/system/cpu/cpu3/online"
EVENT = re.compile(r"(\S+)-(\d+) +\((.*)\) \[(\d+)\] \S+ +([\d.]+): sys_enter_ioctl: .* arg: (\w+)")


class Watch:
    def __init__(self, guest, arguments=""):
        self.guest = guest
        self.job = guest.start(f"echo $BASHPID >watch.pid; exec ringwatch {arguments}")
        self.until(lambda: "# idle" in self.job.stdout)

    def until(self, condition):
        wait_for(condition, what=f"the condition, after {self.job.stderr}", interval=0.1)

    def signal(self, name):
        self.guest.run(f"kill -{name} $(cat watch.pid)")

    def refresh(self):
        """(vblanks, repairs, drains)"""
        count = self.job.stdout.count("# refreshed")
        self.signal("USR1")
        self.until(lambda: "# idle" in "".join(self.job.stdout.split("# refreshed")[count + 1 :]))
        return tuple(
            map(int, re.findall(r"vblanks (\d), repairs (\d+), drains (\d+)", self.job.stdout)[-1])
        )

    def events(self):
        return EVENT.findall(self.job.stdout)

    def losses(self):
        return [int(count) for count in re.findall(r"lost=(-?\d+)", self.job.stdout)]


@pytest.fixture
def watch(guest):
    running = Watch(guest)
    yield running
    if not running.job.done():
        running.signal("TERM")
        running.job.wait()
    assert guest.attempt(f"test -e {INSTANCE}").status == 1


def test_events_come_whole_and_in_order_and_idleness_costs_nothing(guest, watch):
    guest.run("for cpu in 0 1 2; do taskset -c $cpu ringwatch 1000 & done; wait")
    watch.until(lambda: len(watch.events()) == 3000)
    for cpu in range(3):
        assert [int(event[5], 16) for event in watch.events() if int(event[3]) == cpu] == [
            *range(1000)
        ]
    assert {event[0] for event in watch.events()} == {"ringwatch"}
    first = watch.refresh()
    guest.run("sleep 1.2")
    assert watch.refresh()[2] == first[2] + 1
    assert watch.refresh()[1] == 0
    assert watch.losses() == []


def test_an_overflow_is_a_gap(guest, watch):
    watch.signal("STOP")
    guest.run("taskset -c 1 ringwatch 10000")
    watch.signal("CONT")
    watch.until(lambda: watch.events() and watch.events()[-1][5] == hex(9999))
    assert len(watch.events()) < 10000
    assert watch.losses() in ([-1], [10000 - len(watch.events())])


def test_a_module_may_come_later(guest):
    watch = Watch(guest, "fence")
    assert watch.refresh()[0] == 0
    guest.run("modprobe drm")
    assert watch.refresh()[:2] == (1, 0)
    watch.signal("TERM")
    watch.job.wait()


@pytest.fixture
def online(guest):
    guest.run(f"echo 0 >{CPU3}")
    yield lambda: guest.run(f"echo 1 >{CPU3}")
    guest.run(f"echo 1 >{CPU3}")


def test_a_cpu_may_come_later(guest, online, watch):
    online()
    watch.refresh()
    guest.run(f"taskset -c 3 ringwatch 10; echo 0 >{CPU3}")
    watch.until(lambda: len(watch.events()) == 10)
    assert watch.refresh()[1] == 0


@pytest.mark.parametrize(
    "change",
    [
        "echo 0 >tracing_on",
        "echo local >trace_clock",
        "echo 1 >tracing_cpumask",
        "echo 0 >events/syscalls/sys_enter_ioctl/enable",
        "echo 'fd == 1' >events/syscalls/sys_enter_ioctl/filter",
        "echo 1 >events/syscalls/sys_enter_getpriority/enable",
    ],
)
def test_another_tools_change_is_undone_and_is_a_gap(guest, watch, change):
    guest.run(f"cd {INSTANCE}; {change}")
    watch.until(lambda: watch.refresh()[1] == 1)
    assert -1 in watch.losses()
    guest.run("taskset -c 1 ringwatch 10")
    watch.until(lambda: len(watch.events()) == 10)


def test_events_that_another_reader_took_are_a_gap(guest, watch):
    watch.signal("STOP")
    guest.run(f"taskset -c 1 ringwatch 10; head -1 {INSTANCE}/trace_pipe")
    watch.signal("CONT")
    watch.until(lambda: watch.refresh() and watch.losses() == [-1])


def test_sigkill_stops_the_tracing(guest, watch):
    watch.signal("KILL")
    watch.job.wait(check=False)
    assert guest.run(f"cat {INSTANCE}/tracing_on; ringwatch restore") == "0\n"
