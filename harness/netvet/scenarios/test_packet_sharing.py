from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial

import pytest

from netvet.model.metrics import LINE_TRANSFERS_PER_PACKET
from netvet.net import cost
from netvet.net.link import RELAY_TIMEOUT
from netvet.net.tap import Tap, VhostRings
from netvet.net.veth import Veth
from netvet.plugin.record import Record
from netvet.scenarios.files import QDISC, TUN, VETH, VHOST
from netvet.vm.guest import Guest

Relay = Callable[[int], object]


@contextmanager
def through_tap(kind: type[Tap], guest: Guest, qdisc: str) -> Iterator[Relay]:
    with kind(guest, qdisc=qdisc) as tap:
        yield tap.relay


@contextmanager
def through_veth(guest: Guest, qdisc: str) -> Iterator[Relay]:
    with Veth(guest) as veth:
        veth.set_qdisc(qdisc)
        guest.run("@pin", f"napi/{veth.peer_name}-", veth.napi_cpu, 1)
        ends = (veth.name, veth.peer.netns, veth.peer_name)
        with guest.start("@burst", *ends, cpu=veth.napi_cpu) as tool:
            yield lambda packets: tool.ask(f"relay {packets}", timeout=RELAY_TIMEOUT)


PATHS: dict[str, Callable[[Guest, str], AbstractContextManager[Relay]]] = {
    "tap": partial(through_tap, Tap),
    "veth": through_veth,
    "vhost": partial(through_tap, VhostRings),
}
FILES = {"tap": TUN + QDISC, "veth": VETH, "vhost": TUN + VHOST}


@pytest.mark.sharing
@pytest.mark.parametrize(
    "path", [pytest.param(path, marks=pytest.mark.touches(*FILES[path])) for path in PATHS]
)
def test_packet_sharing(
    guest: Guest, record: Record, path: str, *, qdisc: str = "fq_codel"
) -> None:
    """How many cache lines go from one CPU to the other with each packet, in a model?"""
    with PATHS[path](guest, qdisc) as relay:
        record(LINE_TRANSFERS_PER_PACKET, cost.transfers_per_packet(guest, relay))
