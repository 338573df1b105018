"""Every scene that a desktop is held to, in one boot. With -s it prints the figures."""

import dataclasses
import re

import pytest

from fence.desktop_run import Desktop, beside_video, game
from support.desktop import BLANKINGS
from support.guest import use
from support.machine import STOCK

pytestmark = pytest.mark.matrix

DESKTOPS = [(arch, name) for arch in ("arm64", "amd64") for name in ("weston", "sway", "mutter")]
VT_SWITCH = "here=$(fgconsole); sleep 0.7; chvt 3; sleep 0.7; chvt $here"
FOREIGN = """
    client weston-presentation-shm -f >shm & shm=$!
    sleep 1; read -r closed _ </proc/uptime; pkill -INT ^weston-pres; wait $shm; echo $closed >closed"""
HEALTHY = {
    "steady": game("-n 120"),
    "idle": "sleep 1",
    "24 a second": game("-r 24 -n 36"),
    "30 a second": game("-r 30 -n 45"),
    "48 a second": game("-r 48 -n 110"),
    "50 a second": game("-r 50 -n 110"),
    "24 and 30 together": beside_video(game("-r 30 -n 75"), "60 -r 24"),
    "Weston's client": FOREIGN,
    "mouse strokes": "mouse",
    "VT switch": f"{{ {VT_SWITCH}; }} & {game('-n 80')}; wait $!",
    "blanking": "{blanking}; " + game("-n 30"),
    "restart": "stop_desktop; start_desktop; " + game("-n 60"),
}


@dataclasses.dataclass
class Stalls:
    """`count` stalls of window.c, which are the fault of the process `culprit`."""

    how: str
    ms: int
    count: int
    culprit: str = "game"
    beside: bool = False

    def __str__(self):
        return f"{self.how} {self.ms} ms" + " beside a moving window" * self.beside

    def script(self):
        frames = 14 + 14 * self.count
        alone = game(f"-n {frames} -s {self.how} -l {self.ms}")
        video_frames = frames + self.count * self.ms // 13 + 10
        return beside_video(alone, video_frames) if self.beside else alone


STALLS = [
    *(Stalls(how, ms, 3) for how in ("compute", "block", "sleep") for ms in (40, 60)),
    *(Stalls(how, 250, 2) for how in ("compute", "block", "stop")),
    Stalls("stop", 60, 3),
    *(Stalls(how, 60, 4, beside=True) for how in ("compute", "block", "sleep")),
    Stalls("block", 250, 2, beside=True),
    *(Stalls("freeze", *size, "compositor") for size in ((60, 6), (150, 2), (500, 1), (3000, 1))),
    Stalls("hog", 60, 8, "rival"),
    Stalls("hog", 300, 1, "rival"),
]
# Drawing in software, only Mutter waits for a client's fence.
LATE_FENCES = [
    Stalls("fence", 60, 4),
    Stalls("fence", 250, 2),
    Stalls("fence", 250, 2, beside=True),
]
# sway and Mutter ask for a frame as soon as they have the last, so it must take two refreshes.
HALF_RATE_MS = {"weston": 18, "sway": 31, "mutter": 25}
# The manual states these: the frames with which Mutter catches up after a client's stall.
UNCOUNTED_PER_STALL = {"weston": 0, "sway": 0, "mutter": 2}


class Results:
    def __init__(self, desktop):
        self.name = desktop.name
        self.healthy, self.stalled = {}, []
        if self.name == "mutter":
            # It compiles a shader for each new kind of scene, and truly freezes for that.
            desktop.watch_health(f"{HEALTHY['24 and 30 together']}; {FOREIGN}; await_health")
        for row, script in HEALTHY.items():
            self.healthy[row] = desktop.watch_health(
                script.replace("{blanking}", BLANKINGS[self.name])
            )
        self.foreign_frames = desktop.run("cat shm").count(" seq ")
        # That window closes with no pause, and the frame without it is truly late on Mutter.
        foreign, closed_ns = self.healthy["Weston's client"], float(desktop.run("cat closed")) * 1e9
        foreign.troubles = [one for one in foreign.troubles if one["shown_ns"] < closed_ns]
        commits = desktop.run("""
            hyptracectl record -o mouse.txt -- mouse >&2; grep hyptraced_commit mouse.txt""")
        self.mouse_flags = re.findall(r"flags=(\w+)", commits)
        half_rate = game(f"-n 60 -s compute -l {HALF_RATE_MS[self.name]} -f 25 -e 1")
        # For this the kernel may make one more worker, which has its priority from the next scene.
        desktop.watch(half_rate)
        self.half_rate = desktop.watch(half_rate)
        for row in STALLS + LATE_FENCES * (self.name == "mutter"):
            self.stalled.append((row, desktop.watch(row.script())))

    def planned(self, wanted):
        """For each planned stall of the wanted rows: its Break, and whether we named the culprit."""
        for row, run in self.stalled:
            breaks = [one for one in run.breaks if one.planned]
            assert len(breaks) == row.count, (row, run.breaks)
            culprit = row.culprit.replace("compositor", self.name)
            if wanted(row):
                print(row, [one.blamed for one in breaks])
                yield from ((one, bool(one.reports) and one.blamed[0] == culprit) for one in breaks)


