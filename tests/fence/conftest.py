import pytest

from fence.fence_script import Script


@pytest.fixture
def scene(tmp_path):
    return Script(tmp_path)
