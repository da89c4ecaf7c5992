from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from inspect import signature

import pytest

from netvet.model.metrics import INSTRUCTIONS_PER_PACKET
from netvet.net import cost, pktgen, stream, xdp
from netvet.net.dummy import Dummy
from netvet.net.link import Link, ip
from netvet.net.pktgen import Traffic
from netvet.net.stream import Mover
from netvet.net.tap import Tap, VhostRings
from netvet.net.veth import Veth
from netvet.plugin.record import Record
from netvet.scenarios.files import QDISC, TUN, VETH, VHOST
from netvet.vm.errors import ConditionMissed
from netvet.vm.guest import Guest

#: Room for every packet of a run.
ALL = 2 * cost.LONG


def into_xdp(veth: Veth, traffic: Traffic, dropped: Callable[[], int]) -> Mover:
    def move(packets: int) -> int:
        before = dropped()
        sent = pktgen.send(veth, packets, traffic)
        assert dropped() - before == packets, "packets were lost on the way to XDP"
        return sent.usecs * 1000

    return move


def through_veth(guest: Guest, traffic: Traffic, qdisc: str, queues: int) -> Iterator[Mover]:
    with (
        Veth(guest, queues=queues, threaded=False) as veth,
        xdp.attached(veth.peer, veth.peer_name) as dropped,
    ):
        veth.set_qdisc(qdisc)
        yield into_xdp(veth, traffic, lambda: dropped().packets)


def redirected(guest: Guest, traffic: Traffic, qdisc: str) -> Iterator[Mover]:
    with Veth(guest, threaded=False) as veth:
        veth.set_qdisc(qdisc)
        ip(veth.peer, "link add out0 type veth peer name out1")
        for name in ("out0", "out1"):
            veth.peer.write(f"/proc/sys/net/ipv6/conf/{name}/disable_ipv6", "1")
        ip(veth.peer, "link set out0 up", "link set out1 up")
        with (
            xdp.attached(veth.peer, "out1") as dropped,
            xdp.redirecting(veth.peer, veth.peer_name, to="out0"),
        ):
            yield into_xdp(veth, traffic, lambda: dropped().packets)
        ip(veth.peer, "link delete out0")


def stopping_veth(guest: Guest) -> Iterator[Mover]:
    """All packets are sent before NAPI runs, so the queue stops and wakes around each poll."""
    with Veth(guest) as veth, xdp.attached(veth.peer, veth.peer_name) as dropped:
        veth.set_qdisc("pfifo", "limit", ALL)
        guest.run("@pin", f"napi/{veth.peer_name}-", 0, 1)
        with guest.start("@burst", veth.name) as sender:

            def move(packets: int) -> int:
                before = dropped().packets
                took = int(sender.ask(f"send {packets}")["ns"])
                if veth.statistic("tx_dropped"):
                    raise NeverStops
                assert dropped().packets - before == packets, "packets were lost on the way to XDP"
                return took

            yield move


def into_reader(tap: Tap, traffic: Traffic, *, stopping: bool = False) -> Mover:
    """Sender and reader take turns, so no scheduler decides."""

    def move(packets: int) -> int:
        sent = pktgen.send(tap, packets, traffic)
        if stopping and tap.statistic("tx_dropped"):
            raise NeverStops
        assert not tap.statistic("tx_dropped"), "the tap dropped although its ring had room"
        return sent.usecs * 1000 + tap.take(packets).ns

    return move


def out_of_tap(kind: type[Tap], guest: Guest, traffic: Traffic, qdisc: str) -> Iterator[Mover]:
    with kind(guest, qdisc=qdisc, ring=ALL) as tap:
        yield into_reader(tap, traffic)


def stopping_tap(kind: type[Tap], guest: Guest, traffic: Traffic) -> Iterator[Mover]:
    with kind(guest, qdisc="pfifo", ring=64) as tap:
        tap.set_qdisc("pfifo", "limit", ALL)
        tap.read_first()
        yield into_reader(tap, traffic, stopping=True)


def into_tap(kind: type[Tap], guest: Guest) -> Iterator[Mover]:
    with kind(guest, qdisc="noqueue") as tap:

        def move(packets: int) -> int:
            before = tap.statistic("rx_packets")
            took = tap.give(packets).ns
            assert tap.statistic("rx_packets") - before == packets, "the tap lost packets"
            return took

        yield move


def tcp_over_veth(guest: Guest, qdisc: str, gso: bool) -> Iterator[Mover]:
    with Veth(guest, threaded=False) as veth:
        veth.set_qdisc(qdisc)
        if not gso:
            ip(guest, f"link set {veth.name} gso_max_segs 1")
        with stream.over_veth(veth) as move:
            yield move


def tcp_over_taps(guest: Guest, gso: bool) -> Iterator[Mover]:
    with stream.over_taps(guest, gso=gso) as move:
        yield move


def send_all(dummy: Link, traffic: Traffic, packets: int) -> int:
    before = dummy.received().packets
    sent = pktgen.send(dummy, packets, traffic)
    assert dummy.received().packets - before == packets, "packets were lost in the qdisc"
    return sent.usecs * 1000


