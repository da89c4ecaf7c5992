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
    # Under KASAN and lockdep the sender is slow too, so each of its bursts must be longer.
    slow = guest.machine.instrumented
    rules, seconds, mtu, burst = (25_000, 5, 296, 250) if slow else (5000, 1, 576, 120)
    with Veth(guest) as veth:
        # Long enough to drop nothing, as a drop would put segments out of order too.
        veth.set_qdisc("pfifo", "limit", 10000)
        veth.slow_consumer(rules)
        # With more segments in a GSO packet than one poll makes room for, those that
        # were requeued meet a full ring again. Otherwise that takes a rare race.
        guest.run("ip", "link", "set", veth.name, "mtu", mtu)
        # One stream must be free to have more in flight than the ring holds.
        veth.peer.write("/proc/sys/net/ipv4/tcp_rmem", "4096 2000000 2000000")
        with (
            guest.sysctl("net.ipv4.tcp_min_tso_segs", burst),
            guest.sysctl("net.ipv4.tcp_congestion_control", "reno"),
        ):
            transfer = iperf3.tcp(
                guest,
                veth.peer,
                PEER_IP,
                streams=streams,
                seconds=seconds,
                sender_cpu=0,
                receiver_cpu=0,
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
