"""What tc does: qdiscs, their classes and their filters.

A qdisc's `place` is its path from the root, which is "": "2" is in the root's second class, and
"21" in the first class of that.
"""

import struct
from collections.abc import Callable
from functools import partial

from netvet.sequences import bpf, netlink
from netvet.sequences import qdisc_options as tc
from netvet.sequences.links import DEVICE, disturbs
from netvet.sequences.netlink import attribute, attributes, link_header, tc_header, u32
from netvet.sequences.program import result_text
from netvet.sequences.steps import NO_YES, RARELY, Choices, operation
from netvet.sequences.transcript import Reading
from netvet.sequences.world import DEVICES, Part, World, driver

LEAVES = ("pfifo", "pfifo_fast", "bfifo", "pfifo_head_drop", "fq", "fq_codel", "sfq", "cake")
PARENTS = ("tbf", "htb", "prio", "netem", "mq", "mqprio")
PLACE = ("", "", "", "1", "1", "2", "11")
_SETTINGS: Choices = {
    "limit": (1000, 20, 20, 3) * 3 + (1, 0),
    "rate": ("fast", "slow", "slow"),
    "variant": (0,) * tc.VARIANTS + tuple(range(1, tc.VARIANTS + 1)),
}
_ROOT, _CLSACT = 0xFFFF_FFFF, 0xFFFF_FFF1
_NESTED = 0x8000
#: The index of a device that no step keeps.
_SPARE = 30
#: Where in their statistics fq_codel has the memory that it uses, and fq its bands' packets.
_HOLDINGS = {"fq_codel": slice(32, 36), "fq": slice(136, 148)}


class Qdiscs(Part):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.made: dict[tuple[str, str], tuple[int, str]] = {}
        """By device and place, the handle and the kind that were last asked for."""
        self._handles = 0

    def new_handle(self) -> int:
        self._handles += 1
        return self._handles << 16

    def parent(self, device: str, place: str) -> int | None:
        """None if nothing is above it."""
        if not place:
            return _ROOT
        above = self.made.get((device, place[:-1]))
        return above[0] | int(place[-1]) if above and above[1] in PARENTS else None

    def forget(self, device: str, place: str) -> None:
        self.made = {
            k: v for k, v in self.made.items() if k[0] != device or k[1][: len(place)] != place
        }

    def look(self) -> None:
        request = netlink.message(netlink.GETQDISC, netlink.DUMP, tc_header(0))
        dumps = [self.world.ask(place.route, request) for place in self.world.namespaces]
        self.world.check(partial(_see_qdiscs, dumps))

    def conclude(self) -> None:
        def check(reading: Reading) -> None:
            for key, queued in reading.numbers.items():
                if key[0] == "queued" and queued and reading.numbers["still", key[1]] >= 3:
                    where = f"{queued} on {key[1]}"
                    reading.broken("packets stay in a qdisc for good", where, stall=True)

        if not self.world.licences & {"miscount", "crawl"}:
            self.world.check(check)


def _see_qdiscs(dumps: list[Callable[[Reading], bytes]], reading: Reading) -> None:
    names, numbers = {index: name for name, index in DEVICES.items()}, reading.numbers
    queued, moved = dict.fromkeys(DEVICES, 0), dict.fromkeys(DEVICES, 0)
    for body in (body for dump in dumps for body in netlink.bodies(dump(reading))):
        _, index, handle, parent, _ = struct.unpack_from("=5I", body)
        if not (device := names.get(index)):
            continue
        values = netlink.parse(body[20:])
        kind, stats = values[1].rstrip(b"\0").decode(), netlink.parse(values[7])
        size, packets = struct.unpack_from("=QI", stats[1])
        length, backlog, drops, requeues = struct.unpack_from("=4i", stats[3])
        which = f"{device}, {kind} {handle >> 16:x}: " + (
            "at the root" if parent == _ROOT else f"below {parent >> 16:x}:{parent & 0xFFFF:x}"
        )
        name = f"{driver(device)} qdisc"
        reading.see(f"{name} drops", drops, which)
        reading.see(f"{name} backlog", f"{length} packets of {backlog} bytes", which)
        reading.see(f"{name} sent", f"{packets} packets of {size} bytes", which)
        reading.see(f"{name} requeues", requeues, which)
        reading.see(f"{name} options", values.get(2, b"").hex(), which)
        if not length and any(stats.get(4, b"")[_HOLDINGS.get(kind, slice(0))]):
            reading.broken("an empty qdisc still counts packets or their memory", which)
        if min(length, backlog) < 0 or bool(length) != bool(backlog):
            where = f"{which} has {length} packets of {backlog} bytes"
            reading.broken("a qdisc reports a backlog that it cannot have", where)
        numbers["lost", which] = max(numbers.get(("lost", which), 0), drops)
        if parent == _ROOT:
            queued[device], moved[device] = length, packets + drops
    for device in DEVICES:
        same = (queued[device], moved[device]) == tuple(
            numbers.get((what, device)) for what in ("queued", "moved")
        )
        numbers["still", device] = numbers["still", device] + 1 if same else 0
        numbers["queued", device], numbers["moved", device] = queued[device], moved[device]


