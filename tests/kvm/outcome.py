"""All that the daemon says of the VM `web` after something was done to it."""

import json

from support.cli import find

CGROUP = "/sys/fs/cgroup/system.slice/web.service"


class Outcome:
    """What was said at the end of a script, all in one command, as the clock races between two."""

    def __init__(self, guest, vm, script, then="", truth="echo 0"):
        printed = guest.run(f"""
            pid={vm.pid}; cd /tmp
            {truth}; hyptracectl snapshot >before.json
            {script}
            {truth}; hyptracectl snapshot >after.json
            hyptracectl why --vm web >why.json; hyptracectl check --json >check.json || true
            hyptracectl metrics >metrics.txt
            {then}
            cp before.json after.json why.json check.json metrics.txt /host""")
        truths = list(map(int, printed.split()))
        self.truth = truths[-1] - truths[0]
        self.why, self.check, *self.snapshots = (
            json.loads((guest.share / f"{name}.json").read_text())
            for name in ("why", "check", "before", "after")
        )
        self.before, self.vm = (find(s["hyp"]["vms"], pid=vm.pid) for s in self.snapshots)
        self.metrics = (guest.share / "metrics.txt").read_text()
        self.cause = self.why["cause"]["kind"], self.why["cause"]["name"]
        print(self.why["verdict"], self.why["because"], self.check["summary"])

    def added(self, key):
        return self.vm["total"][key] - self.before["total"][key]

    def rule(self, name):
        return find(self.check["rules"], rule=name)
