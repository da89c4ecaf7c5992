"""What a program does with /dev/net/tun."""

import fcntl
import os
import select
import struct
from functools import partial
from itertools import pairwise, product
from typing import Any

from netvet.sequences import arrivals, bpf
from netvet.sequences.links import TRAFFIC, Links, disturbs, set_link
from netvet.sequences.netlink import u32
from netvet.sequences.packets import LANE_AT, MAC, MULTICAST, Offload
from netvet.sequences.steps import MOSTLY, NO_YES, RARELY, operation
from netvet.sequences.transcript import Reading
from netvet.sequences.world import DEVICES, HERE, SCRATCH, Part, World

NAME = "tap0"
QUEUE = (0, 0, 1, 1, 2)
FIRST_FD = 100

_TUN, _TAP, _NAPI, _FRAGS, _BACKPRESSURE = 0x1, 0x2, 0x10, 0x20, 0x80
_MULTI_QUEUE, _ATTACH, _DETACH, _NO_PI, _VNET_HDR = 0x100, 0x200, 0x400, 0x1000, 0x4000
_OFFLOADS = {"all": 0x6F, "none": 0, "csum": 0x1, "tso": 0x7, "tunnels": 0x1EF, "unknown": 0x8001}
_USER = 1000
#: A queue that no step keeps open.
_SPARE = 9
#: Each queue has an epoll of its own, which waits for edges of these events.
_FIRST_EPOLL, _EDGES = 110, 1 << 31
_EVENTS = {select.POLLIN: "readable", select.POLLOUT: "writable", select.POLLERR: "gone"}


def _set(number: int, size: int = 4) -> int:
    return 1 << 30 | size << 16 | ord("T") << 8 | number


def _get(number: int, size: int = 4) -> int:
    return 2 << 30 | size << 16 | ord("T") << 8 | number


def _request(flags: int) -> bytes:
    return struct.pack("=16sH22x", NAME.encode(), flags)


class Tun(Part):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.flags = _TAP | _NO_PI
        self.header_size = 10
        self.offloads = "none"
        self.order = "<"
        self.queues: set[int] = set()
        """Those that are open."""
        self.persists = False
        world.part(Links)

    @property
    def header(self) -> int:
        return self.header_size if self.flags & _VNET_HDR else 0

    @property
    def framing(self) -> int:
        """The bytes of packet information that come before the header."""
        return 0 if self.flags & _NO_PI else 4

    def ioctl(self, request: int, argument: int | bytes, queue: int | None = None) -> None:
        fd = FIRST_FD + (min(self.queues, default=0) if queue is None else queue)
        call = self.program.ioctl(fd, request, argument)
        self.world.returns(call, data=request >> 31 == 1)

    def open_file(self, queue: int) -> None:
        call, flags = self.program.call, os.O_RDWR | os.O_NONBLOCK
        call("setns", self.world.place(NAME).itself, 0)
        call("openat", HERE, "/dev/net/tun", flags, keep_as=FIRST_FD + queue)
        call("setns", self.world.home.itself, 0)

    def join_as(self, user: int, group: int, queue: int) -> None:
        call = self.program.call
        call("setresgid", -1, group, -1)
        call("setresuid", -1, user, -1)
        self.ioctl(_set(202), _request(self.flags), queue)
        call("setresuid", -1, 0, -1)
        call("setresgid", -1, 0, -1)

    def open(self, queue: int, user: int = 0) -> None:
        fresh = not self.queues and not self.persists
        if queue in self.queues or (self.queues and not self.flags & _MULTI_QUEUE):
            return
        self.open_file(queue)
        self.ioctl(_set(218), u32(DEVICES[NAME]), queue)
        if user:
            self.join_as(user, user, queue)
        # If the user was let in, this one is refused.
        self.ioctl(_set(202), _request(self.flags), queue)
        self.queues.add(queue)
        epoll, events = _FIRST_EPOLL + queue, u32(sum(_EVENTS) | _EDGES, 0, 0, 0)
        self.program.call("epoll_create1", 0, keep_as=epoll)
        self.program.call("epoll_ctl", epoll, 1, FIRST_FD + queue, events)
        if fresh:
            self.ioctl(_set(216), u32(self.header_size))
            self.ioctl(0x8924, struct.pack("=16xH6s16x", 1, MAC))
            self.order = "<"

    def read(self, queues: list[int], count: int, size: int = 1 << 17) -> None:
        buffer, framing = self.program.buffer, self.framing
        header, order, ethernet = self.header, self.order, bool(self.flags & _TAP)
        calls = {
            queue: self.program.call(
                "read", FIRST_FD + queue, buffer, size, times=count, reply=(buffer, 0), reads=True
            )
            for queue in queues
        }

        def check(reading: Reading) -> None:
            came = [
                arrivals.Arrival(
                    queue,
                    Offload.unpack(data[framing : framing + header], order),
                    data[framing + header :],
                    ethernet,
                    data[:framing] + data[framing + 10 : framing + header],
                )
                for queue, call in calls.items()
                for result, data in reading.replies[call]
                if result > 0
            ]
            arrivals.take(reading, "read from tap", NAME, came, self.world.licences)
            last = (reading.replies[call][-1] for call in calls.values())
            reading.see("result of read", ", ".join(r.status for r in last if r.result <= 0))

        self.world.check(check)

    def look(self) -> None:
        if not (queues := sorted(self.queues)):
            return
        program, buffer = self.program, self.program.buffer
        asked = b"".join(struct.pack("=i2h", FIRST_FD + queue, 5, 0) for queue in queues)
        address = program.put(asked)
        polled = program.call("ppoll", address, len(queues), bytes(16), reply=(address, len(asked)))
        woken = {
            queue: program.call("epoll_pwait", _FIRST_EPOLL + queue, buffer, 1, reply=(buffer, 1))
            for queue in queues
        }
        self.world.check(partial(_see_readiness, polled, woken))

    def drain(self) -> None:
        self.read(sorted(self.queues), 9999)

    def close(self) -> None:
        for queue in sorted(self.queues):
            self.world.returns(self.program.call("close", FIRST_FD + queue))


