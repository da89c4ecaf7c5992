from itertools import islice

import pytest

from netvet.scenarios.files import QDISC, TUN, VETH, VHOST
from netvet.sequences.generate import sequences
from netvet.sequences.play import replay
from netvet.vm.guest import Guest

AREAS = {
    "tun": (*TUN, "include/linux/virtio_net.h"),
    "veth": VETH,
    "vhost": (*VHOST, *TUN),
    "qdisc": (*QDISC, "net/sched/*", "include/net/pkt_sched.h", "include/net/codel*"),
}


@pytest.mark.counted
@pytest.mark.parametrize(
    "area", [pytest.param(area, marks=pytest.mark.touches(*files)) for area, files in AREAS.items()]
)
def test_sequences(guest: Guest, area: str) -> None:
    """Do generated sequences end without a fault, a hang or a broken invariant?

    `netvet run` puts its search of two kernels in this one's place.
    """
    for steps in islice(sequences(area, seed=0), 30):
        replay(guest, steps)