def _order(
    world: World, device: str, kind: int, header: bytes, name: str, options: bytes | None
) -> None:
    body = header + attribute(1, name) + (b"" if options is None else attribute(2, options))
    world.order(device, kind, body, netlink.CREATE)


def _configure(
    world: World, device: str, header: bytes, kind: str, options: tc.Options, flags: int = 0
) -> None:
    disturbs(world)
    world.licences |= tc.licences(options)
    world.order(device, netlink.NEWQDISC, header + tc.described(kind, options), flags)


@operation(device=DEVICE, place=PLACE, kind=(*LEAVES, *PARENTS, "noqueue"), **_SETTINGS)
def set_qdisc(
    world: World, device: str, place: str, kind: str, limit: int, rate: str, variant: int
) -> None:
    """Replaces what is there. An htb gets two classes below a third."""
    qdiscs = world.part(Qdiscs)
    if (parent := qdiscs.parent(device, place)) is None:
        return
    handle, options = qdiscs.new_handle(), tc.options_of(kind, limit, rate, variant)
    if place:  # Only the root may have one.
        options.pop("stab", None)
    header = tc_header(DEVICES[device], handle, parent)
    _configure(world, device, header, kind, options, netlink.CREATE | netlink.REPLACE)
    qdiscs.forget(device, place)
    qdiscs.made[device, place] = handle, kind
    for number in (9, 1, 2) if kind == "htb" else ():
        set_class(world, device, place, number, rate, borrows=True, variant=0)


@operation(device=DEVICE, place=PLACE, **_SETTINGS)
def change_qdisc(
    world: World, device: str, place: str, limit: int, rate: str, variant: int
) -> None:
    qdiscs = world.part(Qdiscs)
    if made := qdiscs.made.get((device, place)):
        handle, kind = made
        header = tc_header(DEVICES[device], handle, qdiscs.parent(device, place) or 0)
        options = tc.options_of(kind, limit, rate, variant)
        # cake frees the packets in the tins that it gives up, and its parent goes on counting them.
        if place and world.flows and "diffserv" in options:
            world.licences.add("miscount")
        _configure(world, device, header, kind, options)
        if kind == "htb":
            set_class(world, device, place, 1, rate, borrows=bool(variant), variant=variant % 4)


@operation(kind=(*LEAVES, *PARENTS), value=(0, 1, 3, 1 << 21, (1 << 31) - 1, 1 << 31, 0xFFFF_FFFF))
def misuse_qdisc(world: World, kind: str, value: int) -> None:
    """Each option in turn is `value`, in a new qdisc and in a change, on a device that is idle."""
    ask = partial(_ask, world)
    veth = attributes({3: "spare", 31: 2, 32: 2, 18: attribute(1, "veth")})
    ask(netlink.NEWLINK, link_header(_SPARE) + veth, netlink.CREATE)
    usual, new = tc.described(kind, tc.options_of(kind, 20, "slow", 0)), netlink.CREATE
    header, answers = tc_header(_SPARE, 1 << 16, _ROOT), {}
    for what, request in tc.misdescribed(kind, value):
        answers[f"a new {kind} with {what}"] = ask(netlink.NEWQDISC, header + request, new)
        ask(netlink.DELQDISC, header)
        ask(netlink.NEWQDISC, header + usual, new)
        answers[f"{kind} changed to {what}"] = ask(netlink.NEWQDISC, header + request)
        answers[f"{kind} after {what}"] = ask(netlink.GETQDISC, header)
        ask(netlink.DELQDISC, header)
    ask(netlink.DELLINK, link_header(_SPARE))

    def check(reading: Reading) -> None:
        for what, answer in answers.items():
            reading.see("result of misuse_qdisc", result_text(netlink.error(answer(reading))), what)
            for body in netlink.bodies(answer(reading)):
                reading.see("spare qdisc options", netlink.parse(body[20:]).get(2, b"").hex(), what)

    world.check(check)


def _ask(world: World, kind: int, body: bytes, flags: int = 0) -> Callable[[Reading], bytes]:
    """The answer has the qdisc as it then is."""
    flags |= netlink.ACK | netlink.ECHO * (kind in (netlink.NEWQDISC, netlink.GETQDISC))
    return world.ask(world.home.route, netlink.message(kind, flags, body))


@operation(device=DEVICE, place=PLACE)
def delete_qdisc(world: World, device: str, place: str) -> None:
    qdiscs = world.part(Qdiscs)
    if (parent := qdiscs.parent(device, place)) is not None:
        disturbs(world)
        world.order(device, netlink.DELQDISC, tc_header(DEVICES[device], 0, parent))
        qdiscs.forget(device, place)


