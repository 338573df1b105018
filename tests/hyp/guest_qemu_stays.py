"""A real QEMU guest's stays on the pKVM kernel, with the default configuration."""

import json

from support.vmm import Vm


def test_its_stays_go_by_the_vms_name_and_not_the_programs(guest):
    # Starting QEMU takes more hypercalls than the budget has room for.
    with Vm(guest, "web", period_us=50_000) as web:
        guest.restart()
        streamed = guest.run("""
            # A second has 20 halts; it takes a while if the budget has called for a rest.
            for _ in $(seq 15); do
                sleep 2; hyptracectl why --vm web >why.json || continue
                if jq -e '.stalls > 40' why.json >&2; then break; fi
            done
            timeout 1 hyptracectl stream --hyp --history --process web || true""")
    why = json.loads((guest.share / "why.json").read_text())
    stays = [span for span in map(json.loads, streamed.splitlines()) if span["kind"] == "stay"]

    assert {span["pid"] for span in stays} == {web.vcpu_tids[0]}
    # The daemon meets the thread before it has read the VMM's command line.
    assert {span["process"] for span in stays[len(stays) // 2 :]} == {"web"}
    assert "guest_exit" in {span["label"] for span in stays}
    assert (why["span"]["process"], why["span"]["pid"]) == ("web", web.vcpu_tids[0])
    assert why["stalls"] > 40
    assert why["verdict"].startswith("web ")
    # An exit or a wait is a span only from 1 ms on.
    assert why["span"]["kind"] == "stay" or why["stall_ns"] >= 1e6
