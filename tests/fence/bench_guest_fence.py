"""What following fences costs for each event, beside trace-cmd on the same tracepoints.

With -icount the guest's clock counts instructions, so CPU times are instruction counts.
"""

from fence.fence_guest import FENCES_ALONE, fence_when
from support import bench
from support.guest import EVERY_EVENT, Setting, cpu_reading

MACHINE = bench.MACHINE
ROOMY = Setting("[fence]\nring_size = 16M", why="the peer has as much")
EVENTS_PER_FENCE = 3
# The cost of this small storm is taken from the other's, so that neither side's start-up counts.
BASE = 1_000
FENCES = 30_000
# It fills our tables, so that their pages are there and each new fence evicts one.
WARM_UP = 20_000
# The storm's own time, with the tracepoints in it, is taken out of the peer's.
PEER = """
    TIMEFORMAT='%3U %3S'
    echo 'TIMEFORMAT="%3U %3S"; time fences storm {fences}' >/tmp/storm
    {{ time {{
        trace-cmd record -q -b 16384 -o /tmp/dat -e dma_fence \
            sh -c 'bash /tmp/storm 2>/tmp/own' >/dev/null 2>&1
        trace-cmd report /tmp/dat >/tmp/txt 2>/dev/null
    }}; }} 2>&1
    cat /tmp/own
    test $(grep -c dma_fence_signaled /tmp/txt) = {fences}
"""


def peer_ns(guest, fences):
    user, system, own_user, own_system = bench.numbers(guest, PEER.format(fences=fences))
    return (user + system - own_user - own_system) * 1e9


def daemon_ns(guest, fences):
    signaled = guest.ctl("snapshot")["fence"]["total"]["signaled"] + fences
    read = cpu_reading("hyptraced")
    before_us, after_us = bench.numbers(guest, f"{read}; fences storm {fences}; sleep 1; {read}")
    section = fence_when(guest, lambda fence: fence["total"]["signaled"] == signaled)
    assert section["total"]["complete"]
    return (after_us - before_us) * 1000


def for_each_event(cost, guest):
    base = cost(guest, BASE)
    return (cost(guest, BASE + FENCES) - base) / FENCES / EVENTS_PER_FENCE


def test_instructions_for_each_event(guest):
    guest.restart(FENCES_ALONE, EVERY_EVENT, ROOMY)
    daemon_ns(guest, WARM_UP)
    ours = for_each_event(daemon_ns, guest)
    guest.run("systemctl stop hyptraced")
    theirs = for_each_event(peer_ns, guest)
    work = f"live fence collection, each of {FENCES * EVENTS_PER_FENCE:,} events"
    bench.report(work, "trace-cmd record, report", 5, ours, theirs, "insn")
    bench.report(work, "bound", 1, ours, 500, "insn")
