"""What the benchmarks share: CPU time of a command, and one table of results."""

import os
import subprocess

from support.machine import PKVM

ROWS = []
# For counts of instructions: one CPU, whose idle time is skipped.
MACHINE = PKVM.but(cpus=1, qemu=(), skip_idle=True)
# A host that polls in a halt would hide what tracing costs there, and never be idle.
NO_HALT_POLLING = "echo 0 >/sys/module/kvm/parameters/halt_poll_ns"


def numbers(guest, script):
    """Those that it prints. They go to memory first, as the clock races while /host is written."""
    printed = guest.run(f"{{ {script}\n}} >/tmp/numbers; cat /tmp/numbers", 900)
    return list(map(float, printed.split()))


def cpu_seconds(command, runs=5):
    """The least user plus system time of a command and the children that it waited for."""
    times = []
    for _ in range(runs):
        with subprocess.Popen(
            list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as process:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        assert process.returncode == 0, command
        times.append(usage.ru_utime + usage.ru_stime)
    return min(times)


def resident_bytes(pid, key="VmRSS"):
    with open(f"/proc/{pid}/status") as status:
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith(key))


def report(work, peer, target, ours, theirs, unit="s"):
    """Adds a row. It is met if theirs / ours is `target` or more. A miss is shown, not failed.

    For a bound with no peer, pass the bound as `theirs`, "bound" as `peer` and 1 as `target`.
    """
    ROWS.append((work, peer, target, ours, theirs, unit))


def amount(value, unit):
    return f"{value:,.0f} {unit}" if value >= 1000 else f"{value:.3g} {unit}"


def table():
    lines = [f"{'work':<56}{'ours':>13}{'theirs':>13}{'ratio':>8}{'target':>8}       peer"]
    for work, peer, target, ours, theirs, unit in ROWS:
        ratio = theirs / ours if ours else float("inf")
        verdict = "met " if ratio >= target else "MISS"
        figures = f"{amount(ours, unit):>13}{amount(theirs, unit):>13}"
        lines.append(f"{work:<56}{figures}{ratio:>8.2f}{target:>8.2f} {verdict}  {peer}")
    return "\n".join(lines)
