import pytest

from netvet.model.metrics import PING_LOSS, RTT_P50, RTT_P99
from netvet.net import udp
from netvet.net.link import PEER_IP
from netvet.net.ping import percentile, ping
from netvet.net.tap import Tap
from netvet.plugin.record import Record
from netvet.scenarios.files import QDISC, TUN
from netvet.vm.guest import Guest


@pytest.mark.touches(*TUN, *QDISC)
@pytest.mark.parametrize("qdisc", ["fq_codel", "sfq"])
def test_tap_shaping(
    guest: Guest, record: Record, qdisc: str, *, size: int = 1400, flows: int = 1
) -> None:
    """A flood into a slow tunnel: can the qdisc protect a sparse flow beside it?

    The ring is short, so that the queue can form in the qdisc. Without backpressure it never
    does, and the ring drops both flows alike. The delay is that of a client which asks again.
    """
    with Tap(guest, qdisc=qdisc, ring=4, layer3=True) as tun:
        record.fact("backpressure_flag", tun.backpressure_flag)
        # Both rates are set, so that the overload is the same on any machine.
        tun.read_slowly(usecs=2300)
        with udp.flood(guest, PEER_IP, size=size, flows=flows, cpu=0, usecs_apart=600):
            # On the flood's CPU, each ping would pause the flood and so make room for itself.
            pings = ping(guest, PEER_IP, count=150, interval=0.015, cpu=guest.last_cpu)
            overloaded = tun.statistic("tx_dropped") or tun.qdisc().queued
        tun.read_slowly(usecs=0)
        tun.assert_still_transmits()

    record.reached(overloaded, "the flood was faster than the reader")
    record(RTT_P50, percentile(pings.waits, 50))
    record(RTT_P99, percentile(pings.waits, 99))
    record(PING_LOSS, pings.loss)
