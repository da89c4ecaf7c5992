import pytest

from netvet.net import udp
from netvet.net.link import PEER_IP
from netvet.net.veth import Veth
from netvet.plugin.record import Record
from netvet.scenarios.files import VETH
from netvet.vm.guest import Guest

#: Too few to fill the ring.
PACKETS = 20


@pytest.mark.touches(*VETH)
def test_veth_drain(guest: Guest, record: Record) -> None:
    """NAPI goes away while packets wait in its ring: does traffic still flow?"""
    with Veth(guest, threaded=False) as veth:
        veth.set_qdisc("pfifo")
        veth.hold_napi(60)
        udp.send(guest, PEER_IP, packets=PACKETS)
        waiting = PACKETS - veth.received().packets - veth.qdisc().queued
        veth.hold_napi(0)
        veth.peer.run("ethtool", "-K", veth.peer_name, "gro", "off")
        veth.assert_still_transmits()

    record.reached(waiting, "packets waited in the ring")
