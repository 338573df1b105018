"""A guest with the stand-in for CoreSight, and the daemon's settings for it."""

import time
from pathlib import Path

from support.guest import EMULATED, Setting
from support.machine import Machine, prepare

# Unprotected, since a second stage of translation is slow to emulate and CoreSight is not the
# hypervisor's. The kernel still runs at EL1, as the stand-in needs.
STANDIN = Machine(
    cpus=3,
    append="kvm-arm.mode=nvhe isolcpus=2",
    real_threads="the traced programs spin throughout, at a billion instructions a second",
)
SLOW = {
    "period": 4000037,
    "window": 1000,
    "slice": "40ms",
    "timed_window": "5ms",
    "burst": "1s",
    "interval": "300ms",
    "decoder_deadline": "60s",
}
PARAMETERS = "/sys/module/coresight_standin/parameters"


def bring_standin(guest):
    """The module is not yet loaded."""
    module = prepare("build-module", str(Path(__file__).parent / "standin"))
    guest.put(module / "coresight_standin.ko")
    guest.run(
        """cd /proc/sys/kernel
        echo 100000 >perf_event_max_sample_rate; echo 0 >perf_cpu_time_max_percent"""
    )
    return guest


def configuration(**settings):
    lines = [f"{key} = {value}" for key, value in {**SLOW, **settings}.items()]
    return Setting(
        "\n".join(["[hyp]", "enabled = no", "[fence]", "enabled = no", "[etm]", *lines]),
        why="an emulated interrupt takes 100 us, and the decoder needs all the CPU that is left",
    )


def plug(guest, options=""):
    """The core lets go of the module a moment after the last event is closed."""
    guest.run(
        f"""systemctl stop hyptraced; modprobe coresight
        while [ -e {PARAMETERS} ] && ! rmmod coresight_standin; do sleep 0.1; done
        insmod coresight_standin.ko {options}""",
        40,
    )


def load(guest, command="spin", unit="spin"):
    run = f"systemd-run -q --collect --slice=load --unit={unit} -p Nice=5 {command}"
    return int(guest.run(f"{run}; systemctl show -P MainPID {unit}"))


def restart(guest, **settings):
    """The workloads are frozen until the first burst opens: they would only slow the start."""
    guest.configure(configuration(**settings), EMULATED)
    guest.run(
        """switch=/sys/fs/cgroup/load.slice/cgroup.freeze
        freeze() { [ ! -e $switch ] || echo $1 >$switch; }
        trap 'freeze 0' EXIT
        freeze 1; systemctl reset-failed; systemctl restart hyptraced"""
    )


def until(guest, condition, timeout=90):
    """A snapshot takes half a second of the CPU that the decoder needs, so they are spaced."""

    def holds(reply):
        return condition(reply["etm"]) or time.sleep(0.6)

    return guest.until(holds, "snapshot --detail", timeout)["etm"]


def counted(key, least=1):
    return lambda etm: etm["total"][key] >= least
