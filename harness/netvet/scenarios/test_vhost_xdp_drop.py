from collections.abc import Callable

import pytest

from netvet.model.metrics import RECEIVED_PPS, RING_LOSS
from netvet.net import pktgen
from netvet.net.pktgen import Traffic
from netvet.net.vhost import VhostTap
from netvet.plugin.record import Record
from netvet.scenarios.files import TUN, VHOST, VIRTIO_NET


@pytest.mark.touches(*TUN, *VHOST, *VIRTIO_NET)
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("qdisc", ["fq_codel", "noqueue"])
def test_vhost_xdp_drop(
    nested: Callable[..., VhostTap],
    record: Record,
    qdisc: str,
    threads: int,
    *,
    size: int = 64,
    ipv6: bool = False,
    flows: int = 1,
) -> None:
    """pktgen into a guest that drops everything in XDP: what does the tap's ring lose?"""
    tap = nested()
    record.fact("backpressure_flag", tap.backpressure_flag)
    tap.set_qdisc(qdisc)
    with tap.xdp_drop():
        handed_over, traffic = tap.statistic("tx_packets"), Traffic(size, ipv6, flows)
        # The guest is nearly as fast as one sender, and may keep up for a while.
        flood = pktgen.flood(tap, threads=threads, seconds=0.6, traffic=traffic, until_full=True)
        handed_over = tap.statistic("tx_packets") - handed_over
        tap.assert_still_transmits()

    record.fact("tap_count", handed_over)
    record.fact("guest_count", flood.received)
    assert flood.received == handed_over, "the guest's count differs from the tap's"
    record.reached(flood.filled(tap.ring), "the ring filled")
    record(RING_LOSS, flood.ring_drops / flood.offered)
    record(RECEIVED_PPS, flood.received_pps)
