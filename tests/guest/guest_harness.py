"""The guest itself: what must fail a test does, and a scenario leaves nothing to the next."""

import pytest

from support.guest import DAEMON_PID, under_test


def test_a_crash_of_the_daemon_fails_the_job_that_is_running(guest):
    guest.restart()
    with pytest.raises(AssertionError, match="crashed: /usr/bin/hyptraced, by signal 11"):
        guest.run(f"kill -SEGV {DAEMON_PID}; sleep 100")
    (guest.share / "crashes").write_text("")


def test_a_warning_of_the_kernel_fails_the_scenario(guest):
    guest.run("echo 'WARNING: planted' >/dev/kmsg")
    with pytest.raises(AssertionError, match="planted"):
        guest.check_logs()


def test_cleaning_ends_what_a_scenario_left(guest):
    guest.configure(under_test("[fence]\nenabled = no"))
    guest.run("modprobe vgem; systemd-run -q -u left sleep 1000; touch left")
    assert guest.clean()
    assert guest.attempt("pgrep 'sleep|hyptraced'").status == 1
    assert guest.run("cat /proc/modules; ls /etc/hyptraced/hyptraced.conf.d") == ""
    assert not (guest.share / "left").exists()
