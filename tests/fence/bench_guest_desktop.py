"""What a real Weston and its client pay for the daemon: tracepoints and BPF in their own threads.

The daemon's own CPU time is printed beside it; the budget bounds that.
"""

from fence.fence_guest import await_provider
from support import bench
from support.desktop import Compositor
from support.guest import cpu_reading
from support.machine import STOCK

MACHINE = STOCK
BASE, FRAMES = 30, 240
UNITS = ("compositor", "test", "hyptraced")


def used_us(desktop, units, frames):
    read = "; ".join(map(cpu_reading, units))
    printed = desktop.run(
        f"{{ {read}; client game -n {frames} >/dev/null; {read}; }} >cpu; cat cpu"
    )
    readings = list(map(int, printed.split()))
    return [last - first for first, last in zip(readings, readings[len(units) :], strict=False)]


def for_each_frame(desktop, units):
    """Nanoseconds of each unit, less the cost of the window's coming and going."""
    base, whole = (used_us(desktop, units, frames) for frames in (BASE, BASE + FRAMES))
    return [(more - less) * 1000 / FRAMES for less, more in zip(base, whole, strict=True)]


def test_weston_at_60_frames_a_second(guest):
    guest.restart()
    with Compositor(guest, "weston") as desktop:
        await_provider(guest, "flips", "BPF")
        *on, daemon = for_each_frame(desktop, UNITS)
        guest.run("systemctl stop hyptraced")
        off = for_each_frame(desktop, UNITS[:2])
    bench.report("a frame of Weston and its client, daemon on", "off", 0, sum(on), sum(off), "insn")
    for work, ns in (("they lose", sum(on) - sum(off)), ("the daemon takes", daemon)):
        bench.report(f"at 60 frames a second {work}, of a CPU", "bound", 1, ns * 60 / 1e7, 1, "%")
