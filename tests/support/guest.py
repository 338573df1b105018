"""Boots a QEMU guest with systemd and this checkout installed, and runs commands in it."""

import contextlib
import fcntl
import functools
import itertools
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from support.cli import wait_for
from support.paths import SOURCE

MACHINE = SOURCE / "tests/guest/machine"
QEMU = {
    "arm64": "qemu-system-aarch64 -machine virt,virtualization=on,gic-version=3 -cpu cortex-a76",
    "amd64": "qemu-system-x86_64 -machine q35 -cpu EPYC",
}
# With a thread for each CPU, this kernel has oopsed in code that it was patching.
# 6.1 is the other way round: on one thread its nested guests hang.
ONE_THREAD = ("7.3", "amd64")
CONSOLE = {"arm64": "ttyAMA0", "amd64": "ttyS0"}
PROTECTED = "kvm-arm.mode=protected"
KERNEL_FAULTS = ("Oops", "Kernel panic", "BUG: ", "nVHE hyp panic")
# For boot(qemu=): the guest's clock counts instructions, so a CPU time in ns is their number.
COUNT_INSTRUCTIONS = ("-icount", "shift=0")
DAEMON_PID = "$(systemctl show -P MainPID hyptraced)"


def cpu_reading(unit):
    """A command that prints the microseconds of CPU that a service has used."""
    return f"awk '/^usage_usec/ {{ print $2 }}' /sys/fs/cgroup/system.slice/{unit}.service/cpu.stat"


@functools.cache
def prepare(script, *arguments):
    """Runs a script of tests/guest/machine, once, and returns the folder that it made."""
    run = subprocess.run([MACHINE / script, *arguments], stdout=subprocess.PIPE, check=True)
    return Path(run.stdout.decode().strip())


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
        wait_for(self.done, timeout, f"the end of `{self.script}`")
        self.status = int(self._read(".status"))
        assert not check or self.status == 0, (
            f"`{self.script}` gave {self.status}:\n{self.stdout[-2000:]}{self.stderr[-4000:]}"
        )
        return self


class Guest:
    """`share` is the folder that the guest sees as /host."""

    def __init__(self, process, share):
        self.process, self.share = process, share
        self.numbers = itertools.count()

    def console(self):
        return (self.share / "console").read_text(errors="replace")

    def check_alive(self):
        assert self.process.poll() is None, f"the guest ended:\n{self.console()[-4000:]}"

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

    def configure(self, text):
        """Replaces the tests' drop-in; the daemon reads it when it starts or reloads."""
        (self.share / "test.conf").write_text(text + "\n")
        self.run("install -D -m 644 test.conf /etc/hyptraced/hyptraced.conf.d/test.conf")

    def restart(self, configuration=""):
        """Starts the daemon afresh under its unit, and returns once it is ready."""
        self.configure(configuration)
        self.run("systemctl reset-failed; systemctl restart hyptraced")

    def journal(self):
        return self.run("journalctl --sync; journalctl -q -o cat -u 'hyptraced*'")


def _command(arch, kernel, share, cpus, append):
    root = prepare("build-root", arch) / "root.img"
    line = f"console={CONSOLE[arch]} root=/dev/vda rw init=/init panic=-1 quiet {append}"
    virtfs = "local,security_model=none,multidevs=remap"
    return [
        *QEMU[arch].split(),
        *f"-smp {cpus} -m 1536 -nodefaults -nic none -display none -no-reboot".split(),
        *("-serial", "stdio", "-kernel", kernel / "vmlinuz", "-append", line),
        *(("-initrd", kernel / "initrd") if (kernel / "initrd").exists() else ()),
        *("-drive", f"file={root},format=raw,if=virtio,snapshot=on"),
        *("-virtfs", f"{virtfs},mount_tag=host,path={share}"),
        *("-virtfs", f"{virtfs},mount_tag=modules,readonly=on,path={kernel}/lib/modules"),
    ]


def _fill_share(share, arch, install):
    build = prepare("cross-build", arch)
    share.chmod(0o755)
    (share / "jobs").mkdir()
    for path in (MACHINE / "boot", MACHINE / "agent", build / "tools.tar"):
        shutil.copy(path, share)
    if install:
        shutil.copy(build / "product.tar", share)


@contextlib.contextmanager
def boot(kernel="pkvm", arch="arm64", cpus=4, append=None, qemu=(), install=True, limit=1500):
    """One guest at a time, for `limit` seconds at most. The daemon is not yet started.

    `kernel` is "pkvm", ours, or Debian's own "6.1" or "7.3". `append` is added to the
    kernel's command line; for "pkvm" it is PROTECTED unless given.
    """
    ours = kernel == "pkvm"
    folder = prepare("build-kernel") if ours else prepare("fetch-stock-kernel", kernel, arch)
    append = (PROTECTED if ours else "") if append is None else append
    with tempfile.TemporaryDirectory() as name, open(folder.parent / "guest.lock", "w") as lock:
        share = Path(name)
        _fill_share(share, arch, install)
        # If we are killed, so is the guest; and until it has gone it holds the lock.
        command = ["setpriv", "--pdeathsig", "TERM", "timeout", str(limit)]
        command += [*_command(arch, folder, share, cpus, append), *qemu]
        command += ["-accel", "tcg,thread=single" if (kernel, arch) == ONE_THREAD else "tcg"]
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
            guest = Guest(process, share)
            try:
                ready = share / "jobs/ready"
                wait_for(lambda: guest.check_alive() or ready.exists(), 300, "the boot")
                yield guest
            finally:
                process.terminate()
                if log := os.environ.get("HYPTRACED_CONSOLE"):
                    shutil.copy(share / "console", log)
        assert not any(fault in guest.console() for fault in KERNEL_FAULTS), guest.console()
