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
def test_tap_shaping(guest: Guest, record: Record, qdisc: str) -> None:
    """A flood into a slow tunnel: can the qdisc protect a sparse flow beside it?

    The ring is short, so that the queue can form in the qdisc. Without backpressure it never
    does, and the ring drops both flows alike. The delay is that of a client which asks again.
    """
    with Tap(guest, qdisc=qdisc, ring=8, layer3=True) as tun:
        record.fact("backpressure_flag", tun.backpressure_flag)
        tun.read_slowly(usecs=500)
        with udp.flood(guest, PEER_IP, cpu=0):
            pings = ping(guest, PEER_IP, count=150, interval=0.01, cpu=0)
            overloaded = tun.statistic("tx_dropped") or tun.qdisc().queued
        tun.assert_still_transmits()

    record.reached(overloaded, "the flood was faster than the reader")
    record(RTT_P50, percentile(pings.waits, 50))
    record(RTT_P99, percentile(pings.waits, 99))
    record(PING_LOSS, pings.loss)
