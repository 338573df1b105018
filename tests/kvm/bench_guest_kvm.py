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


def instructions(guest, way, exits):
    before, command, after = (
        part.format(load=f"vmload --exits {exits}", exits=exits) for part in WAYS[way]
    )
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


def test_instructions_for_each_exit(guest):
    guest.configure(EVERY_EVENT)
    guest.run("vmload; trace-cmd list -e kvm_exit; hyptracectl --version")
    cost = {way: [instructions(guest, way, exits) for exits in SIZES] for way in WAYS}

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
