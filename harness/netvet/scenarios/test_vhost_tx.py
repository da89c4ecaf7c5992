from collections.abc import Callable

import pytest

from netvet.model.metrics import KICKS_PER_PACKET, RECEIVED_PPS
from netvet.net import counters, udp
from netvet.net.link import LOCAL_IP, Count
from netvet.net.vhost import VhostTap
from netvet.plugin.record import Record
from netvet.scenarios.files import TUN, VHOST, VIRTIO_NET
from netvet.vm.errors import Stall
from netvet.vm.guest import Guest

ENOUGH_PACKETS = 10_000


@pytest.mark.touches(*TUN, *VHOST, *VIRTIO_NET)
@pytest.mark.parametrize("iommu", [False, True])
def test_vhost_tx(
    guest: Guest,
    nested: Callable[..., VhostTap],
    record: Record,
    iommu: bool,
    *,
    size: int = 1400,
    flows: int = 1,
) -> None:
    """A UDP stream out of a guest: how often must it kick vhost, and does it keep flowing?"""
    tap = nested(iommu=iommu)
    # On a CPU apart from the vCPU's, or vhost could never send while the guest adds packets.
    tap.pin(vcpu=guest.last_cpu, vhost=0)
    with udp.sink(guest, cpu=0) as sink:

        def received() -> Count:
            return Count(**sink.ask("count"))

        def assert_flowing() -> None:
            seen = received().packets
            if not guest.wait_for(lambda: received().packets > seen):
                stalled = "the nested guest's TX queue has stalled"
                raise Stall(
                    f"{stalled} after {seen} packets", signature=stalled, trace=guest.watch.state()
                )

        def drained() -> bool:
            seen = received().packets
            guest.sleep(0.05)
            return received().packets == seen

        kicks = counters.tx_kicks(tap.guest, tap.card)
        with udp.flood(tap.guest, LOCAL_IP, size=size, flows=flows):
            first = received()
            # Often, so that a stall is seen as that before the guest's own watchdog barks.
            for _ in range(4):
                guest.sleep(0.5)
                assert_flowing()
                if (last := received()).packets - first.packets > ENOUGH_PACKETS:
                    break
        kicks = counters.tx_kicks(tap.guest, tap.card) - kicks
        # A packet that outlasted the sink would draw an ICMP error, and so run the way back.
        guest.wait_for(drained)
        packets = received().packets

    record(KICKS_PER_PACKET, kicks / packets)
    record(RECEIVED_PPS, last.rate_since(first))
