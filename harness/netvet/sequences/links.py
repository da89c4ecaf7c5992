"""What can be done to any device, and to a veth pair."""

import socket
import struct
from collections.abc import Callable
from functools import partial
from typing import Any

from netvet.sequences import arrivals, bpf, netlink
from netvet.sequences.injection import Injection
from netvet.sequences.netlink import attribute, attributes, link_header, u32
from netvet.sequences.packets import MAC, Offload
from netvet.sequences.steps import MOSTLY, NO_YES, RARELY, Choices, operation
from netvet.sequences.transcript import Reading
from netvet.sequences.world import DEVICES, VLAN_INDEX, Namespace, Part, World, driver

DEVICE = tuple(DEVICES)
TRAFFIC: Choices = {
    "count": (1, 5, 5, 40, 40, 80, 400),
    # The last two fill most of a page, and most of the largest packet.
    "size": (24, 24, 24, 304, 1400, 1400) * 2 + (5000, 3600, 64000),
    "flows": (1, 4, 16, 16),
    "tcp": NO_YES,
    "ipv6": RARELY,
    "offload": ("none", "none", "csum", "gso"),
}
#: ethtool's requests for setting them.
_FEATURES = {"gro": 0x2C, "tso": 0x1F, "tx": 0x17, "rx": 0x15, "sg": 0x19, "gso": 0x24}
_COUNTERS = [
    f"{way}_{n}" for n in ("packets", "bytes", "errors", "dropped") for way in ("rx", "tx")
]
_SETTINGS = {4: "mtu", 13: "txqueuelen", 16: "operstate", 33: "carrier", 18: "link info"}
_SO_PRIORITY, _SO_MARK, _SIOCOUTQ, _UP = 12, 36, 0x5411, 1


class Links(Part):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.sent: list[tuple[int, int, int]] = []
        """For each packet: the call that sent it, its flow and its number of cells."""
        self.vlans: set[str] = set()
        self.lengths: dict[str, int] = {}
        """The most that each device's txqueuelen can be."""
        # The number of the family that knows XDP's features differs between kernels.
        self._family = self.program.zeros(2)
        world.ask(world.home.generic, netlink.message(16, 0, u32(3) + attribute(2, "netdev")))
        self.program.call("copy", self._family, self.program.buffer + 36, 2)

    def made(self, device: str, *, pin_hashes: bool) -> None:
        self.world.places[device] = self.world.home
        self.lengths.pop(device, None)
        if pin_hashes:
            bpf.load(self.program, bpf.CLASSIFIER, bpf.hash_from_mark())
            bpf.attach_to_egress(self.program, DEVICES[device])

    def look(self) -> None:
        world = self.world
        for place in world.namespaces:
            self._receive(place)
        for device, place in world.places.items():
            index = DEVICES[device]
            link = world.ask(place.route, netlink.message(netlink.GETLINK, 0, link_header(index)))
            features = world.ethtool(device, u32(0x3A, 2) + bytes(32))
            question = netlink.message(0, 0, u32(1) + attribute(1, index))
            address = self.program.put(question)
            self.program.call("copy", address + 4, self._family, 2)
            xdp = world.ask(place.generic, address, len(question))
            world.check(partial(_see_link, device, link, features, xdp))

    def _receive(self, place: Namespace) -> None:
        buffer, length = self.program.buffer, self.program.put(u32(24))
        arguments = (place.receiver, buffer + 24, 1 << 16, 0, buffer, length)
        call = self.program.call("recvfrom", *arguments, times=9999, reply=(buffer, 24), reads=True)
        layer3 = set(self.world.layer3)

        def check(reading: Reading) -> None:
            for device in self.world.places:
                came = [
                    arrivals.Arrival(0, Offload.unpack(data[24:]), data[34:], device not in layer3)
                    for result, data in reading.replies[call]
                    if result > 0 and data[4:8] == u32(DEVICES[device])
                ]
                where = f"received by {driver(device)}"
                arrivals.take(reading, where, device, came, self.world.licences)

        self.world.check(check)

    def conclude(self) -> None:
        self.world.check(self._add_up)

    def _add_up(self, reading: Reading) -> None:
        counted = (n for key, n in reading.numbers.items() if key[0] in ("lost", "queued"))
        if self.world.licences & {"lose", "damage"} or any(counted):
            return
        missing = sum(cells for call, _, cells in self.sent if reading[call].result > 0)
        flows = {flow for _, flow, _ in self.sent}
        for (flow, _), pieces in reading.arrived.items():
            missing -= sum(map(len, pieces)) * (flow in flows)
        if missing > 0:
            reading.broken("packets are lost, and no counter says so", f"{8 * missing} bytes")

    def close(self) -> None:
        for device in self.world.places:
            self.world.order(device, netlink.DELLINK, link_header(DEVICES[device]))
        self.program.sleep(100)
        owed = [self.program.ioctl(p.sender, _SIOCOUTQ, u32(0)) for p in self.world.namespaces]

        def check(reading: Reading) -> None:
            if size := sum(int.from_bytes(reading[call].data, "little") for call in owed):
                reading.broken("buffers outlive their device", f"{size} bytes of the sender's")

        self.world.check(check)


