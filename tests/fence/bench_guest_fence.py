"""What following fences costs for each event, beside trace-cmd on the same tracepoints.

With -icount the guest's clock counts instructions, so CPU times are instruction counts.
"""

from fence.fence_guest import FENCES_ALONE, fence_when
from support.bench import report
from support.guest import DAEMON_PID, EVERY_EVENT, Setting
from support.machine import PKVM

MACHINE = PKVM.but(cpus=1)
ROOMY = Setting("[fence]\nring_size = 16M", why="the peer has as much")
EVENTS_PER_FENCE = 3
# The cost of this small storm is taken from the others', so that neither side's start-up counts.
BASE = 1_000
SIZES = (10_000, 100_000)
DAEMON_NS = f"cut -d' ' -f1 /proc/{DAEMON_PID}/schedstat"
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
    user, system, own_user, own_system = map(
        float, guest.run(PEER.format(fences=fences), 600).split()
    )
    return (user + system - own_user - own_system) * 1e9


def daemon_ns(guest, fences):
    signaled = guest.ctl("snapshot")["fence"]["total"]["signaled"] + fences
    before, after = guest.run(
        f"{DAEMON_NS}; fences storm {fences}; sleep 1; {DAEMON_NS}", 600
    ).split()
    section = fence_when(guest, lambda fence: fence["total"]["signaled"] == signaled)
    assert section["total"]["complete"]
    return int(after) - int(before)


def for_each_event(cost, guest):
    base = cost(guest, BASE)
    return [(cost(guest, BASE + size) - base) / size / EVENTS_PER_FENCE for size in SIZES]


def test_instructions_for_each_event(guest):
    guest.restart(FENCES_ALONE, EVERY_EVENT, ROOMY)
    ours = for_each_event(daemon_ns, guest)
    guest.run("systemctl stop hyptraced")
    theirs = for_each_event(peer_ns, guest)
    for size, *costs in zip(SIZES, ours, theirs, strict=True):
        work = f"live fence collection, each of {size * EVENTS_PER_FENCE:,} events"
        report(work, "trace-cmd record, report", 5, *costs, "insn")
