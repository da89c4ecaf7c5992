"""Putting a function, file and line beside each address in a trace."""

import re
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from posixpath import normpath

from netvet.host.process import attempt

FRAME = re.compile(r"([\w.]+)\+0x([0-9a-f]+)/0x([0-9a-f]+)")
#: These name the instruction at fault. Any other address is the one after a call.
_EXACT = re.compile(r"RIP: |pc : |WARNING: | \(P\)")
_ADDED = re.compile(r" \(((?:\S+ at )?\S+:\d+(?:, inlined .*)?)\)$", re.MULTILINE)
#: Files are named from the object folder, which lies in the tree.
_TO_TREE = re.compile(r"^(.*/\.obj-\w+/)?(\.\.?/)*")


def places(line: str) -> list[tuple[str, str]]:
    """The functions and files that `decode` has put on a line, innermost first."""
    added = _ADDED.search(line)
    return re.findall(r"(\S+) at (\S+):\d+", added[1]) if added else []


def undecoded(trace: str) -> str:
    return _ADDED.sub("", trace)


# Every wait on a guest raises its fault again.
@lru_cache(maxsize=4)
def decode(trace: str, vmlinux: Path) -> str:
    if not FRAME.search(trace):
        return trace
    starts = _functions(vmlinux)
    lines = trace.split("\n")
    addresses = {}
    for number, line in enumerate(lines):
        if frame := FRAME.search(line):
            name, offset, size = frame[1], int(frame[2], 16), int(frame[3], 16)
            # Static functions may share a name. Where the size does not tell, say nothing.
            if len(found := starts.get((name, size), [])) == 1:
                addresses[number] = found[0] + offset - (offset > 0 and not _EXACT.search(line))
    for number, chain in zip(addresses, chains(vmlinux, list(addresses.values())), strict=False):
        if chain:
            lines[number] += f" ({', inlined in '.join(chain)})"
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


def chains(vmlinux: Path, addresses: list[int]) -> list[list[str]]:
    asked = "".join(f"{address:#x}\n" for address in addresses).encode()
    said = attempt(["addr2line", "-a", "-f", "-i", "-e", vmlinux], stdin=asked).stdout
    blocks = re.split(r"^0x[0-9a-f]+\n", said.decode(errors="replace"), flags=re.MULTILINE)[1:]
    return [
        [
            f"{function} at {normpath(_TO_TREE.sub('', file))}:{line}"
            for function, file, line in re.findall(r"^([\w.]+)\n(.+):(\d+)", block, re.MULTILINE)
            if file != "??"
        ]
        for block in blocks
    ]
