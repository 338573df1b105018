"""What a VM's own threads pay for the daemon: tracepoints, BPF and EL2's logging.

The daemon's own CPU time is not in it; the budget bounds that.
"""

from support import bench
from support.guest import cpu_reading

MACHINE = bench.MACHINE
HALTS = 2000


def used_us(guest, halts):
    read = cpu_reading("test")
    load = f"vmload --exits {halts} --halt-us 500 >/dev/null"
    first, last = bench.numbers(guest, f"{read}; {load}; {read}")
    return last - first


def for_each_halt(guest):
    """Nanoseconds, less the cost of starting."""
    return (used_us(guest, HALTS + 1) - used_us(guest, 1)) * 1000 / HALTS


def test_a_vm_that_halts(guest):
    guest.run(f"{bench.NO_HALT_POLLING}; vmload")
    off = for_each_halt(guest)
    guest.restart()
    on = for_each_halt(guest)
    bench.report("a halt of a VM, daemon on", "daemon off", 0, on, off, "insn")
    share = (on - off) * 2000 / 1e7
    bench.report("a VM with 2,000 halts a second loses, of its CPU", "bound", 1, share, 1, "%")
