"""Debian's own kernels, which have neither vkms nor sw_sync."""

import pytest

from fence.fence_guest import await_provider, fence_when, sources
from support.cli import find
from support.guest import use
from support.machine import STOCK

MACHINE = STOCK
HOOKED = ("flips", "commits", "members", "polls", "timeouts")


@pytest.mark.parametrize(
    ("kernel", "provider"),
    [
        ("7.3", "BPF fentry"),
        pytest.param("6.12", "BPF fentry", marks=pytest.mark.matrix),
        pytest.param("6.1", "BPF kprobe", marks=pytest.mark.matrix),
    ],
)
def test_the_hooks_attach_and_see_a_commit_with_its_flip(kernel, provider):
    with use(STOCK.but(kernel=kernel)) as guest:
        guest.run("modprobe virtio-gpu; modprobe gpu-sched")
        guest.restart()
        await_provider(guest, "flips", "BPF")
        fence_when(guest, lambda fence: fence["total"]["stuck_flips"] == 0)
        guest.run("frames -d virtio_gpu -m plain -n 20")
        section = fence_when(guest, lambda fence: fence["total"]["frames"] >= 20)
        found = sources(guest)

    print({name: source["provider"] for name, source in found.items()}, section["total"])
    assert section["state"] == "running"
    assert {name: found[name]["provider"] for name in HOOKED} == dict.fromkeys(HOOKED, provider)
    assert found["errors"]["provider"] == "BPF tracepoint"
    assert ("before 6.17" in found["jobs"]["provider"]) == (kernel != "7.3")
    crtc = find(section["crtcs"], crtc=0)
    # Putting the first buffer on the screen, and taking the last one off, may be frames too.
    assert 20 <= crtc["total"]["frames"] <= 22
    assert crtc["device"] == "0000:00:07.0"
    assert crtc["commit_to_screen"]["p50_ns"] > 0
    assert (section["total"]["stuck_flips"], section["total"]["unpaired"]) == (0, 0)
    # virtio-gpu has no vblanks in 6.1 and 6.12, so nothing there can be judged.
    assert (section["total"]["late_frames"] is None) == (kernel != "7.3")
