"""Real compositors in the test guest."""

RUNTIME = "/run/desktop"
CLIENT = f"env XDG_RUNTIME_DIR={RUNTIME} WAYLAND_DISPLAY=wayland-1"

SEATD = """
    systemctl start seatd
    until [ -e /run/seatd.sock ]; do sleep 0.1; done"""
WESTON = f"""{SEATD}
    printf '%s\\n' [core] require-input=false idle-time=${{IDLE_S:-0}} \\
        [shell] panel-position=none {{startup,close}}-animation=none [input-method] path= \\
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
MUTTER_BUS = "$(grep -z ^DBUS_SESSION_BUS_ADDRESS /proc/$(pgrep -x mutter)/environ | tr -d '\\0')"
MUTTER_POWER = f"""env {MUTTER_BUS} busctl --user set-property org.gnome.Mutter.DisplayConfig \\
    /org/gnome/Mutter/DisplayConfig org.gnome.Mutter.DisplayConfig PowerSaveMode i"""
SWAY_POWER = f"swaymsg -q -s {RUNTIME}/sway-ipc.*.sock output Virtual-1 power"
# Each switches the screen off for longer than a flip may take, and on again. Weston does so
# only when it is left alone.
BLANKINGS = {
    "weston": "stop_desktop; IDLE_S=1 start_desktop; sleep 4; stop_desktop; start_desktop",
    "sway": f"{SWAY_POWER} off; sleep 2.5; {SWAY_POWER} on",
    "mutter": f"{MUTTER_POWER} 3; sleep 2.5; {MUTTER_POWER} 0",
}


class Compositor:
    """One of STARTS, on the virtio-gpu of a Machine with a SCREEN.

    The machine has one CPU, which the fair scheduler may leave to any process, even an idle one,
    for a tick of 4 ms. That costs Mutter a frame. So the compositor, the kernel's workers that
    finish its commits, and its clients have real-time priorities, in that order.
    """

    def __init__(self, guest, name):
        self.guest, self.name = guest, name
        self.run("""
            modprobe -a virtio-gpu vgem evdev uinput
            for name in game video; do ln -sf window /usr/local/bin/$name; done
            systemctl start systemd-udevd; udevadm trigger --settle -s drm -s input -s tty
            start_desktop
            # Its first frames wait for the disk and for shaders, and may truly freeze.
            client game -n 40 >/dev/null; sync; sleep 1
            await_health""")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.run("stop_desktop; schedule_workers --other 0")

    def run(self, script):
        """Runs it in /tmp, with the functions below.

        The clock races while /host is read, so the braces have bash read it all beforehand.
        """
        job = self.guest.attempt(
            f"""{{
            cd /tmp
            client() {{ chrt --fifo "${{PRIORITY:-1}}" {CLIENT} "$@"; }}
            schedule_workers() {{
                for pid in $(pgrep '^kworker/[u0]'); do chrt $1 -p $2 $pid || true; done
            }}
            # Threads come and go, and sway sets a priority of its own as it starts.
            prioritize() {{
                schedule_workers --fifo 3
                for pid in $(pgrep -x {self.name}); do chrt --all-tasks --fifo -p 4 $pid || true; done
            }}
            start() {{
                systemd-run -q --collect -u compositor -E XDG_RUNTIME_DIR={RUNTIME} "$@"
            }}
            await_health() {{
                for _ in {{1..30}}; do ! hyptracectl check >/dev/null || break; sleep 1; done
            }}
            runs() {{ systemctl -q is-active compositor || pgrep -x {self.name} >/dev/null; }}
            start_desktop() {{
                install -d -m 700 {RUNTIME}
                {STARTS[self.name]}
                until [ -e {RUNTIME}/wayland-1 ]; do runs; sleep 0.2; done
                prioritize
            }}
            stop_desktop() {{
                kill $(pgrep -x {self.name}); while runs; do sleep 0.1; done
                systemctl -q stop seatd; rm -rf {RUNTIME}
            }}
            prioritize
            {script}
            }}""",
            timeout=400,
        )
        assert job.status == 0, job.stderr + self.guest.run("journalctl -q -o cat -n 40")
        return job.stdout
