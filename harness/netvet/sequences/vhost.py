"""What QEMU and its guest do with vhost-net: set it up on a tap's queue, and drive its rings.

Each descriptor is used once, as a program cannot learn which have come back. The indexes start
just below their wrap.
"""

import os
import struct
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from netvet.sequences import arrivals
from netvet.sequences.links import TRAFFIC, disturbs
from netvet.sequences.netlink import u32
from netvet.sequences.packets import Offload
from netvet.sequences.program import BASE, SIZE, Program
from netvet.sequences.steps import MOSTLY, NO_YES, RARELY, operation
from netvet.sequences.transcript import Reading
from netvet.sequences.tun import FIRST_FD, Tun, flawed, set_header_size
from netvet.sequences.world import HERE, Part, World

QUEUE = (0, 0, 0, 1)
_FEATURES = {
    "mergeable": 15,
    "logging": 26,
    "own_header": 27,
    "event_idx": 29,
    "modern": 32,
    "iotlb": 33,
    "in_order": 35,
}
_INDIRECT_DESC = 1 << 28
_NEXT, _WRITE, _INDIRECT = 1, 2, 4
_FIRST_INDEX = 65536 - 20
_RX, _TX = 0, 1


def _set(number: int, size: int) -> int:
    return (1 << 30) * bool(size) | size << 16 | 0xAF00 | number


def _get(number: int, size: int) -> int:
    return 2 << 30 | size << 16 | 0xAF00 | number


def _bits(features: set[str]) -> bytes:
    return struct.pack("=Q", sum(1 << _FEATURES[name] for name in features) | _INDIRECT_DESC)