def through_qdisc(guest: Guest, traffic: Traffic, qdisc: str) -> Iterator[Mover]:
    """An fq_codel stays empty, so sch_generic sends each packet past it."""
    with Dummy(guest) as dummy:
        dummy.set_qdisc(qdisc)
        yield partial(send_all, dummy, traffic)


def shape(dummy: Dummy, rate: str, qdisc: str) -> None:
    """An empty qdisc below tbf, which hands it every packet."""
    tc = ("tc", "qdisc", "replace", "dev", dummy.name)
    dummy.set_qdisc("pfifo")
    dummy.set_qdisc("tbf", "rate", rate, "burst", 2000, "limit", 2000)
    [root] = dummy.shell.json("tc", "-j", "qdisc", "show", "dev", dummy.name, "root")
    limit = () if qdisc in ("cake", "prio", "htb", "pfifo_fast") else ("limit", ALL)
    dummy.shell.run(*tc, "parent", f"{root['handle']}1", qdisc, *limit)


def through_shaper(guest: Guest, traffic: Traffic, qdisc: str) -> Iterator[Mover]:
    with Dummy(guest) as dummy:
        shape(dummy, "10gbit", qdisc)
        yield partial(send_all, dummy, traffic)


def into_backlog(guest: Guest, traffic: Traffic, qdisc: str) -> Iterator[Mover]:
    """tbf lets next to nothing out, so each packet joins a queue that stands."""
    with Dummy(guest) as dummy:

        def move(packets: int) -> int:
            shape(dummy, "8kbit", qdisc)
            sent = pktgen.send(dummy, packets, traffic)
            [root] = guest.json("tc", "-s", "-j", "qdisc", "show", "dev", dummy.name, "root")
            if root["overlimits"] < 0.9 * packets:
                raise ConditionMissed("tbf did not hold the packets back")
            return sent.usecs * 1000

        yield move


class NeverStops(Exception):
    """The kernel drops what its ring cannot hold."""


@dataclass(frozen=True)
class Path:
    set_up: Callable[..., Iterator[Mover]]
    """It takes those of the guest, the traffic and the other parameters that it names."""
    files: tuple[str, ...]
    tolerance: float = 0.02
    instead: str = ""
    """The path whose cost is shown, and not judged, on a kernel that never stops its queue."""


PATHS = {
    "veth": Path(through_veth, VETH, 0.01),
    "tap": Path(partial(out_of_tap, Tap), TUN, 0.01),
    "qdisc": Path(through_qdisc, (), 0.01),
    "shaped": Path(through_shaper, (), 0.01),
    "backlog": Path(into_backlog, (), 0.01),
    "redirect": Path(redirected, VETH),
    "write": Path(partial(into_tap, Tap), TUN),
    "vhost_rx": Path(partial(out_of_tap, VhostRings), TUN + VHOST),
    "vhost_tx": Path(partial(into_tap, VhostRings), TUN + VHOST),
    "veth_tcp": Path(tcp_over_veth, VETH),
    "tap_tcp": Path(tcp_over_taps, TUN),
    "veth_stopping": Path(stopping_veth, VETH, instead="veth"),
    "tap_stopping": Path(partial(stopping_tap, Tap), TUN, instead="tap"),
    "vhost_stopping": Path(partial(stopping_tap, VhostRings), TUN + VHOST, instead="vhost_rx"),
}
USUAL = {"traffic": Traffic(), "qdisc": "fq_codel", "queues": 1, "gso": True}


def count(guest: Guest, path: str, asked: dict[str, object]) -> float:
    set_up = PATHS[path].set_up
    taken = {name: value for name, value in asked.items() if name in signature(set_up).parameters}
    if unused := [name for name in asked if name not in taken and asked[name] != USUAL[name]]:
        pytest.skip(f"the path {path} cannot have another {unused[0]}")
    with contextmanager(set_up)(guest, **taken) as move:
        try:
            return cost.instructions_per_packet(guest, move)
        except NeverStops:
            return 0


@pytest.mark.counted
@pytest.mark.parametrize(
    "path", [pytest.param(n, marks=pytest.mark.touches(*p.files, *QDISC)) for n, p in PATHS.items()]
)
def test_packet_cost(
    guest: Guest,
    record: Record,
    path: str,
    *,
    size: int = 64,
    ipv6: bool = False,
    flows: int = 1,
    queues: int = 1,
    qdisc: str = "fq_codel",
    gso: bool = True,
) -> None:
    """How many instructions does one packet take, from its sender to the end of its path?"""
    asked = {"traffic": Traffic(size, ipv6, flows), "qdisc": qdisc, "queues": queues, "gso": gso}
    instructions = count(guest, path, asked)
    tolerance = PATHS[path].tolerance if instructions else None
    if instead := PATHS[path].instead:
        record.fact("queue_stops", bool(instructions))
    metric = INSTRUCTIONS_PER_PACKET.model_copy(update={"tolerance": tolerance})
    record(metric, instructions or count(guest, instead, asked))
