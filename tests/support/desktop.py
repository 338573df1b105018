"""Real compositors in the test guest, with their clients' presentation feedback as truth."""

import dataclasses
import re

RUNTIME = "/run/desktop"
# For a client's command line.
CLIENT = f"env XDG_RUNTIME_DIR={RUNTIME} WAYLAND_DISPLAY=wayland-1"

SEATD = """
    systemctl start seatd
    until [ -e /run/seatd.sock ]; do sleep 0.1; done"""
WESTON = f"""{SEATD}
    printf '%s\\n' [core] require-input=false idle-time=0 [shell] panel-position=none \\
        {{startup,close}}-animation=none [input-method] path= \\
        [output] name=Virtual-1 mode=640x480@60 >/tmp/weston.ini
    start weston --renderer=pixman --socket=wayland-1 --config=/tmp/weston.ini"""
SWAY = f"""{SEATD}
    printf '%s\\n' 'xwayland disable' 'swaybg_command -' 'output * mode 640x480@60Hz' >/tmp/sway
    start -E WLR_RENDERER=pixman -E WLR_LIBINPUT_NO_DEVICES=1 sway -c /tmp/sway"""
# Mutter takes its devices from logind alone, and so needs a session on a terminal. Drawn in
# software, the animation of a new window would be late.
MUTTER = f"""
    printf '%s required pam_permit.so\\n' auth account >/etc/pam.d/desktop
    echo 'session required pam_systemd.so' >>/etc/pam.d/desktop
    rm -f /etc/pam.d/other
    systemctl start dbus systemd-logind; chvt 7
    start -p PAMName=desktop -p User=root -p TTYPath=/dev/tty7 -p StandardInput=tty \\
        -p StandardOutput=journal -E XDG_SESSION_TYPE=wayland -E GSETTINGS_BACKEND=memory \\
        -E MUTTER_DEBUG_DISABLE_ANIMATIONS=1 env XDG_RUNTIME_DIR={RUNTIME} dbus-run-session -- \\
        mutter --wayland --no-x11 --display-server --wayland-display=wayland-1"""
STARTS = {"weston": WESTON, "sway": SWAY, "mutter": MUTTER}
# Mutter takes the mode that the screen prefers.
HERTZ = {"weston": 60, "sway": 60, "mutter": 75}


@dataclasses.dataclass
class Frame:
    """One wp_presentation feedback. Weston's `seq` is the vblank's; Mutter counts its own."""

    seq: int
    since_last_us: int
    missed: int


def animate(seconds, log="/tmp/presented", stall=None, name="weston-presentation-shm"):
    """A shell command: a client that draws on every frame, and writes its feedback to `log`.

    `stall` is as in tests/fence/stalls.c; `name` is "game" or "video" to tell two apart.
    """
    preload = f"env LD_PRELOAD=/usr/local/bin/stalls.so STALL='{stall}'" if stall else ""
    client = f"{CLIENT} timeout -s INT {seconds} {preload} {name} -f"
    return f"{{ {client} >{log} 2>&1 || [ $? = 124 ]; }}"


class Compositor:
    """One of STARTS, on the virtio-gpu of a Machine with a SCREEN."""

    def __init__(self, guest, name):
        self.guest, self.name = guest, name
        job = guest.attempt(
            f"""
            modprobe virtio-gpu; install -d -m 700 {RUNTIME}
            for name in game video; do ln -sf /usr/bin/weston-presentation-shm /usr/local/bin/$name; done
            systemctl start systemd-udevd; udevadm trigger --settle -s drm -s input -s tty
            start() {{
                systemd-run -q --collect -u compositor -E XDG_RUNTIME_DIR={RUNTIME} "$@"
            }}
            {STARTS[name]}
            runs() {{ systemctl -q is-active compositor || pgrep -x {name} >/dev/null; }}
            until [ -e {RUNTIME}/wayland-1 ]; do runs; sleep 0.2; done
            # Its first frames wait for the disk and for shaders to be compiled.
            {CLIENT} stdbuf -oL weston-presentation-shm -f >/tmp/presented 2>&1 &
            until (($(grep -c seq /tmp/presented) > 40)); do runs; sleep 0.3; done 2>/dev/null
            kill $!; wait; sleep 0.5
            pgrep -x {name}""",
            timeout=400,
        )
        assert job.status == 0, job.stderr + guest.run("journalctl -q -o cat -n 40")
        self.pid = int(job.stdout)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def presented(self, log="/tmp/presented"):
        """The Frames of `animate`, but the first, which follows none."""
        found = re.findall(r"p2p +(\d+) us, .* seq (\d+)\n", self.guest.run(f"cat {log}"))
        return [
            Frame(int(seq), int(us), max(round(int(us) * HERTZ[self.name] / 1e6) - 1, 0))
            for us, seq in found[1:]
        ]

    def stop(self):
        self.guest.run(f"""
            kill {self.pid}; while [ -e /proc/{self.pid} ]; do sleep 0.1; done
            systemctl -q stop 'compositor*' seatd; rm -rf {RUNTIME}""")
