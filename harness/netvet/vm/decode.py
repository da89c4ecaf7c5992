"""Putting a file and line beside each address in a trace."""

import re
from itertools import pairwise
from pathlib import Path

from netvet.host.process import attempt

_FRAME = re.compile(r"([\w.]+)\+0x([0-9a-f]+)/0x([0-9a-f]+)")
#: These name the instruction at fault. Any other address is the one after a call.
_EXACT = re.compile(r"RIP: |pc : |WARNING: ")


def decode(trace: str, vmlinux: Path) -> str:
    starts = _functions(vmlinux)
    lines = trace.split("\n")
    addresses = {}
    for number, line in enumerate(lines):
        if frame := _FRAME.search(line):
            name, offset, size = frame[1], int(frame[2], 16), int(frame[3], 16)
            # Static functions may share a name. Where the size does not tell, say nothing.
            if len(found := starts.get((name, size), [])) == 1:
                addresses[number] = found[0] + offset - (offset > 0 and not _EXACT.search(line))
    for number, places in zip(addresses, _places(vmlinux, list(addresses.values())), strict=False):
        if places:
            lines[number] += f" ({', inlined at '.join(places)})"
    return "\n".join(lines)


def _functions(vmlinux: Path) -> dict[tuple[str, int], list[int]]:
    """By name and size as the kernel prints it, which is the distance to the next symbol."""
    rows = [line.split() for line in attempt(["nm", "-n", vmlinux]).stdout.decode().splitlines()]
    # arm64's $x and $d mark code and data, and the kernel leaves them out.
    symbols = [(int(r[0], 16), r[2]) for r in rows if len(r) == 3 and not r[2].startswith("$")]
    addresses = sorted({address for address, _ in symbols})
    following = dict(pairwise(addresses))
    found: dict[tuple[str, int], list[int]] = {}
    for address, name in symbols:
        found.setdefault((name, following.get(address, address) - address), []).append(address)
    return found


def _places(vmlinux: Path, addresses: list[int]) -> list[list[str]]:
    asked = "".join(f"{address:#x}\n" for address in addresses).encode()
    said = attempt(["addr2line", "-a", "-i", "-e", vmlinux], stdin=asked).stdout
    blocks = re.split(r"^0x[0-9a-f]+\n", said.decode(errors="replace"), flags=re.MULTILINE)[1:]
    return [re.findall(r"/\.obj-\w+/(?:\.\.?/)*(\S+:[1-9]\d*)", block) for block in blocks]
