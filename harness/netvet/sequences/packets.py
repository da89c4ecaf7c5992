"""Packets whose every piece says where it belongs, however the kernel cuts or merges them.

A flow's payload is a stream of cells of 8 bytes, each with the flow's number and its own.
"""

import struct
from array import array
from dataclasses import dataclass
from typing import NamedTuple

MAC = bytes.fromhex("020000000001")
MULTICAST = bytes.fromhex("01005e000001")
#: Where in the source address a program finds the flow's lane, and two bytes that it may set.
LANE_AT, QUEUE_AT, SEEN_AT = 10, 9, 11
SEGMENT = 1000
NEEDS_CSUM = 1
IPV4, IPV6, VLAN = 0x0800, 0x86DD, 0x8100
_TCP, _UDP = 6, 17
_CELL = 0x6E76 << 48


class Offload(NamedTuple):
    """The first ten bytes of a virtio header."""

    flags: int = 0
    gso_type: int = 0
    hdr_len: int = 0
    gso_size: int = 0
    csum_start: int = 0
    csum_offset: int = 0

    def pack(self, size: int = 10, order: str = "<") -> bytes:
        return struct.pack(f"{order}2B4H", *self).ljust(size, b"\0")

    @classmethod
    def unpack(cls, header: bytes, order: str = "<") -> "Offload":
        return cls(*struct.unpack_from(f"{order}2B4H", header.ljust(10, b"\0")))

    def __str__(self) -> str:
        return " ".join(f"{name}={value}" for name, value in self._asdict().items() if value)


def _cells(flow: int, first: int, count: int) -> bytes:
    start = _CELL | flow << 32 | first
    return array("Q", range(start, start + count)).tobytes()


def _sum(data: bytes) -> int:
    """The ones' complement sum, with 0 for 0xffff."""
    return int.from_bytes(data + bytes(len(data) % 2)) % 0xFFFF


@dataclass
class Flow:
    number: int
    lane: int
    """Steering and XDP programs tell flows apart by it."""
    tcp: bool
    ipv6: bool
    cells: int = 0
    """How many it has put into packets."""
    last: int = 0
    """How many of them are in the latest."""

    @property
    def protocol(self) -> int:
        return IPV6 if self.ipv6 else IPV4

    def packet(
        self, size: int, offload: str = "none", *, ethernet: bool = True, tag: bool = False
    ) -> tuple[Offload, bytes]:
        """The next one, with `size` bytes of payload. `offload` is none, csum or gso."""
        first, self.last = self.cells, size // 8
        self.cells += self.last
        payload = _cells(self.number, first, self.last)
        ports = struct.pack("!2H", 1024 + self.number, 9)
        if self.tcp:
            upper, field = ports + struct.pack("!2I2B3H", 8 * first, 1, 0x50, 0x10, 1000, 0, 0), 16
        else:
            upper, field = ports + struct.pack("!2H", 8 + len(payload), 0), 6
        length, kind = len(upper) + len(payload), _TCP if self.tcp else _UDP
        if self.ipv6:
            addresses = b"".join(b"\x20\x01\x0d\xb8" + bytes(11) + bytes([n]) for n in (1, 2))
            lower = struct.pack("!IH2B", 0x6020_0000, length, kind, 64) + addresses
        else:
            addresses = bytes([198, 18, 0, 1, 198, 18, 0, 2])
            lower = struct.pack("!2B3H2B", 0x45, 2, 20 + length, 0, 0x4000, 64, kind)
            lower += struct.pack("!H", 0xFFFF - _sum(lower + addresses)) + addresses
        checksum = (_sum(addresses) + kind + length) % 0xFFFF
        if offload == "none":
            checksum = 0xFFFF - (checksum + _sum(upper + payload)) % 0xFFFF
        upper = upper[:field] + struct.pack("!H", checksum) + upper[field + 2 :]
        link = b""
        if ethernet:
            link = (MULTICAST if self.lane % 8 == 7 else MAC) + bytes([2, 0, 0, 0, self.lane, 2])
            link += struct.pack("!2H", VLAN, 5) * tag + struct.pack("!H", self.protocol)
        start, header = len(link + lower), Offload()
        if offload != "none":
            header = Offload(NEEDS_CSUM, csum_start=start, csum_offset=field)
        if offload == "gso" and size > SEGMENT:
            gso_type = (4 if self.ipv6 else 1) if self.tcp else 5
            header = header._replace(
                gso_type=gso_type, hdr_len=start + len(upper), gso_size=SEGMENT
            )
        return header, link + lower + upper + payload


class Damaged(Exception):
    """Its text says how, and is free of numbers."""


class Piece(NamedTuple):
    flow: int
    cells: range


def read_piece(packet: bytes, header: Offload, *, ethernet: bool) -> Piece:
    """Which cells a packet holds. Raises unless they and its checksum are whole."""
    try:
        at = (18 if packet[12:14] == VLAN.to_bytes(2) else 14) if ethernet else 0
        if packet[at] >> 4 == 6:
            (length, kind), start = struct.unpack_from("!HB", packet, at + 4), at + 40
            addresses = packet[at + 8 : start]
        else:
            length, kind = struct.unpack_from("!H5xB", packet, at + 2)
            length, start, addresses = length - 20, at + 20, packet[at + 12 : at + 20]
        upper = packet[start : start + length]
        payload = upper[20 if kind == _TCP else 8 :]
        first, flow = struct.unpack_from("=IH", payload)
    except (IndexError, struct.error):
        raise Damaged("a packet is cut short") from None
    if len(upper) < length:
        raise Damaged("a packet is cut short")
    if payload != _cells(flow, first, len(payload) // 8):
        raise Damaged("a payload is not as it was sent")
    pseudo, field = _sum(addresses) + kind + length, 16 if kind == _TCP else 6
    if not header.flags & NEEDS_CSUM:
        if (pseudo + _sum(upper)) % 0xFFFF:
            raise Damaged("a checksum is wrong")
    elif (header.csum_start, header.csum_offset) != (start, field):
        raise Damaged("a virtio header puts the checksum in the wrong place")
    return Piece(flow, range(first, first + len(payload) // 8))
