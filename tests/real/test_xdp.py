import pytest

from netvet.net import udp, xdp
from netvet.net.link import PEER_IP
from netvet.net.veth import Veth
from netvet.vm.boot import Hypervisor

pytestmark = pytest.mark.kernel


def test_a_preloaded_program_comes_and_goes_under_load(kernel, tmp_path):
    """Without `preloaded`, about one attachment in 40 ends in an oops under QEMU 7.2."""
    with Hypervisor("qemu", "tcg").boot(kernel, tmp_path) as guest, Veth(guest, queues=2) as veth:
        peer = veth.peer
        veth.set_qdisc("mq")
        veth.slow_consumer(rules=3000)
        with xdp.preloaded(peer, "pass"), udp.flood(guest, PEER_IP, flows=16):
            for _ in range(200):
                with xdp.attached(peer, veth.peer_name, "pass") as count:
                    passed = count().packets
            assert passed > 0
            assert "xdp" not in peer.json("ip", "-j", "link", "show", veth.peer_name)[0]
        assert "xdp" not in peer.run("ip", "link").stdout
