"""A compositor and its clients as scheduler events, each on a CPU of its own, at 100 Hz."""

from fence.fence_script import PERIOD

IDLE = "<idle>-0"
KWIN = "kwin-50"
GAME = "game-60"
VIDEO = "video-70"
CPUS = {KWIN: 0, GAME: 1, VIDEO: 2}


def parts(thread):
    return thread.replace("<idle>", "swapper").rsplit("-", 1)


class Desktop:
    def __init__(self, scene):
        self.scene = scene
        scene.with_bpf()

    def switch(self, ms, cpu, old, state, new):
        text = "prev_comm={} prev_pid={} prev_prio=120 prev_state={} ==> ".format(
            *parts(old), state
        )
        text += "next_comm={} next_pid={} next_prio=120".format(*parts(new))
        self.scene.event(ms, old, "sched_switch", text, cpu)

    def wake(self, ms, thread, by):
        text = "comm={} pid={} prio=120 target_cpu={:03}".format(*parts(thread), CPUS[thread])
        for name in ("sched_waking", "sched_wakeup"):
            self.scene.event(ms, by, name, text, CPUS.get(by, 3))

    def run(self, thread, begin, end, by=IDLE, then="S"):
        """Woken at `begin`, it runs until `end`, and then goes into the state `then`."""
        self.wake(begin, thread, by)
        self.switch(begin + 0.01, CPUS[thread], IDLE, "R", thread)
        self.switch(end, CPUS[thread], thread, then, IDLE)

    def draw(self, client, ms, by=KWIN, work=0.5):
        """It works from `ms` on, and then hands its frame over."""
        self.run(client, ms, ms + work + 0.05, by)
        self.run(KWIN, ms + work, ms + work + 0.1, client)

    def repaint(self, seq, **options):
        ms = seq * PERIOD - 3
        self.run(KWIN, ms - 0.2, ms + 0.1)
        self.scene.commit(ms, seq, **options)

    def frames(self, seqs, *clients, **options):
        for seq in seqs:
            for number, client in enumerate(clients):
                self.draw(client, seq * PERIOD - 9 + 2 * number)
            self.repaint(seq, **options)

    def stall(self, thread, how, begin, end):
        """Up to `end`, when it runs again and, if it is a client, hands a frame over."""
        cpu = CPUS[thread]
        if how == "busy":
            self.run(thread, begin, end + 0.05)
        elif how == "waiting":
            self.switch(begin - 0.1, cpu, IDLE, "R", "hog-99")
            self.wake(begin, thread, IDLE)
            self.switch(end - 0.1, cpu, "hog-99", "S", thread)
            self.switch(end + 0.05, cpu, thread, "S", IDLE)
        else:
            state = {"blocked": "D", "stopped": "T", "asleep": "S"}[how]
            self.run(thread, begin, begin + 0.1, then=state)
            self.run(thread, end - 0.1, end + 0.05)
        if thread != KWIN:
            self.run(KWIN, end, end + 0.1, thread)