def _see_link(
    device: str,
    link: Callable[[Reading], bytes],
    features: int,
    xdp: Callable[[Reading], bytes],
    reading: Reading,
) -> None:
    name, bodies = driver(device), netlink.bodies(link(reading))
    reading.see(f"{name} exists", bool(bodies), device)
    if not bodies:
        return
    values = netlink.parse(bodies[0][16:])
    counters = dict(zip(_COUNTERS, struct.unpack_from("=8Q", values[23]), strict=True))
    for counter in reversed(_COUNTERS):
        reading.see(f"{name} {counter}", counters[counter], device)
    reading.numbers["lost", device] = sum(counters[each] for each in _COUNTERS[4:])
    reading.see(f"{name} flags", hex(int.from_bytes(bodies[0][8:12], "little")), device)
    for kind, setting in _SETTINGS.items():
        value = values.get(kind, b"")
        shown = int.from_bytes(value, "little") if len(value) <= 4 else value.hex()
        reading.see(f"{name} {setting}", shown, device)
    blocks = struct.unpack_from("=8I", reading[features].data, 8)
    reading.see(f"{name} features", hex(blocks[6] << 32 | blocks[2]), device)
    reading.see(f"{name} XDP mode", netlink.parse(values.get(43, b"")).get(2, b"").hex(), device)
    for body in netlink.bodies(xdp(reading)):
        offered = int.from_bytes(netlink.parse(body[4:]).get(3, b""), "little")
        reading.see(f"{name} XDP features", hex(offered), device)


def set_link(world: World, device: str, settings: dict[int, Any], up: bool | None = None) -> None:
    header = link_header(DEVICES[device], _UP * bool(up), _UP * (up is not None))
    world.order(device, netlink.NEWLINK, header + attributes(settings))


def disturbs(world: World) -> None:
    """Packets that are under way may be purged, or overtaken by those that take a new path."""
    if world.flows:
        world.licences |= {"lose", "reorder"}


@operation(queues=(1, 2, 4), peer_queues=(0, 0, 0, 1, 3), up=MOSTLY, pin_hashes=MOSTLY)
def add_veth(world: World, queues: int, peer_queues: int, up: bool, pin_hashes: bool) -> None:
    """The peer has as many queues, unless `peer_queues` says otherwise."""
    links = world.part(Links)
    ends = [
        link_header(DEVICES[name]) + attributes({3: name, 1: MAC, 31: count, 32: count})
        for name, count in (("veth0", queues), ("veth1", peer_queues or queues))
    ]
    kind = attribute(18, attributes({1: "veth", 2: attribute(1, ends[1])}))
    world.places.pop("veth0", None)
    world.order("veth0", netlink.NEWLINK, ends[0] + kind, netlink.CREATE | netlink.EXCL)
    for device in ("veth0", "veth1"):
        links.made(device, pin_hashes=pin_hashes)
        set_link(world, device, {}, up)