@operation(
    device=DEVICE,
    place=PLACE,
    number=(1, 2, 3, 9),
    rate=_SETTINGS["rate"],
    borrows=NO_YES,
    variant=(0, 0, 1, 2, 3),
)
def set_class(
    world: World, device: str, place: str, number: int, rate: str, borrows: bool, variant: int
) -> None:
    """Of an htb. Class 9 is the one above the others.

    The variants have a lower priority, a quantum that htb works out, and ATM's cells.
    """
    handle, kind = world.part(Qdiscs).made.get((device, place), (0, ""))
    if kind == "htb":
        ceiling, layer = tc.RATES[rate], tc.ATM if variant == 3 else tc.ETHERNET
        own = ceiling // 2 if borrows and number != 9 else ceiling
        ticks, quantum = 10_000 * 10**9 // ceiling // 64, 1514 * (variant != 2)
        options = u32(layer, 0, own, layer, 0, ceiling, ticks, ticks, quantum, 0, variant == 1)
        header = tc_header(DEVICES[device], handle | number, handle | 9 * (number != 9))
        _order(world, device, netlink.NEWCLASS, header, kind, attribute(1, options))


@operation(device=DEVICE, place=PLACE, number=(1, 2, 9))
def delete_class(world: World, device: str, place: str, number: int) -> None:
    if made := world.part(Qdiscs).made.get((device, place)):
        disturbs(world)
        world.order(device, netlink.DELCLASS, tc_header(DEVICES[device], made[0] | number))


@operation(device=DEVICE)
def ask_classes(world: World, device: str) -> None:
    request = netlink.message(netlink.GETCLASS, netlink.DUMP, tc_header(DEVICES[device]))
    dump = world.ask(world.place(device).route, request)

    def check(reading: Reading) -> None:
        bodies = netlink.bodies(dump(reading))[:20]
        listed = ["{:x} below {:x}".format(*struct.unpack_from("=8x2I", body)) for body in bodies]
        reading.see(f"{driver(device)} classes", ", ".join(listed), device)
        for which, body in zip(listed, bodies, strict=True):
            stats = netlink.parse(netlink.parse(body[20:]).get(7, b"")).get(3, bytes(12))
            queue = "{} packets of {} bytes, {} dropped".format(*struct.unpack_from("=3i", stats))
            reading.see(f"{driver(device)} class backlog", queue, f"{device}, {which}")

    world.check(check)


def _match_all(world: World, device: str, parent: int, options: bytes) -> None:
    header = tc_header(DEVICES[device], 0, parent, 1 << 16 | 0x0300)
    world.order(device, netlink.NEWFILTER + 1, header)
    _order(world, device, netlink.NEWFILTER, header, "matchall", options)


def _action(action: str) -> bytes:
    """`drop`, `steal`, `pass`, or the number of a queue."""
    if action.isdigit():
        name, options = "skbedit", {2: u32(0, 0, 3, 0, 0), 4: struct.pack("=H", int(action))}
    else:
        name, options = "gact", {2: u32(0, 0, {"pass": 0, "drop": 2, "steal": 4}[action], 0, 0)}
    described = attributes({1: name, _NESTED | 2: attributes({**options})})
    return attribute(2, attribute(1, described))


@operation(device=DEVICE, place=PLACE, number=(2, 1, 3), action=("pass",) * 4 + ("drop", "steal"))
def classify(world: World, device: str, place: str, number: int, action: str) -> None:
    """Send everything to one class."""
    if made := world.part(Qdiscs).made.get((device, place)):
        disturbs(world)
        world.licences.add("lose")
        _match_all(world, device, made[0], attribute(1, made[0] | number) + _action(action))


@operation(device=DEVICE, place=PLACE, classes=(2, 3))
def spread(world: World, device: str, place: str, classes: int) -> None:
    """From now on, each packet's priority names one of the qdisc's first classes, by its lane."""
    if made := world.part(Qdiscs).made.get((device, place)):
        _edit_packets(world, device, bpf.priority_from_mark(made[0] | 1, classes))


@operation(device=DEVICE, ms=(5, 1, 0))
def set_departures(world: World, device: str, ms: int) -> None:
    """From now on, each packet has a time to leave: up to 15 times `ms` ahead, by its lane."""
    _edit_packets(world, device, bpf.departure_from_mark(ms * 10**6))


def _edit_packets(world: World, device: str, code: bytes) -> None:
    disturbs(world)
    loaded = bpf.load(world.program, bpf.CLASSIFIER, code)
    world.returns(loaded, bpf.attach_to_egress(world.program, DEVICES[device]))


@operation(device=DEVICE, action=("pass", "pass", "drop", "0", "1", "off"), ingress=RARELY)
def set_clsact(world: World, device: str, action: str, ingress: bool) -> None:
    world.part(Qdiscs)
    header = tc_header(DEVICES[device], 0xFFFF_0000, _CLSACT)
    if action == "off":
        world.order(device, netlink.DELQDISC, header)
    else:
        _order(world, device, netlink.NEWQDISC, header, "clsact", None)
        _match_all(world, device, 0xFFFF_FFF2 if ingress else 0xFFFF_FFF3, _action(action))
    disturbs(world)
    world.licences |= {"lose"} if action == "drop" else set()
