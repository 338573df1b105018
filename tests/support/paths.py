"""Where the checkout, the build and the public captures are."""

import os
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HYPTRACED_BUILD", SOURCE / "build")).resolve()
SHARED = Path(os.environ.get("HYPTRACED_SHARED", SOURCE.parent / "shared"))
EXAMPLES = SOURCE / "examples"


def shared(name):
    """A public capture, such as "hyp/qemu/four-vms.txt"; skips the test without it."""
    path = SHARED / "captures" / name
    if not path.exists():
        pytest.skip("the public captures are not beside the checkout")
    return path
