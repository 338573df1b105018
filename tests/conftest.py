"""Ends every run with the benchmarks' table, and with the line that .ci/run adds up."""

import ctypes
import os
import subprocess

from support import bench

CLONE_NEWNS = 0x20000


def pytest_configure(config):
    """Run as root, trace-cmd mounts tracefs even to read a file. Keep that off the machine."""
    if os.geteuid() == 0 and ctypes.CDLL(None).unshare(CLONE_NEWNS) == 0:
        subprocess.run(["mount", "--make-rprivate", "/"], stderr=subprocess.DEVNULL, check=False)


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or config.option.help:
        return
    if bench.ROWS:
        print(bench.table())
    passed, failed, errors, skipped = (
        len(reporter.stats.get(key, [])) for key in ("passed", "failed", "error", "skipped")
    )
    print(f"{passed} passed, {failed + errors} failed, {skipped} skipped")
