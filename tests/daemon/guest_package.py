"""The Debian package, from its install to its removal."""

import os
import subprocess

import pytest

from support.machine import PKVM, prepare
from support.paths import SOURCE

pytestmark = pytest.mark.matrix
MACHINE = PKVM.but(installed=False)
OURS = """find /etc /usr /run /var/lib -xdev -iname '*hyptrace*' \\
    -not -path '/usr/lib/modules/*' -not -path '/run/systemd/*' | sort"""


def cross_build_package():
    sysroot = prepare("build-root", "arm64") / "sysroot"
    libraries = f"{sysroot}/usr/lib/aarch64-linux-gnu"
    environment = {
        **os.environ,
        "CC": f"ccache clang --target=aarch64-linux-gnu --sysroot={sysroot}",
        "DEB_LDFLAGS_APPEND": "-fuse-ld=lld",
        "DEB_CFLAGS_APPEND": "-O1 -g0",
        "DEB_BUILD_OPTIONS": f"noautodbgsym parallel={os.cpu_count()}",
        "PKG_CONFIG": "pkg-config",
        "PKG_CONFIG_LIBDIR": f"{libraries}/pkgconfig:{sysroot}/usr/share/pkgconfig",
        "PKG_CONFIG_SYSROOT_DIR": str(sysroot),
        "PKG_CONFIG_SYSTEM_INCLUDE_PATH": f"{sysroot}/usr/include",
        "SHLIBDEPS_FLAGS": f"--ignore-missing-info -l{libraries}",
    }
    command = [SOURCE / "scripts/build-deb", "build-deb-arm64", "--host-arch=arm64", "-d"]
    return subprocess.check_output(command, env=environment, text=True).strip()


@pytest.fixture(scope="module")
def guest(booted):
    booted.put(cross_build_package())
    booted.before = booted.run(OURS)
    # The guest's root was only unpacked, so dpkg does not know what it has.
    booted.run("modprobe vkms; dpkg --force-depends -i hyptraced_*.deb", timeout=300)
    return booted


def test_the_package_starts_the_daemon_and_nothing_that_is_opt_in(guest):
    assert guest.run("systemctl is-enabled hyptraced; systemctl is-active hyptraced").split() == [
        "enabled",
        "active",
    ]
    assert guest.attempt("systemctl is-active hyptraced-tcp.socket hyptraced-textfile.timer").status
    guest.until(lambda reply: reply["hyp"]["state"] == reply["fence"]["state"] == "running")


def test_removal_leaves_nothing_behind(guest):
    guest.run("dpkg --purge hyptraced", timeout=300)
    assert guest.attempt("pgrep hyptraced").status == 1
    assert guest.run("ls /sys/kernel/tracing/instances") == ""
    assert (
        guest.run("cat /sys/kernel/tracing/remotes/hypervisor/buffer_size_kb") == "7 (unloaded)\n"
    )
    # This root has no userdel; scripts/check-fresh-root sees the user go.
    assert guest.run(OURS) == guest.before