@pytest.fixture(scope="module", params=DESKTOPS, ids="-".join)
def results(request):
    arch, name = request.param
    with use(STOCK.but(arch=arch)) as guest, Desktop(guest, name) as desktop:
        return Results(desktop)


@pytest.mark.parametrize("row", HEALTHY)
def test_a_healthy_desktop_raises_nothing(results, row):
    run = results.healthy[row]
    print(f"{len(run.troubles)} of {run.growth('frames')} frames were reported")
    assert (run.verdicts, run.incidents) == ({"ok"}, [])
    assert len(run.troubles) < max(run.growth("frames") / 100, 1)


def test_stalls_with_evidence_are_found_and_put_down_to_their_cause(results):
    stalls = list(results.planned(lambda row: row.how != "sleep"))
    found = [right for one, right in stalls if one.reports]
    print(f"{len(found)} of {len(stalls)} found, {sum(found)} with the right process")
    assert len(found) >= 0.95 * len(stalls) and sum(found) >= 0.95 * len(found)


def test_every_freeze_is_found(results):
    for one, right in results.planned(lambda row: row.ms >= 250):
        assert right and not one.report["inferred"]
        assert one.report["late_ns"] == pytest.approx(one.length_ns, abs=35e6)


def test_a_sleeping_clients_short_stalls_are_put_down_to_it(results):
    for one, right in results.planned(lambda row: row.how == "sleep"):
        assert right and one.report["inferred"]


def test_nothing_is_reported_that_the_client_did_not_see(results):
    assert [
        one for row, run in results.stalled if not row.beside for one in run.false_reports
    ] == []


def test_a_fall_to_half_the_rate_is_put_down_to_the_client_and_then_is_its_rate(results):
    breaks = [one for one in results.half_rate.breaks if one.planned]
    assert len(breaks) > 25
    # Mutter has a frame in hand, so the client's may miss its deadline and yet beat the vblank.
    assert breaks[0].blamed in [breaks[0].computing] + [(None, None)] * (results.name == "mutter")
    assert not any(one.reports for one in breaks[8:])


def test_applications_have_the_frames_that_they_saw(results):
    """A new compositor is not yet watched when its first client connects."""
    runs = [run for row, run in results.healthy.items() if row not in ("blanking", "restart")]
    runs += [run for _, run in results.stalled]
    runs = [run for run in runs if run.shown]
    counts = [(run.game["total"]["frames"], len(run.shown), len(run.stalls)) for run in runs]
    rows = results.healthy["Weston's client"].fence["applications"]
    foreign = [row for row in rows if row["process"].startswith("weston-pres")]
    last = max(foreign, key=lambda row: row["pid"])
    counts.append((last["total"]["frames"], results.foreign_frames, 0))
    print(counts, [sum(column) for column in zip(*counts, strict=True)])
    for ours, true, stalls in counts:
        assert -6 <= true - ours <= 6 + stalls * UNCOUNTED_PER_STALL[results.name]


def test_the_screen_has_its_name_and_mode(results):
    run = results.healthy["steady"]
    [screen] = run.fence["crtcs"]
    assert (screen["connector"], screen["width"], screen["height"]) == ("Virtual-1", 640, 480)
    assert screen["period_ns"] == pytest.approx(run.shown[-1]["refresh_ns"], rel=0.001)


def test_the_mouse_alone_makes_cursor_commits(results):
    """With pixman, Weston draws the cursor into its frames; sway commits every plane each time."""
    share = results.mouse_flags.count("0x8") / len(results.mouse_flags)
    print(f"{share:.0%} of {len(results.mouse_flags)} commits")
    assert len(results.mouse_flags) > 50
    assert share > 0.9 if results.name == "mutter" else share == 0
