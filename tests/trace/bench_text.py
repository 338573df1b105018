"""The text of `perf script`, beside the same events as ftrace prints them."""

from test_text_forms import FTRACE, PERF, ROUNDS, text

from support.bench import cpu_seconds, report
from support.cli import snapshot
from support.paths import BUILD


def test_perf_script(tmp_path):
    times, commands = 10_000, []
    for name, layout in (("perf", PERF), ("ftrace", FTRACE)):
        path, second = tmp_path / name, text(layout)
        path.write_text("".join(second.replace(" 100.", f" {100 + n}.") for n in range(times)))
        assert snapshot(path)["hyp"]["kvm"]["total"]["guest_exits"] == times * ROUNDS
        commands.append([BUILD / "hyptracectl", "--file", path, "snapshot"])
    rounds = [[cpu_seconds(command, 1) for command in commands] for _ in range(5)]
    seconds = map(min, zip(*rounds, strict=True))
    report("`perf script` text, 0.5M events", "ftrace text", 1 / 2, *seconds)