def _see_readiness(polled: int, woken: dict[int, int], reading: Reading) -> None:
    """A needless wake-up harms no program, so only those that fail to come are compared."""
    readiness = list(reading[polled].data[6::8])
    reading.see("tap readiness", readiness, NAME)
    for (queue, call), ready in zip(woken.items(), readiness, strict=True):
        told = reading[call].data[0] if reading[call].result > 0 else 0
        untold = ready & ~told & ~reading.numbers.get(("ready", str(queue)), 0)
        reading.numbers["ready", str(queue)] = ready | told
        if missed := [word for event, word in _EVENTS.items() if event & untold]:
            reading.see("tap wake-up missed", " and ".join(missed), f"{NAME}, queue {queue}")


@operation(
    kind=("tap", "tap", "tap", "tap", "tun"),
    queues=(1, 2, 3),
    napi=("off", "off", "on", "on", "frags"),
    header=(0, 10, 12, 24, 24),
    packet_info=(False,) * 5 + (True,),
    offloads=("none", "all", "all", "csum", "tunnels"),
    backpressure=RARELY,
    steered=MOSTLY,
    up=(True,) * 7 + (False,),
)
def add_tap(
    world: World,
    kind: str,
    queues: int,
    napi: str,
    header: int,
    packet_info: bool,
    offloads: str,
    backpressure: bool,
    steered: bool,
    up: bool,
) -> None:
    """`header` is the size of the virtio header. A kernel without IFF_BACKPRESSURE ignores it."""
    tun = world.part(Tun)
    if tun.queues or tun.persists:
        return
    tun.flags = _TAP if kind == "tap" else _TUN
    tun.flags |= _NAPI * (napi != "off") | _FRAGS * (napi == "frags" and kind == "tap")
    tun.flags |= _MULTI_QUEUE * (queues > 1) | _VNET_HDR * bool(header)
    tun.flags |= _NO_PI * (not packet_info) | _BACKPRESSURE * backpressure
    tun.header_size = header or 10
    world.layer3 = {NAME} if kind == "tun" else set()
    world.places.pop(NAME, None)
    for queue in range(queues):
        tun.open(queue)
    world.part(Links).made(NAME, pin_hashes=True)
    set_offloads(world, offloads)
    if steered and queues > 1:
        steer(world, on=True)
    set_link(world, NAME, {}, up)


@operation(queue=QUEUE, as_user=RARELY)
def open_queue(world: World, queue: int, as_user: bool) -> None:
    disturbs(world)
    world.part(Tun).open(queue, _USER * as_user)


@operation(queue=QUEUE)
def close_queue(world: World, queue: int) -> None:
    disturbs(world)
    world.part(Tun).queues.discard(queue)
    world.returns(world.program.call("close", FIRST_FD + queue))


@operation(queue=QUEUE)
def detach(world: World, queue: int) -> None:
    disturbs(world)
    world.part(Tun).ioctl(_set(217), _request(_DETACH), queue)


@operation(queue=QUEUE)
def attach(world: World, queue: int) -> None:
    disturbs(world)
    world.part(Tun).ioctl(_set(217), _request(_ATTACH), queue)


