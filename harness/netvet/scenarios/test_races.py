from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

import pytest

from netvet.net import udp
from netvet.net.link import PEER_IP, Link
from netvet.net.tap import Tap
from netvet.net.veth import Veth
from netvet.plugin.pauses import Pauses
from netvet.plugin.record import Record
from netvet.scenarios.files import QDISC, TUN, VETH
from netvet.vm.guest import Guest


@contextmanager
def slow_veth(guest: Guest, qdisc: str, queues: int) -> Iterator[Link]:
    with Veth(guest, queues=queues) as veth:
        veth.set_qdisc(qdisc)
        veth.slow_consumer(rules=1000)
        yield veth


@contextmanager
def slow_tap(guest: Guest, qdisc: str, queues: int) -> Iterator[Link]:
    with Tap(guest, qdisc=qdisc, ring=64, queues=queues) as tap:
        tap.read_slowly(usecs=500)
        yield tap


#: Each reader is slower than the sender, yet empties its ring within a pause.
PATHS: dict[str, Callable[[Guest, str, int], AbstractContextManager[Link]]] = {
    "veth": slow_veth,
    "tap": slow_tap,
}


@pytest.mark.touches(*TUN, *VETH, *QDISC)
@pytest.mark.parametrize("path", list(PATHS))
def test_races(
    guest: Guest,
    record: Record,
    pauses: Pauses,
    path: str,
    *,
    qdisc: str = "pfifo",
    queues: int = 1,
) -> None:
    """Hold the sender or the reader in the changed functions: is a wake-up lost?"""
    with PATHS[path](guest, qdisc, queues) as link:
        with udp.flood(guest, PEER_IP, flows=1 if queues == 1 else 16):
            full = link.fills(lambda: link.qdisc().queued or link.statistic("tx_dropped"))
            record.fact("pauses", pauses.force())
        link.assert_still_transmits()

    record.reached(full, "the ring filled")
