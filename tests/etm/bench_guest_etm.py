"""Resident memory under instruction trace, in the pKVM guest with the stand-in trace unit."""

import pytest
from etm_standin import PARAMETERS, STANDIN, bring_standin, counted, load, plug, restart, until

from support import bench
from support.guest import DAEMON_PID

MACHINE = STANDIN
BURSTS = 3
# A line for each moment: the peak so far of each process that is alive, and then the files in
# memory that the daemon holds (the burst, the kernel's text), which no process need have mapped.
SAMPLE = r"""
    until [ -e /tmp/enough ]; do
        echo $(awk '/^Name/ { name = $2 } /^VmHWM/ && name ~ /^hyptraced/ { print name, $2 }' \
                <(cat $(printf '/proc/%s/status ' $(pgrep ^hyptraced)))) \
            $(find /proc/$daemon/fd -lname '/memfd:*' -exec stat -Lc 'file%i %s' {} +)
        sleep 0.1
    done 2>/dev/null
    rm /tmp/enough"""


@pytest.fixture(scope="module")
def guest(booted):
    plug(bring_standin(booted), "turns=2000")
    load(booted)
    load(booted, f"sh -c 'while :; do echo 20000000 >{PARAMETERS}/spin; done'", "module")
    load(booted, "dd if=/dev/zero of=/dev/null bs=4M", "zero")
    return booted


def megabytes(line):
    """Of one line of SAMPLE: {process or "files": MB}."""
    words, parts = line.split(), {}
    for name, size in dict(zip(words[::2], map(int, words[1::2]), strict=True)).items():
        key, unit = ("files", 1) if name.startswith("file") else (name, 1024)
        parts[key] = parts.get(key, 0) + size * unit / 1e6
    return parts


def peak_until(guest, bursts):
    sampler = guest.start(f"daemon={DAEMON_PID}{SAMPLE}")
    until(guest, counted("bursts", bursts), 300)
    guest.run("touch /tmp/enough")
    samples = [megabytes(line) for line in sampler.wait().stdout.splitlines()]
    # The kernel cuts a process's name to 15 bytes.
    assert {"hyptraced-opene", "hyptraced-decod"} <= set().union(*samples)
    for name in sorted(set().union(*samples)):
        print(f"{name}: at most {max(sample.get(name, 0) for sample in samples):.1f} MB")
    return max(sum(sample.values()) for sample in samples)


@pytest.mark.parametrize("scope", ["user", "both"])
def test_memory(guest, scope):
    restart(guest, scope=scope, spool_quota="16M")
    for bursts in (BURSTS, 2 * BURSTS):
        work = f"ETM, scope {scope}: peak memory to burst {bursts}"
        bench.report(work, "bound", 1, peak_until(guest, bursts), 32, "MB")
    assert guest.ctl("snapshot")["etm"]["total"]["joined_windows"]
