"""Hypervisor text of any size, made of the recorded example played again and again."""

import gzip
import re

from support.paths import EXAMPLES

LINE = re.compile(rb"\[(\d+)\]\t *(\d+)(\.\d+: .*\n)")


def rounds(count, cpus=4):
    """Yields `count` blocks of text, each later than the last, spread over `cpus` CPUs."""
    lines = LINE.findall(gzip.decompress((EXAMPLES / "four-vms.txt.gz").read_bytes()))
    first, last = int(lines[0][1]), int(lines[-1][1])
    groups = max(cpus // 4, 1)
    # One template, as formatting each line of each round would take longer than the replay.
    template = b"".join(b"[<%d>]\t<s%d>%s" % (int(c), int(s) - first, rest) for c, s, rest in lines)
    for index in range(count):
        text = template
        for cpu in range(4):
            text = text.replace(b"<%d>" % cpu, b"%03d" % (index % groups * 4 + cpu))
        for second in range(last - first + 1):
            now = 10 + index // groups * (last - first + 1) + second
            text = text.replace(b"<s%d>" % second, b"%5d" % now)
        yield text


def write(path, events, cpus=4):
    """At least that many events; returns how many there are."""
    each = next(rounds(1)).count(b"\n")
    count = max(-(-events // each), cpus // 4)
    with open(path, "wb") as out:
        out.writelines(rounds(count, cpus))
    return count * each
