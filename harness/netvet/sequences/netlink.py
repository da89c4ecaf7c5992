"""Netlink's framing. Messages are made here and sent by a program, so no socket is opened."""

import struct
from collections.abc import Iterator

NEWLINK, DELLINK, GETLINK = 16, 17, 18
NEWQDISC, DELQDISC, GETQDISC = 36, 37, 38
NEWCLASS, DELCLASS, GETCLASS = 40, 41, 42
NEWFILTER = 44
ACK, ECHO, REPLACE, EXCL, CREATE, DUMP = 0x4, 0x8, 0x100, 0x200, 0x400, 0x300
_ERROR, _DONE = 2, 3


def u32(*values: int) -> bytes:
    return struct.pack(f"={len(values)}I", *(value & 0xFFFF_FFFF for value in values))


def attribute(kind: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        value = u32(value)
    elif isinstance(value, str):
        value = value.encode() + b"\0"
    return struct.pack("=2H", 4 + len(value), kind) + value + bytes(-len(value) % 4)


def attributes(values: dict[int, int | str | bytes]) -> bytes:
    return b"".join(attribute(*each) for each in values.items())


def message(kind: int, flags: int, body: bytes) -> bytes:
    return struct.pack("=I2H2I", 16 + len(body), kind, flags | 1, 0, 0) + body


def link_header(index: int, flags: int = 0, change: int = 0) -> bytes:
    return u32(0, index, flags, change)


def tc_header(index: int, handle: int = 0, parent: int = 0, info: int = 0) -> bytes:
    return u32(0, index, handle, parent, info)


def parse(data: bytes) -> dict[int, bytes]:
    found, at = {}, 0
    while at + 4 <= len(data):
        length, kind = struct.unpack_from("=2H", data, at)
        found[kind & 0x3FFF] = data[at + 4 : at + length]
        at += max(length + -length % 4, 4)
    return found


def _messages(data: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at + 16 <= len(data):
        length, kind = struct.unpack_from("=IH", data, at)
        yield kind, data[at + 16 : at + length]
        at += max(length + -length % 4, 16)


def bodies(data: bytes) -> list[bytes]:
    return [body for kind, body in _messages(data) if kind not in (_ERROR, _DONE)]


def error(data: bytes) -> int:
    """0, or minus an errno."""
    errors = (body for kind, body in _messages(data) if kind == _ERROR)
    return int.from_bytes(next(errors, b"")[:4], "little", signed=True)
