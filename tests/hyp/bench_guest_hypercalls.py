"""What probing adds to a hypercall, in its caller and in the daemon."""

from hyp.hypercalls_guest import ALWAYS, probes_of
from support import bench
from support.guest import cpu_reading
from support.machine import PROTECTED, STOCK
from support.vmload import loads

MACHINE = STOCK.but(append=PROTECTED)
PAGES = 2000


def touch(guest):
    """The instructions of the vCPU's thread and of the daemon, for each page."""
    read = cpu_reading("hyptraced")
    load = f"vmload --exits 1 --pages {PAGES}"
    first, line, last = guest.run(f"{read}; {load}; sleep 0.2; {read}").splitlines()
    return loads(line)[0]["cpu_ns"] / PAGES, (int(last) - int(first)) * 1000 / PAGES


def calls(guest):
    return sum(one["total"]["calls"] for one in guest.ctl("snapshot")["hyp"]["hypercalls"])


def test_instructions_for_each_call(guest):
    guest.restart()
    touch(guest)
    plain, idle = touch(guest)
    guest.configure(ALWAYS)
    guest.run("systemctl reload hyptraced")
    guest.until(probes_of, "status")
    before = calls(guest)
    probed, busy = touch(guest)
    each_page = (calls(guest) - before) / PAGES
    bench.report("a VM's page fault, its hypercall probed", "unprobed", 0.5, probed, plain, "insn")
    work = "the daemon, for each probed hypercall"
    bench.report(work, "bound", 1, (busy - idle) / each_page, 2000, "insn")
