import pytest

from netvet.net import udp
from netvet.net.link import PEER_IP
from netvet.net.veth import Veth
from netvet.plugin.record import Record
from netvet.scenarios.files import QDISC, VETH
from netvet.vm.errors import Stall
from netvet.vm.guest import Guest

#: Longer than a TX watchdog waits.
HOLD_SECONDS = 20
#: More than the ring holds.
PACKETS = 300


@pytest.mark.counted(optional=True)
@pytest.mark.touches(*VETH, *QDISC)
def test_veth_tx_timeout(guest: Guest, record: Record) -> None:
    """The consumer stays away until a TX watchdog would bark: does every packet still arrive?"""
    with Veth(guest, threaded=False) as veth, guest.provokes("veth0: NETDEV WATCHDOG") as barks:
        veth.set_qdisc("pfifo")
        veth.hold_napi(HOLD_SECONDS)
        udp.send(guest, PEER_IP, packets=PACKETS)
        veth.hold_napi(0)
        if not guest.wait_for(lambda: veth.received().packets == PACKETS, 2 * HOLD_SECONDS):
            stalled = "veth0 has stalled after its consumer came back"
            raise Stall(stalled, signature=stalled, trace=guest.watch.state())
        requeues = veth.qdisc().requeues
        veth.assert_still_transmits()

    record.fact("timeouts", len(barks))
    record.reached(requeues or barks, "the queue was stopped", base_only=True)