@operation(device=DEVICE, up=(True, True, False))
def link(world: World, device: str, up: bool) -> None:
    disturbs(world)
    set_link(world, device, {}, up)


@operation(device=DEVICE)
def bounce(world: World, device: str) -> None:
    link(world, device, up=False)
    link(world, device, up=True)


@operation(device=DEVICE)
def delete(world: World, device: str) -> None:
    disturbs(world)
    world.licences.add("stop")
    world.order(device, netlink.DELLINK, link_header(DEVICES[device]))


@operation(device=DEVICE)
def move(world: World, device: str) -> None:
    """To the other namespace, where it is set up again."""
    disturbs(world)
    others = [each for each in world.namespaces if each != world.place(device)]
    target = others[0] if others else world.new_namespace()
    set_link(world, device, {28: target.itself}, up=True)
    world.places[device] = target


@operation(device=DEVICE, mtu=(9000, 1500, 1280, 3000, 65535, 40))
def set_mtu(world: World, device: str, mtu: int) -> None:
    disturbs(world)
    set_link(world, device, {4: mtu})


@operation(device=DEVICE, length=(10, 0, 1, 64, 1000))
def set_txqueuelen(world: World, device: str, length: int) -> None:
    disturbs(world)
    lengths = world.part(Links).lengths
    before = lengths.get(device, 1000)
    # pfifo_fast frees the packets that no longer fit, and goes on counting them.
    if world.flows and length < before:
        world.licences.add("miscount")
    # An injected failure can leave the old length.
    lengths[device] = max(length, before) if Injection in world.parts else length
    set_link(world, device, {13: length})


@operation(device=DEVICE, feature=("gro", "gro", "gro", *_FEATURES), on=NO_YES)
def set_feature(world: World, device: str, feature: str, on: bool) -> None:
    disturbs(world)
    world.returns(world.ethtool(device, u32(_FEATURES[feature], on)))


@operation(device=DEVICE, rx=(1, 2, 3, 4), tx=(1, 2, 3, 4))
def set_channels(world: World, device: str, rx: int, tx: int) -> None:
    disturbs(world)
    world.returns(world.ethtool(device, u32(0x3D, 0, 0, 0, 0, rx, tx, 0, 0)))


@operation(device=DEVICE, rx_frames=(16, 0, 100), tx_usecs=(0, 0, 0, 100))
def set_coalescing(world: World, device: str, rx_frames: int, tx_usecs: int) -> None:
    disturbs(world)
    request = u32(0x0F, 0, rx_frames, 0, 0, tx_usecs)
    world.returns(world.ethtool(device, request.ljust(92, b"\0")))


@operation(device=DEVICE)
def ask_ethtool(world: World, device: str) -> None:
    """Link settings, driver, message level, link, coalescing, channels, stamps and statistics."""
    asked = [u32(0x01) + bytes(40), u32(0x03) + bytes(192), u32(0x07, 0), u32(0x0A, 0)]
    asked += [u32(0x0E) + bytes(88), u32(0x3C) + bytes(32), u32(0x41) + bytes(40)]
    asked += [u32(0x1B, 1, 0) + bytes(8192), u32(0x1D, 0) + bytes(2048)]
    calls = [world.ethtool(device, request) for request in asked]
    # The driver's version is the kernel's.
    world.returns(calls.pop(1))
    world.returns(*calls, data=True)
    settings = u32(0x02, 0, 0) + struct.pack("=H2B", 1000, 1, 0) + bytes(28)
    world.returns(world.ethtool(device, settings), world.ethtool(device, u32(0x08, 0)))