@operation(on=(True, True, False))
def persist(world: World, on: bool) -> None:
    tun = world.part(Tun)
    tun.ioctl(_set(203), int(on))
    tun.persists = on if tun.queues else tun.persists


@operation(user=(_USER, _USER, _USER + 1, -1, -1), group=(-1, -1, _USER, _USER, _USER + 1))
def set_owner(world: World, user: int, group: int) -> None:
    """-1 is refused. Then each of two users in each of two groups tries to join the device."""
    tun = world.part(Tun)
    disturbs(world)
    tun.ioctl(_set(204), user)
    tun.ioctl(_set(206), group)
    for uid, gid in product((_USER, _USER + 1), repeat=2):
        tun.open_file(_SPARE)
        tun.join_as(uid, gid, _SPARE)
        world.program.call("close", FIRST_FD + _SPARE)


@operation(offloads=tuple(_OFFLOADS))
def set_offloads(world: World, offloads: str) -> None:
    """A program asks only for those that its virtio header can describe."""
    tun = world.part(Tun)
    tun.offloads = offloads = "all" if offloads == "tunnels" and tun.header < 24 else offloads
    tun.ioctl(_set(208), _OFFLOADS[offloads] if tun.header else 0)


@operation(size=(12, 10, 20, 24, 32, 4))
def set_header_size(world: World, size: int) -> None:
    tun = world.part(Tun)
    tun.ioctl(_set(216), u32(size))
    tun.header_size = size if size >= 10 and tun.queues else tun.header_size
    if tun.offloads == "tunnels":
        set_offloads(world, tun.offloads)


@operation(big=NO_YES)
def set_endianness(world: World, big: bool) -> None:
    tun = world.part(Tun)
    tun.ioctl(_set(220), u32(not big))
    tun.ioctl(_set(222), u32(big))
    tun.order = "<>"[big] if tun.queues else tun.order


@operation(size=(1 << 20, 4096, 0x7FFF_FFFF, 0))
def set_sndbuf(world: World, size: int) -> None:
    # Packets that tun holds back for a batch can use up a small buffer, and then nothing moves.
    world.licences |= {"stop"} if size == 4096 else set()
    world.part(Tun).ioctl(_set(212), u32(size))


@operation(on=NO_YES)
def set_carrier(world: World, on: bool) -> None:
    disturbs(world)
    world.part(Tun).ioctl(_set(226), u32(on))


@operation(on=MOSTLY)
def steer(world: World, on: bool) -> None:
    """By the packet's mark, which is its lane."""
    disturbs(world)
    bpf.load(world.program, bpf.SOCKET_FILTER, bpf.by_mark())
    world.part(Tun).ioctl(_get(224), u32(bpf.LOADED if on else -1))


@operation(kind=("addresses", "multicast", "classic", "ebpf", "cutting"), on=MOSTLY)
def set_filter(world: World, kind: str, on: bool) -> None:
    tun = world.part(Tun)
    world.licences |= {"damage"} if kind == "cutting" else set()
    if kind == "classic":
        code = [(0x30, 0, 0, LANE_AT), (0x45, 0, 1, 1), (6, 0, 0, 0), (6, 0, 0, 1 << 20)]
        address = world.program.put(b"".join(struct.pack("=H2BI", *each) for each in code))
        tun.ioctl(_set(213 if on else 214, 16), struct.pack("=H6xQ", len(code), address))
    elif kind in ("ebpf", "cutting"):
        bpf.load(
            world.program, bpf.SOCKET_FILTER, bpf.keeping(60 if kind == "cutting" else 1 << 20)
        )
        tun.ioctl(_get(225), u32(bpf.LOADED if on else -1))
    else:
        listed = [MAC] if kind == "addresses" else [bytes([2, 0, 0, 0, 0, 9])] * 8 + [MULTICAST]
        tun.ioctl(_set(209), struct.pack("=2H", 0, len(listed) * on) + b"".join(listed))


@operation(queue=QUEUE, signals=NO_YES)
def set_signals(world: World, queue: int, signals: bool) -> None:
    flags = os.O_NONBLOCK | os.O_ASYNC * signals
    world.returns(world.program.call("fcntl", FIRST_FD + queue, fcntl.F_SETFL, flags))


@operation(kind=(512, 1, 769, 776, 804, 774, 825, 780, 6, 270, 0, 773, 280))
def try_link_type(world: World, kind: int) -> None:
    """And back again, as packets are made for the device's own. Only a link that is down lets."""
    tun = world.part(Tun)
    disturbs(world)
    tun.ioctl(_set(205), kind)
    set_link(world, NAME, {}, up=False)
    tun.ioctl(_set(205), kind)
    tun.ioctl(_set(205), 1 if tun.flags & _TAP else 0xFFFE)
    set_link(world, NAME, {}, up=True)


