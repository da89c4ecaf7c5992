import pytest

from netvet.model.metrics import OUT_OF_ORDER, RETRANSMITS, THROUGHPUT
from netvet.net import counters, iperf3
from netvet.net.link import PEER_IP
from netvet.net.veth import Veth
from netvet.plugin.record import Record
from netvet.scenarios.files import QDISC, VETH
from netvet.vm.guest import Guest


@pytest.mark.touches(*VETH, *QDISC)
@pytest.mark.parametrize("streams", [1, 4])
def test_veth_reorder(guest: Guest, record: Record, streams: int) -> None:
    """TCP over a ring that fills: do the segments that veth hands back keep their order?"""
    with Veth(guest) as veth:
        # Long enough to drop nothing, as a drop would put segments out of order too.
        veth.set_qdisc("pfifo", "limit", 10000)
        veth.slow_consumer(rules=1000)
        transfer = iperf3.tcp(
            guest, veth.peer, PEER_IP, streams=streams, seconds=2, sender_cpu=0, receiver_cpu=0
        )
        out_of_order = counters.snmp(veth.peer, "TcpExt", "TCPOFOQueue")
        qdisc = veth.qdisc()
        veth.assert_still_transmits()

    record.fact("requeues", qdisc.requeues)
    record.reached(qdisc.requeues, "segments were requeued", base_only=True)
    record.reached(not qdisc.drops, "the qdisc dropped nothing")
    record(OUT_OF_ORDER, out_of_order)
    record(RETRANSMITS, transfer.retransmits)
    record(THROUGHPUT, transfer.bits_per_second)
