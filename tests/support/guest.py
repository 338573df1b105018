"""Boots a QEMU guest with systemd and this checkout installed, and runs commands in it."""

import contextlib
import dataclasses
import fcntl
import itertools
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

from support.cli import wait_for
from support.machine import PKVM, SCRIPTS, prepare

KERNEL_FAULT = re.compile("Oops|Kernel panic|BUG: |nVHE hyp panic")
# An exit status of 78 is a configuration that was refused.
FAILED_EXIT = re.compile(r"hyptraced\.service: Main process exited, code=exited, status=(?!78)")
READY_S = 150
LIMIT_S = 1800
DAEMON_PID = "$(systemctl show -P MainPID hyptraced)"


def cpu_reading(unit):
    """A command that prints the microseconds of CPU that a service has used."""
    return f"awk '/^usage_usec/ {{ print $2 }}' /sys/fs/cgroup/system.slice/{unit}.service/cpu.stat"


@dataclasses.dataclass(frozen=True)
class Setting:
    """Lines of configuration that depart from the default, and the reason."""

    text: str
    why: str = dataclasses.field(kw_only=True)


def no_budget(*, why):
    return Setting("[budget]\nenabled = no", why=why)


def no_rules(*names, why):
    return Setting("\n".join(f"[rule {name}]\nenabled = no" for name in names), why=why)


def under_test(text):
    return Setting(text, why="the test is about this setting")


EVERY_EVENT = no_budget(why="an exact count needs every event, and the budget would thin them")
EMULATED = no_budget(why="with real threads, CPU time is emulation's and far above the budget")


class Job:
    """A bash script (with -e and pipefail) that runs in the guest, as root, in /host."""

    def __init__(self, guest, path, script):
        self.guest, self.path, self.script = guest, path, script
        self.status = None

    def _read(self, suffix):
        path = self.path.with_suffix(suffix)
        return path.read_text(errors="replace") if path.exists() else ""

    @property
    def stdout(self):
        """What it has printed so far."""
        return self._read(".out")

    @property
    def stderr(self):
        return self._read(".err")

    def done(self):
        self.guest.check_alive()
        return self._read(".status").endswith("\n")

    def wait(self, timeout=180, check=True):
        try:
            wait_for(self.done, timeout, f"the end of `{self.script}`")
        except AssertionError:
            self.guest.end_if_hung()
            raise
        self.status = int(self._read(".status"))
        assert not check or self.status == 0, (
            f"`{self.script}` gave {self.status}:\n{self.stdout[-2000:]}{self.stderr[-4000:]}"
        )
        return self


class Guest:
    """`share` is the folder that the guest sees as /host."""

    def __init__(self, machine, process, share):
        self.machine, self.process, self.share = machine, process, share
        self.numbers = itertools.count()
        self.own_files = set(share.iterdir())

    def console(self):
        return (self.share / "console").read_text(errors="replace")

    def check_faults(self):
        console = self.console()
        if fault := KERNEL_FAULT.search(console):
            raise AssertionError(f"the kernel failed:\n{console[fault.start() :][:8000]}")
        crashes = (self.share / "crashes").read_text()
        assert not crashes, f"a program of ours crashed: {crashes}"

    def check_alive(self):
        self.check_faults()
        assert self.process.poll() is None, f"the guest ended:\n{self.console()[-4000:]}"

    def end_if_hung(self):
        """Else each later command would wait out its own time limit."""
        self.check_alive()
        try:
            wait_for(self.start("true").done, 20)
        except AssertionError:
            self.process.terminate()
            raise AssertionError(f"the guest hangs:\n{self.console()[-8000:]}") from None

    def becomes_ready(self):
        deadline = time.monotonic() + READY_S
        while not (self.share / "jobs/ready").exists():
            self.check_alive()
            if time.monotonic() > deadline:
                return False
            time.sleep(0.1)
        return True

    def start(self, script):
        """Starts a script in the background, and returns its Job."""
        path = self.share / "jobs" / str(next(self.numbers))
        path.write_text(script + "\n")
        self.process.stdin.write(f"{path.name}\n".encode())
        self.process.stdin.flush()
        return Job(self, path, script)

    def run(self, script, timeout=180):
        """Runs a script that must succeed, and returns its output."""
        return self.start(script).wait(timeout).stdout

    def attempt(self, script, timeout=180):
        """Runs a script that may fail, and returns its Job: status, stdout, stderr."""
        return self.start(script).wait(timeout, check=False)

    def put(self, *paths):
        """Copies files to /host."""
        for path in paths:
            shutil.copy(path, self.share)

    def ctl(self, arguments):
        return json.loads(self.run(f"hyptracectl {arguments}"))

    def until(self, condition, arguments="snapshot", timeout=60):
        """Asks hyptracectl until condition(reply) is true, and returns that reply."""
        replies = []

        def holds():
            replies[:] = [self.ctl(arguments)]
            return condition(replies[0])

        try:
            wait_for(holds, timeout, interval=0.2)
        except AssertionError as error:
            raise AssertionError(f"{error}; last reply: {json.dumps(replies)[:6000]}") from None
        return replies[0]

    def _write_settings(self, settings):
        assert all(isinstance(one, Setting) and one.why for one in settings), (
            "say why, in a Setting"
        )
        (self.share / "test.conf").write_text("".join(f"{one.text}\n" for one in settings))
        return "install -D -m 644 test.conf /etc/hyptraced/hyptraced.conf.d/test.conf"

    def configure(self, *settings):
        """Replaces the tests' Settings; the daemon reads them when it starts or reloads."""
        self.run(self._write_settings(settings))

    def restart(self, *settings):
        """Starts the daemon afresh under its unit, and returns once it is ready."""
        write = self._write_settings(settings)
        self.run(f"{write}; systemctl reset-failed; systemctl restart hyptraced")

    def journal(self):
        return self.run("journalctl --sync; journalctl -q -o cat -u 'hyptraced*'")

    def check_logs(self):
        logs = self.run("dmesg -c; journalctl --sync; journalctl -q -o cat -u hyptraced")
        assert "WARNING: " not in logs and not FAILED_EXIT.search(logs), logs[-8000:]

    def clean(self):
        """Whether it could be brought back to how it was after its boot."""
        cleaned = self.attempt("exec bash /host/clean").status == 0
        for path in set(self.share.iterdir()) - self.own_files:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        return cleaned