@operation(queue=QUEUE)
def ask_tun(world: World, queue: int) -> None:
    tun, program = world.part(Tun), world.program
    tun.ioctl(_get(210), bytes(40), queue)
    for number in (207, 211, 215, 221, 223):
        tun.ioctl(_get(number), bytes(4), queue)
    for request, argument in ((_get(219, 16), bytes(16)), (0x8927, bytes(40)), (_set(200), 1)):
        world.returns(program.ioctl(FIRST_FD + queue, request, argument))
    for request in (_set(201), 0x894C, 0x54E3):
        world.returns(program.call("ioctl", FIRST_FD + queue, request, 0, keep_as=SCRATCH + 1))
    files = [f"{NAME}/{name}" for name in ("tun_flags", "owner", "group")]
    world.returns(*(world.read_file(world.place(NAME).sysfs, each) for each in files), data=True)
    world.read_file(HERE, f"/proc/self/fdinfo/{FIRST_FD + queue}")


@operation(queue=QUEUE)
def misuse_tun(world: World, queue: int) -> None:
    """Requests that are to be refused: with no argument, or with one that makes no sense."""
    tun = world.part(Tun)
    setters = [_set(n) for n in (202, 209, 212, 216, 217, 218, 220, 222, 226)] + [_set(213, 16)]
    getters = [_get(n) for n in (207, 210, 211, 215, 221, 223, 224, 225)] + [_get(219, 16)]
    for request in (*setters, *getters, 0x8927, _set(199)):
        tun.ioctl(request, 0, queue)
    tun.ioctl(_set(217), _request(0), queue)
    tun.ioctl(_get(224), u32(FIRST_FD), queue)
    tun.open_file(_SPARE)
    tun.ioctl(_set(218), u32(-1), _SPARE)
    tun.ioctl(_get(210), bytes(40), _SPARE)
    if tun.queues:
        for flags in (
            0,
            tun.flags | 0x8000,
            tun.flags ^ 3,
            tun.flags ^ _MULTI_QUEUE,
            _TAP | _FRAGS,
        ):
            tun.ioctl(_set(202), _request(flags), _SPARE)
    world.returns(world.program.call("write", FIRST_FD + _SPARE, bytes(64), 64))
    world.program.call("close", FIRST_FD + _SPARE)


FLAWS = ("none",) * 9 + ("runt", "header", "gso", "unreadable")


def flawed(flaw: str, header: Offload, packet: bytes) -> tuple[Offload, bytes]:
    if flaw == "runt":
        return Offload(), packet[:8]
    if flaw == "header":
        return header._replace(hdr_len=len(packet) + 100), packet
    return (header._replace(gso_type=0x33) if flaw == "gso" else header), packet


@operation(queue=QUEUE, **TRAFFIC, tag=RARELY, flaw=FLAWS, blocking=RARELY)
def write(world: World, queue: int, flaw: str, blocking: bool, **traffic: Any) -> None:
    """Into the kernel. The first packet has the `flaw`."""
    tun, program, fd = world.part(Tun), world.program, FIRST_FD + queue
    if not tun.header:
        traffic["offload"] = "none"
    world.licences |= {"damage"} if flaw == "runt" and world.layer3 else set()
    if blocking:
        program.call("fcntl", fd, fcntl.F_SETFL, 0)
    calls: list[int] = []
    for flow, header, packet in world.packets(
        ("write", queue), ethernet=not world.layer3, **traffic
    ):
        mine = "none" if calls else flaw
        header, packet = flawed(mine, header, packet)
        data = struct.pack("!2H", 0, flow.protocol) * (not tun.flags & _NO_PI)
        data += header.pack(tun.header, tun.order)[: tun.header]
        # With NAPI's frags, the first piece becomes the linear part, and each other a page.
        edges = [0, *range(len(data) + 128, len(data + packet), 4000), len(data + packet)]
        start = 8 if mine == "unreadable" else program.put(data + packet)
        pieces = [(start + a, b - a) for a, b in pairwise(edges)]
        vector = b"".join(struct.pack("=2Q", *piece) for piece in pieces)
        calls.append(program.call("writev", fd, vector, len(pieces)))
    if blocking:
        program.call("fcntl", fd, fcntl.F_SETFL, os.O_NONBLOCK)
    world.returns(*calls)


@operation(queue=QUEUE, count=(9999, 1, 20, 9999), size=(1 << 17,) * 7 + (50, 2, 0))
def read(world: World, queue: int, count: int, size: int) -> None:
    world.licences |= {"damage"} if size < 1 << 17 else set()
    world.part(Tun).read([queue], count if size else 1, size)
