"""The kinds of machine that guest tests run on, and the QEMU command for each."""

import dataclasses
import functools
import subprocess
from pathlib import Path

from support.paths import SOURCE

SCRIPTS = SOURCE / "tests/guest/machine"
QEMU = {
    "arm64": "qemu-system-aarch64 -machine virt,virtualization=on,gic-version=3 -cpu cortex-a76",
    "amd64": "qemu-system-x86_64 -machine q35 -cpu EPYC",
}
CONSOLE = {"arm64": "ttyAMA0", "amd64": "ttyS0"}
PROTECTED = "kvm-arm.mode=protected"
SCREEN = ("-device", "virtio-gpu-pci,addr=7,xres=640,yres=480")


@functools.cache
def prepare(script, *arguments):
    """Runs a script of tests/guest/machine, once, and returns the folder that it made."""
    run = subprocess.run([SCRIPTS / script, *arguments], stdout=subprocess.PIPE, check=True)
    return Path(run.stdout.decode().strip())


@dataclasses.dataclass(frozen=True)
class Machine:
    """Its clock counts instructions, one to the nanosecond. Equal machines share a boot."""

    # "pkvm" is ours. Debian's are "6.1", "6.12" and "7.3", or a flavour such as "6.12-rt".
    kernel: str = "pkvm"
    arch: str = "arm64"
    cpus: int = 2
    append: str = ""
    qemu: tuple = ()
    # Idle time is skipped, so the host's load cannot delay a timer. The clock then races
    # between jobs and while one waits for /host: take each measurement in one job, in /tmp.
    skip_idle: bool = False
    # The reason, if the machine needs the host's clock and a thread for each CPU instead.
    real_threads: str = dataclasses.field(default="", compare=False)
    counts_instructions: bool = dataclasses.field(init=False, default=True)
    installed: bool = True

    def __post_init__(self):
        assert isinstance(self.real_threads, str), "real_threads takes the reason"
        object.__setattr__(self, "counts_instructions", not self.real_threads)

    def but(self, **changes):
        return dataclasses.replace(self, **changes)

    def kernel_folder(self):
        if self.kernel == "pkvm":
            return prepare("build-kernel")
        return prepare("fetch-stock-kernel", self.kernel, self.arch)

    def _clock(self):
        if self.real_threads:
            # With a thread for each CPU, these have oopsed in code that they were patching.
            patches = self.arch == "amd64" and self.kernel != "6.1"
            return ["-accel", "tcg,thread=single" if patches else "tcg"]
        sleep = "off" if self.skip_idle else "on"
        return ["-accel", "tcg,thread=single", "-icount", f"shift=0,sleep={sleep}"]

    def _kernel_line(self):
        words = [f"console={CONSOLE[self.arch]} root=/dev/vda rw init=/init oops=panic panic=-1"]
        words.append("quiet mitigations=off init_on_alloc=0 drm_kms_helper.fbdev_emulation=0")
        words.append("systemd.default_timeout_start_sec=1h")
        # An idle clock leaps to the next timer. The tick keeps each leap short.
        if self.skip_idle:
            words.append("nohz=off")
        return " ".join([*words, self.append])

    def command(self, share):
        """`share` is the folder that the guest sees as /host."""
        kernel, root = self.kernel_folder(), prepare("build-root", self.arch) / "root.img"
        virtfs = "local,security_model=none,multidevs=remap"
        return [
            *QEMU[self.arch].split(),
            *f"-smp {self.cpus} -m 1536 -nodefaults -nic none -display none -no-reboot".split(),
            *("-serial", "stdio", "-kernel", kernel / "vmlinuz", "-append", self._kernel_line()),
            *(("-initrd", kernel / "initrd") if (kernel / "initrd").exists() else ()),
            *("-drive", f"file={root},format=raw,if=virtio,snapshot=on"),
            *("-virtfs", f"{virtfs},mount_tag=host,path={share}"),
            *("-virtfs", f"{virtfs},mount_tag=modules,readonly=on,path={kernel}/lib/modules"),
            *self._clock(),
            *self.qemu,
        ]


# Hypervisor tracing, vkms, sw_sync and CoreSight's core.
PKVM = Machine(cpus=4, append=PROTECTED, qemu=SCREEN)
# Debian's own kernel under VHE, with swap, pressure figures and input devices. Two CPUs would
# share one count of instructions, which inflates the CPU times that the budget is held to.
STOCK = Machine("7.3", cpus=1, qemu=SCREEN, skip_idle=True)
