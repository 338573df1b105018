"""What asking for build ids does to the records of another profiler."""

import pytest

from support.guest import use
from support.machine import Machine


@pytest.mark.matrix
def test_linux_6_1_mislabels_inodes_beside_a_listener_for_build_ids_and_not_beside_ours():
    with use(Machine("6.1", cpus=1, real_threads="nothing here is timed")) as guest:
        assert guest.run("two_listeners always") == "build id\n"
        assert guest.run("two_listeners") == "inode\n"
