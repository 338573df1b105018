"""Hypercalls on Debian's own kernel, which is protected and cannot trace its hypervisor."""

import pytest

from hyp.hypercalls_guest import ALWAYS, PAGES, probes_of, shared_pages
from support.machine import PROTECTED, STOCK
from support.vmload import loads

MACHINE = STOCK.but(append=PROTECTED)
pytestmark = pytest.mark.matrix


def test_each_page_that_a_vm_touches_is_a_named_call(guest):
    guest.restart(ALWAYS)
    print(probes_of(guest.until(probes_of, "status")))
    [load] = loads(guest.run(f"vmload --name web --exits 3 --pages {PAGES}"))
    total = shared_pages(guest.ctl("snapshot")["hyp"], load)
    assert (total["stays"], total["hyp_ns"]) == (0, None)
    assert 0 < total["p50_ns"] <= total["max_call_ns"] < total["call_ns"] < load["wall_ns"]
