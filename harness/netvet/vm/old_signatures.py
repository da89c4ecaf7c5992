"""Recognising a fault that a history or a bisect has stored under its headline alone."""

import re
from functools import lru_cache
from typing import NamedTuple, Protocol

from netvet.vm import splats, stack
from netvet.vm.decode import undecoded

_OOPS = re.compile(r"BUG: (kernel NULL|unable to)|Oops|general protection|Unable to|Internal error")


class Signed(Protocol):
    @property
    def signature(self) -> str: ...

    @property
    def trace(self) -> str: ...


class _Reading(NamedTuple):
    is_old: bool
    by_headline: str
    by_stack: str = ""
    """Without inlined functions, which an old trace does not name. Empty if it cannot tell."""


def same_failure(one: Signed, other: Signed) -> bool:
    """Equal signatures, unless one is old: then their stacks decide, or else their headlines."""
    ours, theirs = _read(one.signature, one.trace), _read(other.signature, other.trace)
    if not (ours.is_old or theirs.is_old):
        return one.signature == other.signature
    if ours.by_stack and theirs.by_stack:
        return ours.by_stack == theirs.by_stack
    return one.signature == other.signature or ours.by_headline == theirs.by_headline


@lru_cache(maxsize=1024)
def _read(signature: str, trace: str) -> _Reading:
    who, _, what = signature.partition(": ")
    trace = undecoded(trace)
    if what.startswith(("kmemleak in ", splats.LEAK)):
        is_old = not what.startswith(splats.LEAK)
        return _Reading(is_old, signature, trace and f"{who}: {splats.leak_signature(trace)}")
    headlines = [fault[1] for fault in splats.FAULT.finditer(trace)]
    if not (what and headlines):
        return _Reading(True, signature)
    headline = next((each for each in headlines if _old(each, trace) == what), headlines[0])
    tells = not all(frame.shared for frame in stack.frames(splats.report(headline, trace)))
    return _Reading(
        _old(headline, trace) == what,
        f"{who}: {_old(headline, trace)}",
        f"{who}: {splats.signature(headline, trace)}" if tells else "",
    )


def _old(headline: str, trace: str) -> str:
    text = re.sub(r"CPU: \d+ PID: \d+ at |, CPU#.*|\[[^\]]*\]|\+0x\w+/0x\w+", "", headline)
    text = re.sub(r"(INFO: task) \S+", r"\1", text)
    if _OOPS.match(text) and (place := re.search(r"(?:RIP: \d+:|pc : )(\w+)", trace)):
        text += f" in {place[1]}"
    return re.sub(r"\b(0x)?[0-9a-f]{8,}\b|\d+", "", text).strip()
