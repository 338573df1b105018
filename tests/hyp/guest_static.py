"""The archive for Android, in a root that is read-only and has no /run, libraries or systemd."""

import json
import subprocess

import pytest

from support.cli import find, wait_for
from support.paths import SOURCE
from support.vmload import loads

REMOTE = "/sys/kernel/tracing/remotes/hypervisor"
SETTINGS = f"cd {REMOTE}; grep . tracing_on buffer_size_kb events/hypervisor/*/enable"
TRACING = f"{SETTINGS}; ls /sys/kernel/tracing/instances"
HYPTRACE = "chroot /tmp/phone /bin/sh /data/hyptraced/hyptrace"
# The shell's own libraries are there, for Android's toybox; ours are not.
PHONE = """
    modprobe vkms; mkdir /tmp/phone; mount -t tmpfs phone /tmp/phone; cd /tmp/phone
    mount --make-private .; mkdir bin data dev proc sys
    for tool in sh dirname grep cat rm mkdir setsid sleep; do
        cp $(type -P $tool) bin; cp -u --parents $(ldd bin/$tool | grep -o '/[^ ]*') .
    done
    mount -t tmpfs data data; tar -C data -xf /host/hyptraced-arm64.tar.gz
    mount -t tmpfs dev dev; cp -a /dev/null /dev/urandom dev
    mount -t proc proc proc; mount --rbind /sys sys; mount --make-rslave sys
    mount -o remount,ro ."""


@pytest.fixture(scope="module")
def archive():
    run = subprocess.run([SOURCE / "scripts/build-static"], stdout=subprocess.PIPE, check=True)
    return run.stdout.decode().strip()


@pytest.fixture(scope="module")
def guest(archive, booted):
    booted.put(archive)
    booted.run(PHONE)
    yield booted
    booted.run(f"PATH=$PATH:/bin {HYPTRACE} stop; umount -l /tmp/phone; rmdir /tmp/phone")


def ask(guest, words):
    return guest.run(f"PATH=$PATH:/bin {HYPTRACE} {words}")


def until(guest, condition, verb):
    def reply_if_it_holds():
        reply = json.loads(ask(guest, verb))
        return condition(reply) and reply

    return wait_for(reply_if_it_holds, 60, interval=0.3)


def is_collecting(status):
    collectors = [find(status["collectors"], collector=name) for name in ("hyp", "kvm", "fence")]
    return all(one["state"] == "running" and one["provider"] for one in collectors)


def test_it_collects_stays_vms_and_fences_and_cleans_up_after_a_kill(guest):
    found = guest.run(TRACING)
    ask(guest, "start")
    status = until(guest, is_collecting, "status")
    assert guest.run("cat /proc/sys/kernel/random/boot_id | tr -d '\\n-'") in json.dumps(status)
    assert guest.run(TRACING) != found

    [load] = loads(guest.run("vmload --name web --cpu 1 --exits 30 --halt-us 3000"))
    guest.run("frames -r 30 -l 80 -n 5")

    def has_all(reply):
        exits = [one for one in reply["hyp"]["reasons"] if one["reason"] == "guest_exit"]
        return exits and exits[0]["total"]["stays"] >= 30 and reply["fence"]["total"]["frames"] >= 5

    reply = until(guest, has_all, "snapshot")
    assert find(reply["hyp"]["vms"], name="web")["pid"] == load["pid"]
    assert reply["fence"]["total"]["signaled"] >= 5

    guest.run("kill -KILL $(cat /tmp/phone/dev/hyptraced/pid)")
    wait_for(lambda: guest.run(TRACING) == found, interval=0.3)
