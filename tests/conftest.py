"""Ends every run with the plain line that scripts/count-results adds up."""


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or config.option.help:
        return
    count = {
        key: len(reporter.stats.get(key, [])) for key in ("passed", "failed", "error", "skipped")
    }
    failed = count["failed"] + count["error"]
    print(f"{count['passed']} passed, {failed} failed, {count['skipped']} skipped")
