"""Debian's own kernels, which have neither vkms nor sw_sync."""

import pytest

from fence.fence_guest import SETTINGS, await_provider, fence_when, sources
from support.cli import find
from support.guest import boot

HOOKED = ("flips", "commits", "members", "polls", "timeouts")


@pytest.mark.parametrize(
    ("kernel", "arch", "provider"),
    [
        ("6.1", "arm64", "BPF kprobe"),
        ("7.3", "arm64", "BPF fentry"),
    ],
)
def test_the_hooks_attach_and_see_a_commit_with_its_flip(kernel, arch, provider):
    display = ("-device", "virtio-gpu-pci,addr=7")
    with boot(
        kernel, arch, cpus=2, limit=300, append="drm_kms_helper.fbdev_emulation=0", qemu=display
    ) as guest:
        guest.run("modprobe virtio-gpu; modprobe gpu-sched")
        guest.restart(SETTINGS)
        await_provider(guest, "flips", "BPF")
        fence_when(guest, lambda fence: fence["total"]["stuck_flips"] == 0)
        guest.run("frames -d virtio_gpu -m plain -n 20")
        section = fence_when(guest, lambda fence: fence["total"]["frames"] >= 20)
        found = sources(guest)

    print({name: source["provider"] for name, source in found.items()}, section["total"])
    assert section["state"] == "running"
    assert {name: found[name]["provider"] for name in HOOKED} == dict.fromkeys(HOOKED, provider)
    assert found["errors"]["provider"] == "BPF tracepoint"
    assert ("before 6.17" in found["jobs"]["provider"]) == (kernel == "6.1")
    crtc = find(section["crtcs"], crtc=0)
    # Putting the first buffer on the screen, and taking the last one off, may be frames too.
    assert 20 <= crtc["total"]["frames"] <= 22
    assert crtc["device"] == "0000:00:07.0"
    assert crtc["commit_to_screen"]["p50_ns"] > 0
    assert (section["total"]["stuck_flips"], section["total"]["unpaired"]) == (0, 0)
    # virtio-gpu had no vblanks in 6.1, so nothing there can be judged.
    assert (section["total"]["late_frames"] is None) == (kernel == "6.1")