def _fill_share(share, machine):
    build = prepare("cross-build", machine.arch)
    share.chmod(0o755)
    (share / "jobs").mkdir()
    (share / "crashes").touch()
    for name in ("boot", "agent", "clean", "crashed"):
        shutil.copy(SCRIPTS / name, share)
    shutil.copy(build / "tools.tar", share)
    if machine.installed:
        shutil.copy(build / "product.tar", share)


@contextlib.contextmanager
def _power_on(machine):
    """One guest at a time, for LIMIT_S at most."""
    cache = machine.kernel_folder().parent
    with tempfile.TemporaryDirectory() as name, open(cache / "guest.lock", "w") as lock:
        share = Path(name)
        _fill_share(share, machine)
        # If we are killed, so is the guest; and until it has gone it holds the lock.
        command = ["setpriv", "--pdeathsig", "TERM", "timeout", "-k", "10", str(LIMIT_S)]
        command += machine.command(share)
        fcntl.flock(lock, fcntl.LOCK_EX)
        with (
            open(share / "console", "wb") as console,
            subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=console,
                stderr=subprocess.STDOUT,
                pass_fds=[lock.fileno()],
            ) as process,
        ):
            try:
                yield Guest(machine, process, share)
            finally:
                process.terminate()
                if log := os.environ.get("HYPTRACED_CONSOLE"):
                    shutil.copy(share / "console", log)


@contextlib.contextmanager
def _boot(machine):
    for _ in range(2):
        with _power_on(machine) as guest:
            if guest.becomes_ready():
                yield guest
                return
            warnings.warn(f"a guest never became ready:\n{guest.console()[-2000:]}", stacklevel=1)
    raise AssertionError(f"two boots of {machine} never became ready")


class _Kept:
    """The last boot, which the next scenario takes over if it asks for the same machine."""

    def __init__(self):
        self.stack, self.guest = contextlib.ExitStack(), None
        # A test failed on it, and may have left it in any state.
        self.spoiled = False

    def power_off(self):
        self.guest, self.spoiled = None, False
        self.stack.close()

    def take(self, machine, fresh):
        same = self.guest and self.guest.machine == machine
        if fresh or self.spoiled or not same or not self.guest.clean():
            self.power_off()
            self.guest = self.stack.enter_context(_boot(machine))
        return self.guest


kept = _Kept()


@contextlib.contextmanager
def use(machine=PKVM, fresh=False):
    """A clean guest whose daemon is not yet started. With `fresh`, nothing has run on it."""
    try:
        guest = kept.take(machine, fresh)
        yield guest
        guest.check_logs()
    except BaseException:
        kept.power_off()
        raise
