"""What the KVM guest tests and the benchmark share."""

from support.cli import find


def source(reply, name):
    """One source of any collector, from a reply to `status`."""
    return find([one for each in reply["collectors"] for one in each["sources"]], source=name)


def warm(guest):
    """Reads what the scenarios run, as the guest's clock goes on while it waits for its disk."""
    guest.run("""
        programs=$(type -P /usr/bin/qemu-system-* socat awk chrt timeout dash sleep cut paste cp)
        cat $programs $(ldd $programs | grep -o '/[^ ]* (' | cut -d' ' -f1 | sort -u) >/dev/null""")


def ended(guest, *runs):
    """The hyp section once these runs have ended, and then each one's vCPU."""

    def done(reply):
        tids = {vcpu["tid"] for vcpu in reply["hyp"]["vcpus"] if vcpu["ended"]}
        return tids >= {run["tid"] for run in runs}

    hyp = guest.until(done)["hyp"]
    return hyp, *(find(hyp["vcpus"], tid=run["tid"]) for run in runs)


def exit_counts(item):
    return {row["reason"]: row["total"]["count"] for row in item["exits"]}
