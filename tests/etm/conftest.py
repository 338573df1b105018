from pathlib import Path

import etm_encoder
import pytest


@pytest.fixture(scope="session")
def program():
    return etm_encoder.program()


@pytest.fixture
def data(tmp_path):
    return tmp_path / "perf.data"


@pytest.fixture(scope="session")
def perf():
    """The start of a command. A new perf, which must not mount tracefs on this machine."""
    folder = etm_encoder.output(Path(__file__).with_name("fetch-perf")).strip()
    return ("unshare", "-m", f"{folder}/perf")
