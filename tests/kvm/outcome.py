"""All that the daemon says of the VM `web` after something was done to it."""

import json

from support.cli import ctl, find
from support.vmm import Vm

CGROUP = "/sys/fs/cgroup/system.slice/web.service"


def paused_vm(guest, name="web", qemu="", **options):
    return Vm(guest, name, qemu=f"-S {qemu}", **options)


def tell(vm, line):
    return f"{vm.monitor_command(line)} >/dev/null"


class Outcome:
    """Starts a paused VM, leaves it alone for `calm_s`, runs a script, and asks every verb.

    The clock races whenever the guest waits for the host. So the VM's whole life is one
    command, which is read at once and writes to /host only at its end.
    """

    def __init__(self, guest, vm, script, then="", truth="echo 0", calm_s=1):
        printed = guest.run(f"""cd /tmp; {{
            pid={vm.pid}; {tell(vm, "cont")}; sleep {calm_s}
            {truth}; hyptracectl snapshot --vm $pid >before.json
            {script}
            {truth}; hyptracectl snapshot --vm $pid >after.json
            hyptracectl why --vm web >why.json; hyptracectl check --json >check.json || true
            hyptracectl metrics >metrics.txt
            hyptracectl --text snapshot --hyp >snapshot.txt
            {then}
            }} >truths; cp {{before,after,why,check}}.json {{metrics,snapshot}}.txt /host; cat truths""")
        truths = list(map(int, printed.split()))
        self.truth = truths[-1] - truths[0]
        self.why, self.check, *snapshots = (
            json.loads((guest.share / f"{name}.json").read_text())
            for name in ("why", "check", "before", "after")
        )
        self.before, self.vm = (find(s["hyp"]["vms"], pid=vm.pid) for s in snapshots)
        self.metrics = (guest.share / "metrics.txt").read_text()
        self.text = " ".join((guest.share / "snapshot.txt").read_text().split())
        self.cause = self.why["cause"]["kind"], self.why["cause"]["name"]
        compared = ctl("diff", guest.share / "before.json", guest.share / "after.json", status=None)
        self.changes = json.loads(compared.stdout)["changes"]
        print(self.why["verdict"], self.why["because"], self.check["summary"], self.truth)

    def added(self, key):
        return self.vm["total"][key] - self.before["total"][key]

    def alarms(self):
        """The text of each rule that is not ok, by its name and verdict."""
        rules = self.check["rules"]
        return {(one["rule"], one["verdict"]): one["text"] for one in rules if one["status"]}

    def diff(self, kind="lost"):
        return find(self.changes, kind=kind, name="web")["verdict"]