@operation(
    device=DEVICE,
    action=(*bpf.XDP_ACTIONS, "pass", "pass", "off", "mixed"),
    edit=("none",) * 7 + ("mixed",) * 2 + bpf.XDP_EDITS,
    target=DEVICE,
    frags=RARELY,
    generic=(False,) * 7 + (True,),
)
def set_xdp(
    world: World, device: str, action: str, edit: str, target: str, frags: bool, generic: bool
) -> None:
    """The program writes its queue's number into each packet, makes its `edit`, and acts."""
    disturbs(world)
    if action not in ("off", "pass"):
        world.licences.add("lose")
    # A checksum that is left to the device does not survive as a frame.
    if action in ("tx", "redirect", "mixed") or edit not in ("none", "meta"):
        world.licences.add("damage")
    if device in world.layer3:  # It takes every packet for an Ethernet frame.
        world.licences.add("damage")
    if action != "off":
        code = bpf.xdp(action, DEVICES[target], edit)
        world.returns(bpf.load(world.program, bpf.XDP, code, frags=frags))
    program = -1 if action == "off" else bpf.LOADED
    set_link(world, device, {0x8000 | 43: attributes({1: program, 3: 2 if generic else 4})})


@operation(device=DEVICE, threaded=(True, True, False))
def thread_napi(world: World, device: str, threaded: bool) -> None:
    """A thread runs only once the sender rests, so a burst fills the ring."""
    world.returns(world.write_file(world.place(device).sysfs, f"{device}/threaded", int(threaded)))


@operation(device=DEVICE, ms=(100, 1, 0))
def defer_napi(world: World, device: str, ms: int) -> None:
    """After a poll, the next waits this long, as it does for a busy poller."""
    for name, value in (("gro_flush_timeout", ms * 10**6), ("napi_defer_hard_irqs", int(ms > 0))):
        world.returns(world.write_file(world.place(device).sysfs, f"{device}/{name}", value))


@operation(device=DEVICE, **TRAFFIC, priority=(0, 0, 0, 2, 6), vlan=RARELY, paced=RARELY)
def send(world: World, device: str, priority: int, vlan: bool, paced: bool, **traffic: Any) -> None:
    """Out of the device, through its qdisc. With `vlan`, from a VLAN device on top of it.

    The first few packets are `paced` so that each finds the reader just done with the last.
    """
    links, fd, index = world.part(Links), world.place(device).sender, DEVICES[device]
    if vlan and device not in links.vlans:
        links.vlans.add(device)
        kind = attributes({1: "vlan", 2: attribute(1, struct.pack("=H", 5))})
        body = link_header(index + VLAN_INDEX, _UP, _UP)
        body += attributes({3: f"{device}.5", 5: index, 18: kind})
        world.order(device, netlink.NEWLINK, body, netlink.CREATE | netlink.EXCL)
        world.program.sleep(20)
    world.set_option(fd, socket.SOL_SOCKET, _SO_PRIORITY, priority)
    calls, lane, ethernet = [], None, device not in world.layer3
    source = ("send", device, priority, vlan)
    for flow, header, packet in world.packets(source, ethernet=ethernet, **traffic):
        if flow.lane != lane:
            world.set_option(fd, socket.SOL_SOCKET, _SO_MARK, lane := flow.lane)
        to = struct.pack("=2Hi12x", 17, socket.htons(flow.protocol), index + VLAN_INDEX * vlan)
        data = header.pack() + packet
        calls.append(world.program.call("sendto", fd, data, len(data), 0, to, len(to)))
        links.sent.append((calls[-1], flow.number, flow.last))
        if paced and len(calls) < 20:
            world.program.sleep(0.15)
    world.returns(*calls)


@operation(ms=(300, 50, 3200))
def wait(world: World, ms: int) -> None:
    world.program.sleep(ms)


@operation()
def hurry(world: World) -> None:
    """No pause follows the next step, so the kernel's threads do its work during the one after."""
