"""Real QEMU guests inside the test guest, with the kernel's own account of them as truth."""

import struct

from support.machine import prepare

QEMU = {
    "arm64": "qemu-system-aarch64 -machine virt,gic-version=host",
    "amd64": "qemu-system-x86_64 -machine q35",
}
CONSOLE = {"arm64": "ttyAMA0", "amd64": "ttyS0"}


def _arm64_halting(period_us):
    """Sleeps on the virtual timer, again and again. Interrupts stay masked."""
    words = [
        0xD2A10000,  # mov x0, #0x8000000       the distributor
        0x52800241,  # mov w1, #0x12
        0xB9000001,  # str w1, [x0]             GICD_CTLR
        0xD2A10160,  # mov x0, #0x80b0000       the first redistributor's second frame
        0x52A10001,  # mov w1, #1 << 27         the timer's interrupt
        0xB9008001,  # str w1, [x0, #0x80]      GICR_IGROUPR0
        0xB9010001,  # str w1, [x0, #0x100]     GICR_ISENABLER0
        0xD2801FE1,  # mov x1, #0xff
        0xD5184601,  # msr icc_pmr_el1, x1
        0xD2800021,  # mov x1, #1
        0xD518CCE1,  # msr icc_igrpen1_el1, x1
        0xD53BE002,  # mrs x2, cntfrq_el0
        0x580001C3,  # ldr x3, rate
        0x9AC30842,  # udiv x2, x2, x3
        0xD51BE302,  # 1: msr cntv_tval_el0, x2
        0xD51BE321,  # msr cntv_ctl_el0, x1
        0xD5033FDF,  # isb
        0xD503207F,  # 2: wfi
        0xD538CC03,  # mrs x3, icc_iar1_el1
        0xF1006C7F,  # cmp x3, #27
        0x54FFFFA1,  # b.ne 2b
        0xD51BE33F,  # msr cntv_ctl_el0, xzr
        0xD5033FDF,  # isb
        0xD518CC23,  # msr icc_eoir1_el1, x3
        0x17FFFFF6,  # b 1b
        0,  # `rate` follows, aligned
    ]
    return struct.pack(f"<{len(words)}IQ", *words, 1_000_000 // period_us)


def _amd64_firmware(code):
    """The reset vector jumps to the start of the last 64 KiB, in real mode."""
    return code.ljust(0xFFF0, b"\0") + bytes.fromhex("e90d00").ljust(16, b"\0")


def _amd64_halting(period_us):
    """Sleeps until the x2APIC's periodic timer, again and again."""

    def set_msr(number, value):
        # mov $number, %ecx; mov $value, %eax; xor %edx, %edx; wrmsr
        return struct.pack("<2sI2sI5s", b"\x66\xb9", number, b"\x66\xb8", value, b"\x661\xd2\x0f0")

    handler = set_msr(0x80B, 0) + b"\xcf"  # the end of the interrupt; iret
    # jmp past the handler; mov $0x7000, %sp; movl $0xf0000002, 0x80 (vector 0x20)
    code = bytes([0xEB, len(handler)]) + handler + bytes.fromhex("bc0070 66c7068000020000f0")
    timer = {0x1B: 0xFEE00D00, 0x80F: 0x1FF, 0x832: 0x20020, 0x83E: 0xB, 0x838: period_us * 1000}
    code += b"".join(set_msr(*item) for item in timer.items())
    return _amd64_firmware(code + bytes.fromhex("fb f4 ebfd"))  # sti; 1: hlt; jmp 1b


# 255 times nop, and a branch back: the emulator is many times faster in long blocks.
NOPS = struct.pack("<256I", *[0xD503201F] * 255, 0x17FFFF01)
SPINNING = {"arm64": NOPS, "amd64": _amd64_firmware(b"\xeb\xfe")}
HALTING = {"arm64": _arm64_halting, "amd64": _amd64_halting}


class Vm:
    """A QEMU process with KVM in the unit NAME.service, whose cgroup is the VM's own.

    `runs` is "halt", for a halt every `period_us`; "spin"; "linux", for Debian's cloud
    kernel with no root; or the bytes of a program. `unit` has options for systemd-run, such as
    "-p CPUQuota=20%", and `qemu` has more for QEMU. A spinning VM costs the emulator a billion
    instructions a second.
    """

    def __init__(self, guest, name="web", runs="halt", period_us=10_000, unit="", qemu=""):
        self.guest, self.name = guest, name
        arch = guest.machine.arch
        image = guest.share / f"{name}.image"
        if runs == "linux":
            kernel = prepare("fetch-stock-kernel", "6.12-cloud", arch) / "vmlinuz"
            image.write_bytes(kernel.read_bytes())
            load = f"-m 256 -append console={CONSOLE[arch]} -serial file:/tmp/{name}.log -kernel"
        else:
            programs = {"spin": SPINNING[arch], "halt": HALTING[arch](period_us)}
            image.write_bytes(programs.get(runs, runs))
            load = "-m 32 " + ("-kernel" if arch == "arm64" else "-bios")
        # With -daemonize, QEMU returns once the machine is set up.
        printed = guest.run(f"""
            {"modprobe kvm_amd" if arch == "amd64" else ""}
            cp {image.name} /tmp
            systemd-run -q --collect -u {name} -p Type=forking {unit} {QEMU[arch]} \\
                -accel kvm -cpu host -name guest={name},debug-threads=on -nodefaults -nic none \\
                -display none -monitor unix:/tmp/{name}.monitor,server=on,wait=off -daemonize \\
                {load} /tmp/{image.name} {qemu}
            pid=$(systemctl show -P MainPID {name}); echo $pid
            grep -l '^CPU .*/KVM' /proc/$pid/task/*/comm | cut -d/ -f5 | sort -n""")
        self.pid, *self.vcpu_tids = map(int, printed.split())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.guest.run(f"systemctl stop {self.name}")

    def monitor_command(self, line):
        """A shell command that gives a line to the monitor, such as "stop", and prints the reply."""
        return f"echo '{line}' | socat -t 60 - UNIX:/tmp/{self.name}.monitor"

    def monitor(self, line):
        return self.guest.run(self.monitor_command(line))

    def kvm_count(self, name="exits"):
        """One of KVM's own statistics. It is exact beside ours only while the VM is paused."""
        return int(self.guest.run(f"cat /sys/kernel/debug/kvm/{self.pid}-*/{name}"))

    def schedstat(self, vcpu=0):
        """(nanoseconds on a CPU, nanoseconds waiting for one)"""
        path = f"/proc/{self.pid}/task/{self.vcpu_tids[vcpu]}/schedstat"
        return tuple(map(int, self.guest.run(f"cat {path}").split()[:2]))
