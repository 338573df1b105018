"""Runs the cmocka programs of every area."""

import os
import subprocess

import pytest

from support.paths import BUILD, SHARED, SOURCE

PROGRAMS = sorted(
    str(path.relative_to(SOURCE).with_suffix("")) for path in SOURCE.glob("tests/*/test_*.c")
)


@pytest.mark.parametrize("program", PROGRAMS)
def test_unit(program, tmp_path):
    environment = {**os.environ, "HYPTRACED_SHARED": str(SHARED), "HYPTRACED_SOURCE": str(SOURCE)}
    run = subprocess.run(
        [BUILD / program], cwd=tmp_path, env=environment, capture_output=True, timeout=300
    )
    output = (run.stdout + run.stderr).decode(errors="replace")
    assert run.returncode == 0 and "[  PASSED  ]" in output, output


def test_public_captures():
    if not (SHARED / "check-captures").exists():
        pytest.skip("the public captures are not beside the checkout")
    run = subprocess.run(
        [SHARED / "check-captures", BUILD / "hyptracectl"], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout
