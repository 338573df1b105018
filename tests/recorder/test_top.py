"""top, and the progress of a replay, in a real terminal."""

import contextlib
import subprocess
import tempfile

import pytest

from support.cli import ctl, wait_for
from support.paths import BUILD

STAYS = "".join(
    f"[000]\t1.{n:03}000: hyp_enter reason=hvc vcpu=0\n"
    f"[000]\t1.{n:03}250: hyp_exit reason=eret_host vcpu=0\n"
    for n in range(1000)
)


@contextlib.contextmanager
def terminal(command):
    """A tmux server of our own, of 80 by 24."""
    with tempfile.TemporaryDirectory() as folder:

        def tmux(*words):
            return subprocess.check_output(
                ["tmux", "-u", "-f", "/dev/null", "-S", f"{folder}/s", *words], text=True
            )

        tmux("new-session", "-d", "-x", "80", "-y", "24", f"{command}; echo status $?; sleep 600")
        try:
            yield tmux
        finally:
            tmux("kill-server")


def shown(tmux, text, *options):
    def screen():
        return tmux("capture-pane", "-p", *options)

    try:
        return wait_for(lambda: text in (seen := screen()) and seen, timeout=30)
    except AssertionError:
        raise AssertionError(f"no {text} in:\n{screen()}") from None


@pytest.mark.parametrize(
    ("environment", "bar"), [("LC_ALL=C.UTF-8", "█████"), ("LC_ALL=C NO_COLOR=1", "######")]
)
def test_top_draws_resizes_and_quits(environment, bar, tmp_path):
    (tmp_path / "in").write_text(STAYS)
    with terminal(
        f"env -u NO_COLOR {environment} {BUILD}/hyptracectl --file {tmp_path}/in top"
    ) as tmux:
        assert "25.0% in hyp" in shown(tmux, bar)
        assert ("\x1b[33m" in shown(tmux, bar, "-e")) == ("NO_COLOR" not in environment)
        tmux("resize-window", "-x", "10", "-y", "2")
        tmux("resize-window", "-x", "160", "-y", "40")
        shown(tmux, bar[0] * 10)
        tmux("send-keys", "q")
        shown(tmux, "status 0")


def test_top_outlives_its_daemon(tmp_path):
    """A stand-in gives a replay's snapshot as if it were live, and then goes and comes."""
    (tmp_path / "in").write_text(STAYS)
    reply = ctl("--file", tmp_path / "in", "snapshot").stdout.replace(f'"{tmp_path}/in"', "null")
    (tmp_path / "reply").write_text(f'{{"parameters": {reply}}}\0')

    @contextlib.contextmanager
    def daemon():
        answer = f"SYSTEM:cat {tmp_path}/reply; cat >/dev/null"
        with subprocess.Popen(
            ["socat", f"UNIX-LISTEN:{tmp_path}/s,unlink-early", answer]
        ) as process:
            try:
                wait_for((tmp_path / "s").exists)
                yield
            finally:
                process.terminate()

    with contextlib.ExitStack() as stack:
        with daemon():
            tmux = stack.enter_context(terminal(f"{BUILD}/hyptracectl --socket {tmp_path}/s top"))
            shown(tmux, "Hypervisor")
        shown(tmux, "Waiting for the daemon")
        with daemon():
            shown(tmux, "Hypervisor")


def test_top_refuses_a_pipe():
    assert "needs a terminal" in ctl("top", status=2).stderr


def test_a_long_replay_shows_progress_and_wipes_it(tmp_path):
    (tmp_path / "in").write_text(STAYS)
    feed = f"while [ ! -e {tmp_path}/stop ]; do cat {tmp_path}/in; sleep 0.05; done"
    with terminal(f"{feed} | {BUILD}/hyptracectl --file - snapshot >/dev/null") as tmux:
        shown(tmux, "Replaying: ")
        (tmp_path / "stop").touch()
        assert "events" not in shown(tmux, "status 0")
