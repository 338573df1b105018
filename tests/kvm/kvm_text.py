"""Writes KVM's and the scheduler's events as ftrace prints them."""

FAULT = "kvm_exit: TRAP: HSR_EC: 0x0024 (DABT_LOW), PC: 0x0"
HVC = "kvm_exit: TRAP: HSR_EC: 0x0016 (HVC64), PC: 0x0"
WFI = "kvm_exit: TRAP: HSR_EC: 0x0001 (WFx), PC: 0x0"
IRQ = "kvm_exit: IRQ: HSR_EC: 0x0000 (UNKNOWN), PC: 0x0"
TO_VMM = "kvm_userspace_exit: reason KVM_EXIT_MMIO (6)"
SIGNAL = "kvm_userspace_exit: reason restart (4)"


class Host:
    """One CPU. The vCPU is thread `pid + 1` of QEMU `pid`; times are milliseconds."""

    def __init__(self, name="web", pid=70):
        self.lines, self.ms, self.vcpu = [], 0, ("CPU 0/KVM", pid + 1, pid)
        self.on_cpu = self.vcpu
        if name:
            self.log(f"kvm_vcpu_name: tid={pid + 1} pid={pid} vcpu=0 vmm=qemu vm={name}")

    def log(self, *texts):
        comm, tid, pid = self.on_cpu
        for text in texts:
            self.lines.append(
                f"{comm}-{tid} ({pid}) [000] d..2. {10 + self.ms / 1e3:.6f}: {text}\n"
            )
        return self

    def run(self, ms):
        self.log("kvm_entry: PC: 0x0")
        self.ms += ms
        return self

    def switch(self, state, to, ms=0):
        old = self.on_cpu
        self.log(
            f"sched_switch: prev_comm={old[0]} prev_pid={old[1]} prev_prio=120 prev_state={state}"
            f" ==> next_comm={to[0]} next_pid={to[1]} next_prio=120"
        )
        self.on_cpu, self.ms = to, self.ms + ms
        return self

    def wake(self):
        return self.log(f"sched_wakeup: comm=CPU 0/KVM pid={self.vcpu[1]} prio=120 target_cpu=000")

    def sleep(self, state, ms):
        return self.switch(state, ("swapper/0", 0, 0), ms).wake().switch("R", self.vcpu)

    def wait(self, *holders):
        """Each is (name, pid, ms)."""
        for name, pid, ms in holders:
            self.switch("R", (name, pid, pid), ms)
        return self.wake().switch("R", self.vcpu)

    def save(self, path):
        path.write_text("".join(self.lines))
        return path
