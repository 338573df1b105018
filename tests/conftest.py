"""The fixture and the order of guest scenarios, and the last lines of every run."""

import ctypes
import os
import re

import pytest

from support import bench
from support.guest import kept, use
from support.machine import PKVM
from support.paths import SOURCE

CLONE_NEWNS, MS_REC, MS_PRIVATE = 0x20000, 0x4000, 0x40000


def pytest_configure(config):
    """Run as root, trace-cmd mounts tracefs even to read a file. Keep that off the machine."""
    libc = ctypes.CDLL(None)
    if os.geteuid() == 0 and libc.unshare(CLONE_NEWNS) == 0:
        libc.mount(None, b"/", None, ctypes.c_ulong(MS_REC | MS_PRIVATE), None)


@pytest.fixture(scope="module")
def booted(request):
    """The file's MACHINE, by default PKVM: clean, and with the daemon not yet started."""
    with use(getattr(request.module, "MACHINE", PKVM)) as running:
        yield running


@pytest.fixture(scope="module")
def guest(booted):
    """A file that has more to set up or to check puts a fixture of its own in its place."""
    return booted


def machine_of(item):
    return getattr(item.cls, "MACHINE", None) or getattr(item.module, "MACHINE", PKVM)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Scenarios for the same machine run in a row, and so share a boot."""
    places = {}
    items.sort(key=lambda item: places.setdefault(machine_of(item), len(places)))
    matrix = re.findall(r"^[^#\n].*", (SOURCE / "tests/guest/matrix.txt").read_text(), re.M)
    for item in items:
        if any(re.search(pattern, item.nodeid) for pattern in matrix):
            item.add_marker("matrix")
        if machine_of(item).real_threads:
            item.add_marker("real_threads")


def pytest_runtest_logreport(report):
    kept.spoiled |= report.failed


def pytest_unconfigure(config):
    kept.power_off()
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or config.option.help:
        return
    if bench.ROWS:
        print(bench.table())
    passed, failed, errors, skipped = (
        len(reporter.stats.get(key, [])) for key in ("passed", "failed", "error", "skipped")
    )
    print(f"{passed} passed, {failed + errors} failed, {skipped} skipped")
