from functools import partial

import pytest

from netvet.model.metrics import INSTRUCTIONS_PER_PACKET
from netvet.net import cost, pktgen, xdp
from netvet.net.dummy import Dummy
from netvet.net.tap import Tap
from netvet.net.veth import Veth
from netvet.plugin.record import Record
from netvet.scenarios.files import QDISC, TUN, VETH
from netvet.vm.errors import ConditionMissed
from netvet.vm.guest import Guest


def through_veth(guest: Guest) -> float:
    with Veth(guest, threaded=False) as veth, xdp.attached(veth.peer, veth.peer_name) as dropped:
        veth.set_qdisc("fq_codel")

        def move(packets: int) -> int:
            before = dropped().packets
            sent = pktgen.send(veth, packets)
            assert dropped().packets - before == packets, "packets were lost on the way to XDP"
            return sent.usecs * 1000

        return cost.instructions_per_packet(guest, move)


def through_tap(guest: Guest) -> float:
    """Sender and reader take turns, with a ring that holds it all, so no scheduler decides."""
    with Tap(guest, qdisc="fq_codel", ring=2 * cost.LONG) as tap:

        def move(packets: int) -> int:
            sent = pktgen.send(tap, packets)
            assert not tap.statistic("tx_dropped"), "the tap dropped although its ring had room"
            return sent.usecs * 1000 + tap.take(packets).ns

        return cost.instructions_per_packet(guest, move)


def send_all(dummy: Dummy, packets: int) -> int:
    before = dummy.received().packets
    sent = pktgen.send(dummy, packets)
    assert dummy.received().packets - before == packets, "packets were lost in the qdisc"
    return sent.usecs * 1000


def through_qdisc(guest: Guest) -> float:
    """The fq_codel stays empty, so sch_generic sends each packet past it."""
    with Dummy(guest) as dummy:
        dummy.set_qdisc("fq_codel")
        return cost.instructions_per_packet(guest, partial(send_all, dummy))


def shape(dummy: Dummy, rate: str) -> None:
    """An empty fq_codel below tbf, which hands it every packet."""
    tc = ("tc", "qdisc", "replace", "dev", dummy.name)
    dummy.set_qdisc("pfifo")
    dummy.set_qdisc("tbf", "rate", rate, "burst", 2000, "limit", 2000)
    [root] = dummy.shell.json("tc", "-j", "qdisc", "show", "dev", dummy.name, "root")
    dummy.shell.run(*tc, "parent", f"{root['handle']}1", "fq_codel", "limit", 2 * cost.LONG)


def through_shaper(guest: Guest) -> float:
    with Dummy(guest) as dummy:
        shape(dummy, "10gbit")
        return cost.instructions_per_packet(guest, partial(send_all, dummy))


def into_backlog(guest: Guest) -> float:
    """tbf lets next to nothing out, so each packet joins a queue that stands."""
    with Dummy(guest) as dummy:

        def move(packets: int) -> int:
            shape(dummy, "8kbit")
            sent = pktgen.send(dummy, packets)
            [root] = guest.json("tc", "-s", "-j", "qdisc", "show", "dev", dummy.name, "root")
            if root["overlimits"] < 0.9 * packets:
                raise ConditionMissed("tbf did not hold the packets back")
            return sent.usecs * 1000

        return cost.instructions_per_packet(guest, move)


PATHS = {
    "veth": through_veth,
    "tap": through_tap,
    "qdisc": through_qdisc,
    "shaped": through_shaper,
    "backlog": into_backlog,
}


@pytest.mark.counted
@pytest.mark.touches(*TUN, *VETH, *QDISC)
@pytest.mark.parametrize("path", list(PATHS))
def test_packet_cost(guest: Guest, record: Record, path: str) -> None:
    """How many instructions does one packet take, from pktgen to the end of its path?"""
    record(INSTRUCTIONS_PER_PACKET, PATHS[path](guest))
