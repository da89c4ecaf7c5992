"""What tc does: qdiscs, their classes and their filters.

A qdisc's `place` is its path from the root, which is "": "2" is in the root's second class, and
"21" in the first class of that.
"""

import struct
from collections.abc import Callable
from functools import partial

from netvet.sequences import netlink
from netvet.sequences.links import DEVICE, disturbs
from netvet.sequences.netlink import attribute, attributes, tc_header, u32
from netvet.sequences.steps import NO_YES, RARELY, Choices, operation
from netvet.sequences.transcript import Reading
from netvet.sequences.world import DEVICES, Part, World, driver

LEAVES = ("pfifo", "pfifo_fast", "bfifo", "pfifo_head_drop", "fq", "fq_codel", "sfq", "cake")
PARENTS = ("tbf", "htb", "prio", "netem", "mq", "mqprio")
PLACE = ("", "", "", "1", "1", "2", "11")
#: Bytes a second. The slow one keeps a queue standing for several steps.
_RATES = {"fast": 125_000_000, "slow": 200_000}
_SETTINGS: Choices = {
    "limit": (1000, 20, 20, 3) * 3 + (1, 0),
    "rate": ("fast", "slow", "slow"),
    "variant": (0, 0, 1, 2),
}
_ROOT, _CLSACT = 0xFFFF_FFFF, 0xFFFF_FFF1
_NESTED = 0x8000


def _rate(rate: int) -> bytes:
    return struct.pack("=2BHhHI", 0, 1, 0, 0, 0, rate)


def _options(kind: str, limit: int, rate: int, variant: int, *, new: bool) -> bytes | None:
    """`limit` is in packets. `variant` turns on one or another of the kind's less usual ways."""
    slow = rate == _RATES["slow"]
    match kind:
        case "pfifo" | "pfifo_head_drop":
            return u32(limit)
        case "bfifo":
            return u32(limit * 500)
        case "fq":
            unusual = [{}, {2: 2, 8: 4}, {3: 300, 4: 300, 8: 11}][variant]
            return attributes({1: limit, 7: rate, **unusual})
        case "fq_codel":
            unusual = [{}, {4: 0, 8: 1, 9: 30_000}, {6: 300, 7: 1000} | ({5: 4} if new else {})][
                variant
            ]
            return attributes({2: limit, **unusual})
        case "sfq":
            return u32(1514, variant == 2, limit, 0, 0, 4 * bool(variant), variant == 1) + bytes(44)
        case "cake":
            unusual = [{}, {3: 3, 5: 0, 17: 0}, {3: 1, 16: 1}][variant]
            return attributes({2: struct.pack("=Q", rate * slow), 10: limit * 2000, **unusual})
        case "tbf":
            peak = _rate(2 * rate) if variant == 1 else bytes(12)
            burst = {6: 2000 if variant == 2 else 10_000} | ({7: 10_000} if variant == 1 else {})
            return attributes({1: _rate(rate) + peak + u32(limit * 500, 0, 0), **burst})
        case "htb":
            return attribute(2, u32(3, 10, (1, 2, 0)[variant], 0, 0))
        case "prio":
            bands = (3, 2, 4)[variant]
            return u32(bands) + bytes(
                min(band, bands - 1) for band in (0, 1, 1, 2, 1, 2, 2) + (1,) * 9
            )
        case "netem":
            delay, every = (50 if slow else 1) * 10**6 // 64, 0xFFFF_FFFF
            fixed = u32(delay, limit, 0, 3 * (variant == 1), every * (variant == 2), 0)
            return fixed + attribute(14, struct.pack("=Q", 1))
        case "mqprio":
            classes = 1 if variant == 1 else 2
            mapping = bytes((0, 0, classes - 1) + (0,) * 13)
            return bytes([classes]) + mapping + b"\0" + struct.pack("=2H28x2H28x", 1, 1, 0, 1)
    return None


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

        if "miscount" not in self.world.licences:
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
    world: World,
    device: str,
    kind: int,
    header: bytes,
    name: str,
    options: bytes | None,
    flags: int,
) -> None:
    body = header + attribute(1, name) + (b"" if options is None else attribute(2, options))
    world.order(device, kind, body, flags)


