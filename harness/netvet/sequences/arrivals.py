"""Packets that have reached a program: what is compared of them, and what must hold."""

import zlib
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from netvet.sequences.packets import Damaged, Offload, read_piece
from netvet.sequences.transcript import Reading
from netvet.sequences.world import Licence


class Arrival(NamedTuple):
    queue: int
    header: Offload
    packet: bytes
    ethernet: bool = True
    framing: bytes = b""
    """Whatever else came with it."""


def _digest(parts: Sequence[bytes]) -> str:
    return f"{zlib.crc32(b''.join(parts)):08x}"


def take(
    reading: Reading,
    where: str,
    device: str,
    arrivals: Sequence[Arrival],
    free: Collection[Licence],
) -> None:
    """`where` is like `read from tap`."""
    size = sum(len(each.packet) for each in arrivals)
    reading.see(f"packets {where}", f"{len(arrivals)} of {size} bytes in all", device)
    if not arrivals:
        return
    headers = sorted({str(each.header) or "empty" for each in arrivals})
    reading.see(f"virtio headers {where}", "; ".join(headers), device)
    whole = [each.framing + each.packet for each in arrivals]
    reading.see(f"bytes {where}", f"with the CRC {_digest(sorted(whole))}", device)
    queues = sorted(Counter(each.queue for each in arrivals).items())
    reading.see(f"queues {where}", ", ".join(f"{n} on {queue}" for queue, n in queues), device)
    reading.see(f"order {where}", f"with the CRC {_digest(whole)}", device)
    for each in arrivals:
        _hold_to_account(reading, each, f"{where} ({device}, queue {each.queue})", free)


def _hold_to_account(
    reading: Reading, arrival: Arrival, place: str, free: Collection[Licence]
) -> None:
    try:
        flow, cells = read_piece(arrival.packet, arrival.header, ethernet=arrival.ethernet)
    except Damaged as damage:
        if "damage" not in free:
            reading.broken(str(damage), f"{place}, {str(arrival.header) or 'no offload'}")
        return
    earlier = reading.arrived.setdefault((flow, place), [])
    if earlier and cells.start < earlier[-1].stop and "repeat" not in free:
        if any(cells.start in each for each in earlier):
            reading.broken("a packet arrives twice", place)
        elif "reorder" not in free:
            reading.broken("a flow arrives out of order", place)
    earlier.append(cells)
