"""What accounting adds to each exit, beside ftrace and trace-cmd on the same tracepoints.

With -icount the guest's clock counts instructions, so the CPU time of its one CPU
is the instructions that the kernel and all programs ran together.
"""

from support.bench import report
from support.guest import EVERY_EVENT
from support.machine import Machine

MACHINE = Machine("7.3", cpus=1)
SIZES = (2_000, 20_000)
EVENTS = (
    "-e kvm:kvm_entry -e kvm:kvm_exit -e kvm:kvm_userspace_exit -e kvm:kvm_vcpu_wakeup "
    "-e sched:sched_switch -e sched:sched_wakeup -e syscalls:sys_enter_ioctl -f 'cmd == 0xae80'"
)
RELEASE_INSTRUCTIONS = 2455
RING = "-b 16384"
# Before, the measured command, and after.
WAYS = {
    "nothing": ("true", "{load}", "true"),
    "hyptraced": (
        "systemctl start hyptraced",
        "{load}; hyptracectl snapshot > /tmp/snapshot",
        "jq -e '.hyp.vcpus[0].total.vmm_exits == {exits}' /tmp/snapshot; systemctl stop hyptraced",
    ),
    "ftrace, never read": (f"trace-cmd start {RING} {EVENTS}", "{load}", "trace-cmd reset"),
    "trace-cmd record, report": (
        "true",
        f"trace-cmd record {RING} -o /tmp/dat {EVENTS} {{load}}; "
        "trace-cmd report /tmp/dat > /tmp/txt",
        "test $(grep -c kvm_userspace_exit /tmp/txt) = {exits}; trace-cmd reset",
    ),
}


def instructions(guest, before, command, after):
    return int(
        guest.run(
            f"""
        busy() {{ awk '$1 == "cpu0" {{ print $8 }}' /proc/schedstat; }}
        {{ {before}; }} >&2
        began=$(busy)
        {{ {command}; }} >&2
        echo $(($(busy) - began))
        {{ {after}; }} >&2""",
            timeout=600,
        )
    )


def with_exits(way, exits):
    return (part.format(load=f"vmload --exits {exits}", exits=exits) for part in WAYS[way])


def test_instructions_for_each_exit(guest):
    guest.configure(EVERY_EVENT)
    guest.run("vmload; trace-cmd list -e kvm_exit; hyptracectl --version")
    cost = {way: [instructions(guest, *with_exits(way, n)) for n in SIZES] for way in WAYS}

    base = cost.pop("nothing")
    print(
        f"\nAn MMIO exit takes {(base[1] - base[0]) // (SIZES[1] - SIZES[0])} instructions. Added:"
    )
    print(f"{'':26}{f'{SIZES[0]} exits':>14}{f'{SIZES[1]} exits':>14}{'each more':>14}")
    margin = {}
    for way, (few, many) in cost.items():
        few, many = few - base[0], many - base[1]
        margin[way] = (many - few) / (SIZES[1] - SIZES[0])
        print(f"{way:26}{few / SIZES[0]:14.0f}{many / SIZES[1]:14.0f}{margin[way]:14.0f}")
    for way, target in (("ftrace, never read", 1), ("trace-cmd record, report", 10)):
        report(
            "KVM accounting, for each exit", way, target, margin["hyptraced"], margin[way], "insn"
        )
    bound = 1.15 * RELEASE_INSTRUCTIONS
    report("KVM accounting, for each exit", "bound", 1, margin["hyptraced"], bound, "insn")


def test_instructions_for_each_switch_with_no_vcpu_in_it(guest):
    """Two processes pass a byte to and fro: two switches, each with a wake-up, for each loop."""

    def each_switch(before):
        guest.run(before)
        few, many = (
            instructions(guest, "true", f"perf bench sched pipe -l {loops}", "true")
            for loops in SIZES
        )
        return (many - few) / (2 * (SIZES[1] - SIZES[0]))

    base = each_switch("perf bench sched pipe -l 1")
    idle = each_switch("systemctl start hyptraced") - base
    vm = "systemd-run -q -u idle vmload --seconds 600 --halt-us 2000000; sleep 2"
    watching = each_switch(vm) - base
    guest.run("systemctl stop idle hyptraced")
    traced = each_switch(f"trace-cmd start {RING} {EVENTS}") - base
    guest.run("trace-cmd reset")
    print(f"\nA switch and its wake-up take {base:.0f} instructions, with the pipe's.")
    report("a switch, with no VM on the host", "ftrace, never read", 1, idle, traced, "insn")
    report("a switch, beside a VM", "ftrace, never read", 1, watching, traced, "insn")