def _licence(world: World, kind: str, variant: int) -> None:
    if kind == "netem" and variant:
        world.licences.add("reorder" if variant == 1 else "repeat")


@operation(device=DEVICE, place=PLACE, kind=(*LEAVES, *PARENTS, "noqueue"), **_SETTINGS)
def set_qdisc(
    world: World, device: str, place: str, kind: str, limit: int, rate: str, variant: int
) -> None:
    """Replaces what is there. An htb gets two classes below a third."""
    qdiscs = world.part(Qdiscs)
    if (parent := qdiscs.parent(device, place)) is None:
        return
    disturbs(world)
    _licence(world, kind, variant)
    handle, options = qdiscs.new_handle(), _options(kind, limit, _RATES[rate], variant, new=True)
    header = tc_header(DEVICES[device], handle, parent)
    _order(world, device, netlink.NEWQDISC, header, kind, options, netlink.CREATE | netlink.REPLACE)
    qdiscs.forget(device, place)
    qdiscs.made[device, place] = handle, kind
    for number in (9, 1, 2) if kind == "htb" else ():
        set_class(world, device, place, number, rate, borrows=True)


@operation(device=DEVICE, place=PLACE, **_SETTINGS)
def change_qdisc(
    world: World, device: str, place: str, limit: int, rate: str, variant: int
) -> None:
    qdiscs = world.part(Qdiscs)
    if made := qdiscs.made.get((device, place)):
        disturbs(world)
        handle, kind = made
        _licence(world, kind, variant)
        header = tc_header(DEVICES[device], handle, qdiscs.parent(device, place) or 0)
        options = _options(kind, limit, _RATES[rate], variant, new=False)
        _order(world, device, netlink.NEWQDISC, header, kind, options, 0)
        if kind == "htb":
            set_class(world, device, place, 1, rate, borrows=bool(variant))


@operation(device=DEVICE, place=PLACE)
def delete_qdisc(world: World, device: str, place: str) -> None:
    qdiscs = world.part(Qdiscs)
    if (parent := qdiscs.parent(device, place)) is not None:
        disturbs(world)
        world.order(device, netlink.DELQDISC, tc_header(DEVICES[device], 0, parent))
        qdiscs.forget(device, place)


@operation(device=DEVICE, place=PLACE, number=(1, 2, 3, 9), rate=_SETTINGS["rate"], borrows=NO_YES)
def set_class(world: World, device: str, place: str, number: int, rate: str, borrows: bool) -> None:
    """Of an htb. Class 9 is the one above the others."""
    handle, kind = world.part(Qdiscs).made.get((device, place), (0, ""))
    if kind == "htb":
        ceiling = _RATES[rate]
        own = ceiling // 2 if borrows and number != 9 else ceiling
        ticks = 10_000 * 10**9 // ceiling // 64
        options = attribute(1, _rate(own) + _rate(ceiling) + u32(ticks, ticks, 1514, 0, 0))
        header = tc_header(DEVICES[device], handle | number, handle | 9 * (number != 9))
        _order(world, device, netlink.NEWCLASS, header, kind, options, netlink.CREATE)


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
    _order(world, device, netlink.NEWFILTER, header, "matchall", options, netlink.CREATE)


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


@operation(device=DEVICE, action=("pass", "pass", "drop", "0", "1", "off"), ingress=RARELY)
def set_clsact(world: World, device: str, action: str, ingress: bool) -> None:
    world.part(Qdiscs)
    header = tc_header(DEVICES[device], 0xFFFF_0000, _CLSACT)
    if action == "off":
        world.order(device, netlink.DELQDISC, header)
    else:
        _order(world, device, netlink.NEWQDISC, header, "clsact", None, netlink.CREATE)
        _match_all(world, device, 0xFFFF_FFF2 if ingress else 0xFFFF_FFF3, _action(action))
    disturbs(world)
    world.licences |= {"lose"} if action == "drop" else set()
