from collections.abc import Callable

import pytest

from netvet.model.metrics import RETRANSMITS, THROUGHPUT
from netvet.net import iperf3
from netvet.net.link import PEER_IP
from netvet.net.vhost import VhostTap
from netvet.plugin.record import Record
from netvet.scenarios.files import TUN, VHOST, VIRTIO_NET
from netvet.vm.guest import Guest


@pytest.mark.touches(*TUN, *VHOST, *VIRTIO_NET)
@pytest.mark.parametrize("streams", [1, 2, 8])
def test_vhost_tcp(
    guest: Guest,
    nested: Callable[..., VhostTap],
    record: Record,
    streams: int,
    *,
    qdisc: str = "fq_codel",
    gso: bool = True,
) -> None:
    """TCP into a guest. A change can gain with one stream and lose with several."""
    tap = nested()
    # Where vhost shares the vCPU's CPU, the scheduler sets the rate, and it varies threefold.
    tap.pin(vcpu=guest.last_cpu, vhost=guest.last_cpu - 1)
    record.fact("backpressure_flag", tap.backpressure_flag)
    tap.set_qdisc(qdisc)
    # The next case gets the same tap, so this is set either way.
    guest.run("ip", "link", "set", tap.name, "gso_max_segs", 65535 if gso else 1)
    transfer = iperf3.tcp(guest, tap.guest, PEER_IP, streams=streams, seconds=1, sender_cpu=0)
    tap.assert_still_transmits()

    record(THROUGHPUT, transfer.bits_per_second)
    record(RETRANSMITS, transfer.retransmits)