@dataclass
class Ring:
    program: Program
    size: int
    kick: int
    """Its eventfd. Those for calls and errors follow."""
    posted: list[tuple[int, int, int]] = field(default_factory=list)
    """Each buffer's head, address and length."""
    descriptors: int = 0

    def __post_init__(self) -> None:
        sizes = (16 * self.size, 6 + 2 * self.size, 6 + 8 * self.size)
        self.table, self.avail, self.used = map(self.program.zeros, sizes)
        for ring in (self.avail, self.used):
            self.program.store(ring + 2, struct.pack("=H", _FIRST_INDEX))

    def post(self, address: int, length: int, layout: str, flags: int = 0) -> None:
        """Does nothing once every descriptor has been used."""
        cut = min(12, length // 2)
        pieces = [(address, cut), (address + cut, length - cut)]
        pieces = [(address, length)] if layout == "whole" else pieces
        if layout == "indirect":
            table = struct.pack("=QI2H", *pieces[0], flags | _NEXT, 1)
            table += struct.pack("=QI2H", *pieces[1], flags, 0)
            pieces, flags = [(self.program.put(table), len(table))], _INDIRECT
        if self.descriptors + len(pieces) > self.size:
            return
        head = (_FIRST_INDEX + self.descriptors) % self.size
        for left, piece in enumerate(pieces, 1 - len(pieces)):
            at = (_FIRST_INDEX + self.descriptors) % self.size
            entry = struct.pack("=QI2H", *piece, flags | _NEXT * bool(left), (at + 1) % self.size)
            self.program.store(self.table + 16 * at, entry)
            self.descriptors += 1
        slot = (_FIRST_INDEX + len(self.posted)) % self.size
        self.program.store(self.avail + 4 + 2 * slot, struct.pack("=H", head))
        self.posted.append((head, address, length))

    def publish(self) -> None:
        index = (_FIRST_INDEX + len(self.posted)) % 65536
        self.program.store(self.avail + 2, struct.pack("=H", index))
        self.program.call("write", self.kick, struct.pack("=Q", 1), 8)

    def returned(self, used: bytes) -> list[tuple[int, int]]:
        """The id and length of each entry of the used ring."""
        count = (int.from_bytes(used[2:4], "little") - _FIRST_INDEX) % 65536
        slots = ((_FIRST_INDEX + n) % self.size for n in range(count))
        return [struct.unpack_from("=2I", used, 4 + 8 * slot) for slot in slots]


@dataclass
class Device:
    fd: int
    features: set[str]
    rings: tuple[Ring, Ring]
    must_transmit: bool = True
    """Nothing has been done that may rightly stop it."""
    asks_for_order: int | None = None
    """The call that does. Older kernels refuse it."""

    def in_order(self, reading: Reading) -> bool:
        return self.asks_for_order is not None and reading[self.asks_for_order].result == 0

    @property
    def header(self) -> int:
        return 12 if self.features & {"mergeable", "modern"} else 10


class Vhost(Part):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.devices: dict[int, Device] = {}

    def ioctl(self, device: Device, request: int, argument: int | bytes = 0) -> int:
        call = self.program.ioctl(device.fd, request, argument)
        self.world.returns(call, data=request >> 31 == 1)
        return call

    def look(self) -> None:
        for queue, device in self.devices.items():
            for name, ring in zip(("rx", "tx"), device.rings, strict=True):
                buffer = self.program.buffer
                signals = [self.program.call("read", ring.kick + n, buffer, 8) for n in (1, 2)]
                index = self.program.load(ring.used + 2, 2)
                # Asks for a call as soon as one more buffer is used.
                self.program.call("copy", ring.avail + 4 + 2 * ring.size, ring.used + 2, 2)
                see = partial(_see_ring, f"vhost-net {name}", queue, len(ring.posted))
                self.world.check(partial(see, index, signals))
            if "iotlb" in device.features:
                ready = self.program.call(
                    "ppoll", struct.pack("=i2h", device.fd, 1, 0), 1, bytes(16)
                )
                self.world.check(partial(_see_misses, queue, ready))

    def conclude(self) -> None:
        for queue, device in self.devices.items():
            rx, tx = (self.program.load(ring.used, 6 + 8 * ring.size) for ring in device.rings)
            buffers = [self.program.load(*each[1:]) for each in device.rings[_RX].posted]
            self.world.check(partial(self._received, queue, rx, buffers))
            self.world.check(partial(self._transmitted, queue, tx))

    def _received(self, queue: int, used: int, buffers: list[int], reading: Reading) -> None:
        device, came, at = self.devices[queue], [], 0
        ring, in_order = device.rings[_RX], device.in_order(reading)
        returned = ring.returned(reading[used].data)[: len(ring.posted)]
        while at < len(returned):
            merged = int.from_bytes(reading[buffers[at]].data[10:12], "little")
            count = merged if "mergeable" in device.features else 1
            heads = [head for head, _, _ in ring.posted[at : at + count]]
            # In order, one entry stands for all the buffers of a packet, and names the last.
            entries = returned[at : at + (1 if in_order else count)]
            if (
                not 0 < count <= len(returned) - at
                or [e[0] for e in entries] != heads[-len(entries) :]
            ):
                reading.broken("vhost-net returns the wrong buffers", f"rx of queue {queue}")
                break
            parts = [reading[call].data for call in buffers[at : at + count]]
            data = b"".join(parts[:-1]) + parts[-1][: entries[-1][1]]
            came.append(arrivals.Arrival(queue, Offload.unpack(data), data[device.header :]))
            at += count
        arrivals.take(reading, "received by vhost-net", f"queue {queue}", came, self.world.licences)

    def _transmitted(self, queue: int, used: int, reading: Reading) -> None:
        device, where = self.devices[queue], f"tx of queue {queue}"
        ring, data = device.rings[_TX], reading[used].data
        heads = [head for head, _ in ring.returned(data)]
        posted = {head for head, _, _ in ring.posted}
        if not device.in_order(reading) and len(posted & set(heads)) < len(heads):
            reading.broken("vhost-net returns the wrong buffers", where)
        if not (device.must_transmit and ring.posted) or "stop" in self.world.licences:
            return
        if len(heads) < len(posted):
            reading.broken("vhost-net leaves packets in its ring", where, stall=True)
        wanted = (int.from_bytes(data[-2:], "little") - _FIRST_INDEX) % 65536
        if wanted != len(posted) if "event_idx" in device.features else data[0] & 1:
            reading.broken("vhost-net is idle, yet asks for no kick", where, stall=True)

    def close(self) -> None:
        for device in self.devices.values():
            self.world.returns(self.program.call("close", device.fd))


def _see_misses(queue: int, ready: int, reading: Reading) -> None:
    reading.see("vhost-net IOTLB miss waits", reading[ready].result > 0, f"queue {queue}")


def _see_ring(
    name: str, queue: int, posted: int, index: int, signals: list[int], reading: Reading
) -> None:
    used = (int.from_bytes(reading[index].data, "little") - _FIRST_INDEX) % 65536
    reading.see(f"{name} buffers used", used, f"queue {queue}")
    for what, call in zip(("call", "error"), signals, strict=True):
        reading.see(f"{name} {what} signalled", reading[call].result > 0, f"queue {queue}")
    if used > posted:
        where = f"{used} of {posted} on queue {queue}"
        reading.broken("vhost-net returns more buffers than it was given", where)


@operation(
    queue=QUEUE,
    ring=(1024, 1024, 256, 32),
    busy_poll=(0, 0, 20, 300, 300),
    mergeable=NO_YES,
    in_order=NO_YES,
    event_idx=NO_YES,
    modern=MOSTLY,
    logging=RARELY,
    iotlb=RARELY,
)
def add_vhost(world: World, queue: int, ring: int, busy_poll: int, **wanted: bool) -> None:
    """`busy_poll` is in microseconds. If the tap has no virtio header, vhost-net makes its own."""
    vhost, tun, program = world.part(Vhost), world.part(Tun), world.program
    if queue in vhost.devices:
        return
    disturbs(world)
    # It takes packets from the tap before it has buffers for them.
    world.licences.add("lose")
    if tun.framing or world.layer3:  # It takes every packet for a bare Ethernet frame.
        world.licences.add("damage")
    fd = 120 + 10 * queue
    features = {name for name, on in (wanted | {"own_header": not tun.header}).items() if on}
    rings = Ring(program, ring, fd + 1), Ring(program, ring, fd + 4)
    first = next(iter(vhost.devices.values()), None)
    if first:  # The queues of one tap share its header.
        features = features - {"mergeable", "modern"} | first.features & {"mergeable", "modern"}
    device = vhost.devices[queue] = Device(fd, features, rings)
    ioctl = partial(vhost.ioctl, device)
    set_header_size(world, device.header)
    program.call("openat", HERE, "/dev/vhost-net", os.O_RDWR | os.O_NONBLOCK, keep_as=fd)
    ioctl(_set(0x01, 0))
    ioctl(_set(0x03, 8), struct.pack("=5Q", 1, BASE, SIZE, BASE, 0))
    ioctl(_set(0x04, 8), struct.pack("=Q", program.zeros((BASE + SIZE) // 4096 // 8)))
    # A kernel that lacks one feature refuses all that are asked for with it.
    ioctl(_set(0x00, 8), _bits(features - {"in_order"}))
    if "in_order" in features:
        device.asks_for_order = ioctl(_set(0x00, 8), _bits(features))
    set_mapping(world, queue, mapped=True)
    for index, each in enumerate(rings):
        ioctl(_set(0x10, 8), u32(index, ring))
        ioctl(_set(0x12, 8), u32(index, _FIRST_INDEX))
        ioctl(_set(0x11, 40), struct.pack("=2I4Q", index, 0, each.table, each.used, each.avail, 0))
        ioctl(_set(0x23, 8), u32(index, busy_poll))
        for number in range(3):
            program.call("eventfd2", 0, os.O_NONBLOCK, keep_as=each.kick + number)
            ioctl(_set(0x20 + number, 8), u32(index, each.kick + number))
        ioctl(_set(0x30, 8), u32(index, FIRST_FD + queue))
    device.must_transmit = queue in tun.queues


@operation(queue=QUEUE, mapped=NO_YES)
def set_mapping(world: World, queue: int, mapped: bool) -> None:
    """In the IOTLB, of all memory. What vhost-net has missed in the meantime is read first."""
    device, program = world.part(Vhost).devices.get(queue), world.program
    if device and "iotlb" in device.features:
        device.must_transmit &= mapped
        world.returns(program.call("read", device.fd, program.buffer, 72, times=9))
        message = struct.pack("=Q3Q2B", 1, BASE, SIZE, BASE, 3, 2 if mapped else 3).ljust(72, b"\0")
        world.returns(program.call("write", device.fd, message, len(message)))


_LAYOUT = ("whole", "whole", "chain", "indirect")


@operation(queue=QUEUE, count=(100, 1, 10, 300), size=(1600, 1600, 256, 8000), layout=_LAYOUT)
def give_buffers(world: World, queue: int, count: int, size: int, layout: str) -> None:
    """To receive into. Without mergeable buffers, a packet that does not fit one is dropped."""
    if device := world.part(Vhost).devices.get(queue):
        for _ in range(min(count, 200_000 // size)):
            device.rings[_RX].post(world.program.zeros(size), size, layout, _WRITE)
        device.rings[_RX].publish()


@operation(
    queue=QUEUE,
    **TRAFFIC,
    layout=_LAYOUT,
    flaw=("none",) * 8 + ("runt", "header", "gso", "writable"),
)
def transmit(world: World, queue: int, layout: str, flaw: str, **traffic: Any) -> None:
    """From the guest. The first packet has the `flaw`."""
    if not (device := world.part(Vhost).devices.get(queue)):
        return
    if "own_header" in device.features:
        traffic["offload"] = "none"
    device.must_transmit &= flaw != "writable"
    ring = device.rings[_TX]
    for _, header, packet in world.packets(("transmit", queue), **traffic):
        header, packet = flawed(flaw, header, packet)
        data = header.pack(device.header) + packet
        ring.post(world.program.put(data), len(data), layout, _WRITE * (flaw == "writable"))
        flaw = "none"
    ring.publish()


@operation(queue=QUEUE, running=NO_YES)
def set_backend(world: World, queue: int, running: bool) -> None:
    """It is stopped first in any case, as for a migration."""
    vhost = world.part(Vhost)
    if device := vhost.devices.get(queue):
        disturbs(world)
        device.must_transmit &= running
        for index, ring in enumerate(device.rings):
            vhost.ioctl(device, _set(0x30, 8), u32(index, -1))
            vhost.ioctl(device, _get(0x12, 8) | 1 << 30, u32(index, 0))
            if running:
                vhost.ioctl(device, _set(0x30, 8), u32(index, FIRST_FD + queue))
                ring.publish()


@operation(queue=QUEUE, close=NO_YES)
def reset_vhost(world: World, queue: int, close: bool) -> None:
    vhost = world.part(Vhost)
    if device := vhost.devices.get(queue):
        disturbs(world)
        device.must_transmit = False
        if close:
            world.returns(world.program.call("close", device.fd))
        else:
            vhost.ioctl(device, _set(0x02, 0))


@operation(queue=QUEUE)
def ask_vhost(world: World, queue: int) -> None:
    """What it offers, and then requests that are to be refused."""
    vhost, program = world.part(Vhost), world.program
    if not (device := vhost.devices.get(queue)):
        return
    ioctl, everything = partial(vhost.ioctl, device), b"\xff" * 8
    ioctl(_get(0x00, 8), bytes(8))
    ioctl(_get(0x26, 8), bytes(8))
    ioctl(_get(0x83, 8), struct.pack("=4Q", 3, 0, 0, 0))
    ioctl(_set(0x25, 8), bytes(8))
    for request in (_set(0x00, 8), _set(0x25, 8), _set(0x83, 8), _set(0x30, 8)):
        ioctl(request)
        ioctl(request, struct.pack("=Q", 3) * (request == _set(0x83, 8)) + everything * 3)
    for request in (_get(0x00, 8), _get(0x26, 8), _get(0x83, 8), _set(0x01, 0)):
        ioctl(request)
    for backend in (world.home.route, device.rings[_RX].kick, 999):
        ioctl(_set(0x30, 8), u32(_RX, backend))
    world.returns(program.call("read", device.fd, program.buffer, 72))
