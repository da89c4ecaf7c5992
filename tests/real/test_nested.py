import time

import pytest

from netvet.net.link import PEER_IP
from netvet.net.vhost import VhostTap
from netvet.vm.boot import Hypervisor

pytestmark = pytest.mark.kernel


def test_a_nested_guest_outlives_many_stops_of_the_outer(kernel, tmp_path):
    """Without vmrun.c, it hangs after some hundreds."""
    with Hypervisor("qemu", "tcg").boot(kernel, tmp_path) as outer:
        tap = VhostTap(outer)
        tap.boot(kernel, queues=1, iommu=False, accel=None)
        with outer.start("ping", "-f", "-q", PEER_IP):
            for _ in range(1500):
                outer.freeze()
                outer.thaw()
                time.sleep(0.005)
        assert tap.guest.run("echo", "alive").stdout == "alive\n"
        tap.shut_down()
