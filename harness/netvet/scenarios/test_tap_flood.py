import pytest

from netvet.model.metrics import QDISC_DROPS, RECEIVED_PPS, RING_LOSS
from netvet.net import pace, pktgen
from netvet.net.pktgen import Traffic
from netvet.net.tap import Tap
from netvet.plugin.record import Record
from netvet.scenarios.files import QDISC, TUN
from netvet.vm.guest import Guest


@pytest.mark.touches(*TUN, *QDISC)
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("qdisc", ["fq_codel", "noqueue"])
def test_tap_flood(
    guest: Guest,
    record: Record,
    qdisc: str,
    threads: int,
    *,
    size: int = 64,
    ipv6: bool = False,
    flows: int = 1,
    queues: int = 1,
    sender_usecs: int = 0,
    reader_usecs: int = 0,
) -> None:
    """A sender faster than the reader: where do the excess packets go?"""
    traffic = Traffic(size, ipv6, flows, sender_usecs)
    usecs = reader_usecs or pace.reader_usecs(guest, traffic)
    record.fact("reader_usecs", usecs)
    # A slow reader's ring is shorter, so that it fills and drains in about the same time.
    ring = min(max(100_000 // usecs, 16), 500)
    with Tap(guest, qdisc=qdisc, ring=ring, queues=queues) as tap:
        record.fact("backpressure_flag", tap.backpressure_flag)
        tap.read_slowly(usecs=usecs)
        flood = pktgen.flood(tap, threads=threads, seconds=0.5, traffic=traffic, until_full=True)
        tap.assert_still_transmits()

    record.reached(flood.filled(tap.ring), "the ring filled")
    record(RING_LOSS, flood.ring_drops / flood.offered)
    record(RECEIVED_PPS, flood.received_pps)
    record(QDISC_DROPS, flood.qdisc_drops)
