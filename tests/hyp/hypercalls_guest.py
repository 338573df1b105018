"""What the guest tests of hypercalls share."""

from support.cli import find
from support.guest import under_test

ALWAYS = under_test("[hyp]\nhypercalls = always")
SHARE, FUNCTION = "__pkvm_host_share_guest", "pkvm_pgtable_stage2_map"
PAGES = 200


def probes_of(status):
    sources = find(status["collectors"], collector="hyp")["sources"]
    return next((one for one in sources if one["source"] == "hypercall_probes"), None)


def shared_pages(hyp, load):
    """Holds the calls to the VM's pages and that of its code, and returns their figures."""
    caller = find(find(hyp["hypercalls"], name=SHARE)["callers"], pid=load["pid"])
    assert (caller["process"], caller["function"]) == (load["name"], FUNCTION)
    assert caller["total"]["calls"] == PAGES + 1
    return caller["total"]
