import pytest

from netvet.model.metrics import PING_LOSS, RECEIVED_PPS, RTT_MAX, RTT_P50, RTT_P99
from netvet.net import pktgen
from netvet.net.link import PEER_IP
from netvet.net.ping import percentile, ping
from netvet.net.pktgen import Traffic
from netvet.net.veth import Veth
from netvet.plugin.record import Record
from netvet.scenarios.files import QDISC, VETH
from netvet.vm.guest import Guest


@pytest.mark.touches(*VETH, *QDISC, "lib/dynamic_queue_limits.c")
@pytest.mark.parametrize("tx_usecs", [100, 10000])
@pytest.mark.parametrize("rules", [5000])
@pytest.mark.parametrize("qdisc", ["fq_codel", "sfq"])
def test_veth_latency(
    guest: Guest,
    record: Record,
    qdisc: str,
    rules: int,
    tx_usecs: int,
    *,
    size: int = 64,
    flows: int = 1,
    queues: int = 1,
) -> None:
    """Ping beside a flood into a slow consumer: how long is the queue that no qdisc can see?"""
    with Veth(guest, queues=queues) as veth:
        veth.set_qdisc(qdisc)
        veth.slow_consumer(rules)
        record.fact("has_tx_usecs", veth.set_tx_usecs(tx_usecs))
        with pktgen.sending(veth, traffic=Traffic(size, flows=flows)):
            guest.sleep(0.3)
            first = veth.received()
            pings = ping(guest, PEER_IP, count=100, interval=0.01, cpu=0)
            last = veth.received()
            pushed_back = guest.wait_for(lambda: not rules or veth.qdisc().queued)
        veth.assert_still_transmits()

    record.reached(pushed_back, "the consumer was slower than the flood")
    record(RTT_P50, percentile(pings.rtts, 50))
    record(RTT_P99, percentile(pings.rtts, 99))
    record(RTT_MAX, max(pings.rtts))
    record(PING_LOSS, pings.loss)
    record(RECEIVED_PPS, last.rate_since(first))
