"""The configuration, as people write it. A rule's level shows which value was taken."""

import json
import subprocess

import pytest

from support.cli import ctl, find
from support.paths import BUILD, EXAMPLES, SOURCE

CLEAN = "[rule long_stay]\nwarning = 1.5s\ncritical = 9s\n"


def level(path):
    run = ctl(
        "--file", EXAMPLES / "four-vms.txt.gz", "--config", path, "check", "--json", status=None
    )
    assert not run.stderr
    return find(json.loads(run.stdout)["rules"], rule="long_stay")["warning"]


def check(path):
    command = [BUILD / "hyptraced", "--check-config", "--config", path]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        "# ours\r" + CLEAN.replace("\n", "\r"),
        CLEAN.replace(" ", "\xa0"),
        "\ufeff" + CLEAN,
        CLEAN.upper(),
        CLEAN.rstrip(),
        "# " + "=" * 300 + "\n; ours\n\n" + CLEAN.replace("\n", "\n\n"),
        "[ rule  long-stay ]\n\tcritical=9s\n  warning=1500 ms   # was 1s\n",
        '[rule long_stay]\nwarning = "1.5s" ; why\n',
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    (tmp_path / "conf").write_bytes(text.encode())
    assert level(tmp_path / "conf") == 1.5e9


def test_drop_ins_are_read_by_name_and_the_last_wins(tmp_path):
    (tmp_path / "conf").write_text(CLEAN)
    (tmp_path / "conf.d").mkdir()
    for name, value in [("20-b.conf", "3s"), ("10-a.conf", "2s"), ("30-c.conf~", "4s")]:
        (tmp_path / "conf.d" / name).write_text(f"[rule long_stay]\nwarning = {value}\n")
    assert level(tmp_path / "conf") == 3e9


@pytest.mark.parametrize(
    "text, message",
    [
        (
            b"[hyp]\n\nring_size = 255\n",
            ':3: ring_size cannot be "255"; write a size with its unit',
        ),
        (b"[hyp]\nring_size = 4G\n", "write a value from 1K to 1G"),
        (b"[hyp]\nenabled = maybe\n", "write yes or no"),
        (b"[hyp]\nformat = raw\n", "write one of: auto"),
        (b"[budget]\ncpu = 150%\n", "from 0% to 100%"),
        (b"[budget]\ncpu = 0,5%\n", "such as 1% or 0.5%"),
        (b"[hyp]\nringsize = 1M\n", 'no key "ringsize"; its keys are enabled, ring_size'),
        (b"[hype]\nenabled = no\n", "there is no section [hype]; the sections are [hyp]"),
        (b"enabled = no\n", "a key needs a section above it"),
        (b"[hyp]\nenabled\n", ":2: write [section], key = value"),
        ("[hyp]\n".encode("utf-16"), "save the file as UTF-8"),
        (b"[hyp]\nevents = " + b"a" * 5000, "more than 4095 bytes"),
        (b"#\n" * 600_000, "larger than 1 MiB"),
        (b"[hyp]\nenabled = \x1b[2J\n", '"\\x1b[2J"'),
        (b"[rule x]\nfield = hyp.nope\nwarning = 1\n", "not in the default snapshot"),
        (b"[rule x]\nfield = hyp.total\nwarning = 1\n", "no number"),
        (b"[rule x]\nfield = hyp.total.stays\n", "needs `warning` or `critical`"),
        (b"".join(b"[rule r%d]\nenabled = no\n" % i for i in range(33)), "one too many"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_a_fault_names_its_line_and_remedy(tmp_path, text, message):
    (tmp_path / "conf").write_bytes(text)
    run = check(tmp_path / "conf")
    assert run.returncode == 78 and message in run.stderr


def test_a_named_file_must_exist(tmp_path):
    assert "No such file" in check(tmp_path / "absent").stderr


def test_every_default_can_be_uncommented(tmp_path):
    lines = (SOURCE / "conf/hyptraced.conf").read_text().splitlines()
    text = "\n".join(line if line.startswith("# ") else line.removeprefix("#") for line in lines)
    (tmp_path / "conf").write_text(text)
    assert "\nring_size = " in text
    assert level(tmp_path / "conf") == 10e6
