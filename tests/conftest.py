"""Ends every run with the benchmarks' table, and with the line that .ci/run adds up."""

from support import bench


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
