"""One scene on a real desktop: what its client saw by presentation feedback, and what we said."""

import dataclasses
import itertools
import json

from fence.fence_guest import await_provider
from support.desktop import Compositor

# The frames of a window that opens have no rate to break yet.
OPENING = 10
SNAPSHOT = "hyptracectl snapshot --fences --detail"
CHECK = "hyptracectl check --json >>checks.json || true"


def documents(text):
    """The JSON values that stand one after another in it."""
    found = []
    while text := text.lstrip():
        value, end = json.JSONDecoder().raw_decode(text)
        found.append(value)
        text = text[end:]
    return found


class Desktop(Compositor):
    """A compositor under a new daemon with the default configuration."""

    def __init__(self, guest, name):
        guest.run("modprobe virtio-gpu")
        guest.restart()
        await_provider(guest, "flips", "BPF")
        super().__init__(guest, name)
        self.snapshot, listed = documents(self.run(f"{SNAPSHOT}; hyptracectl incidents"))
        self.earlier_incidents = [one["id"] for one in listed["incidents"]]

    def watch(self, script):
        """Returns the Run of a script, which may start game()."""
        printed = self.run(f"""
            : >game.json; {script}
            sleep 0.1; {SNAPSHOT} >after.json; cat after.json game.json""")
        before, (self.snapshot, *frames) = self.snapshot, documents(printed)
        return Run(before, self.snapshot, frames)

    def watch_health(self, script):
        """Its Run also has the verdicts of `check`, asked once a second, and the new incidents."""
        run = self.watch(f"""
            rm -f over checks.json
            until [ -e over ]; do sleep 1; {CHECK}; done & checking=$!
            {script}
            : >over; wait $checking""")
        listed, *checks = documents(self.run("hyptracectl incidents; cat checks.json"))
        run.verdicts = {check["verdict"] for check in checks}
        run.incidents = [
            one for one in listed["incidents"] if one["id"] not in self.earlier_incidents
        ]
        self.earlier_incidents += [one["id"] for one in run.incidents]
        return run


def game(options):
    """A command for the client whose feedback is the truth; see window.c."""
    return f"client game {options} >game.json"


def beside_video(command, frames):
    return f"PRIORITY=2 client video -n {frames} >/dev/null & video=$!; {command}; wait $video"


@dataclasses.dataclass
class Break:
    """Refreshes that showed no new frame of the client, and our reports of that time."""

    missed: int
    length_ns: int
    stall: list | None
    reports: list
    # The frame that ended it was drawn before the stall began.
    held_back: bool = False

    @property
    def planned(self):
        return self.stall is not None

    @property
    def report(self):
        return max(self.reports, key=lambda one: one["late_ns"])

    @property
    def computing(self):
        """The right `blamed` where the client computes. A worker that the kernel makes during
        the scene has no priority yet, so the client keeps it from finishing the last commit."""
        return ("game", "waiting" if self.held_back else "busy")

    @property
    def blamed(self):
        return (self.report["cause"]["process"], self.report["activity"]) if self.reports else None


class Run:
    """`troubles` are the late frames and stalls that were reported between two snapshots."""

    def __init__(self, before, after, frames):
        self.before, self.fence = before["fence"], after["fence"]
        self.troubles = [
            trouble
            for trouble in self.fence["late_frames"] + self.fence["stalls"]
            if trouble["shown_ns"] > before["daemon"]["now_ns"]
        ]
        self.stalls = [frame["stall"] for frame in frames if frame["stall"][0]]
        self.shown = [frame for frame in frames if frame["shown_ns"]]

    def growth(self, count):
        return self.fence["total"][count] - self.before["total"][count]

    @property
    def game(self):
        """Our row for the client."""
        [row] = [row for row in self.fence["applications"] if row["pid"] == self.shown[0]["pid"]]
        return row

    @property
    def breaks(self):
        """Of a client that draws at every refresh. Those of one stall are one."""
        found = []
        for last, frame in itertools.pairwise(self.shown[OPENING:]):
            begin, end, refresh = last["shown_ns"], frame["shown_ns"], frame["refresh_ns"]
            if missed := round((end - begin) / refresh) - 1:
                stall = next((one for one in self.stalls if one[0] < end and begin < one[1]), None)
                if not (stall and found and found[-1].stall is stall):
                    found.append(Break(0, 0, stall, [], held_back=not frame["stall"][0]))
                found[-1].missed += missed
                found[-1].length_ns += end - begin
                found[-1].reports += [
                    one for one in self.troubles if begin < one["shown_ns"] - refresh / 2 < end
                ]
        return found

    @property
    def false_reports(self):
        """Those of a time in which the client had every frame."""
        true = [report for one in self.breaks for report in one.reports]
        begin, end = self.shown[OPENING]["shown_ns"] + 1e6, self.shown[-1]["shown_ns"]
        return [one for one in self.troubles if begin < one["shown_ns"] <= end and one not in true]
