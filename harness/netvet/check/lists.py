"""The form that netdev asks of the lists in a selftest folder's Makefile and config."""

import re
from collections.abc import Iterator
from itertools import pairwise

#: A line's number, and what is wrong there.
Fault = tuple[int, str]
_Line = tuple[int, str]

_ASSIGNMENT = re.compile(r"^([A-Z_][A-Z0-9_]{2,})[ \t]*[:+]?=[ \t]*((?:.*\\\n)*.*)", re.MULTILINE)
#: A closing comment this short need not name its list.
_BARE_COMMENT = len("# end")


def config_faults(text: str) -> Iterator[Fault]:
    options = [
        (number, line.partition("=")[0].strip())
        for number, line in enumerate(text.split("\n"), 1)
        if "=" in line and not line.lstrip().startswith("#")
    ]
    for (_, upper), (number, lower) in pairwise(options):
        if lower.replace("_", "") < upper.replace("_", ""):
            yield number, f"{lower} belongs above {upper}"


def makefile_faults(text: str) -> Iterator[Fault]:
    seen = set()
    for found in _ASSIGNMENT.finditer(text):
        name, value = found.groups()
        # The order of options matters, and a computed value is no list.
        if "FLAGS" in name or "LIBS" in name or value.startswith("$"):
            continue
        start = text.count("\n", 0, found.start()) + 1
        if name in seen:
            yield start, f"{name} is set a second time; keep it in one list"
        seen.add(name)
        lines = list(enumerate(f"\t{value}".split("\n"), start))
        yield from _list_faults(name, lines[1:] if lines[0][1].strip() == "\\" else lines)


def _list_faults(name: str, lines: list[_Line]) -> Iterator[Fault]:
    if not lines:
        return
    end, last = lines[-1][0], lines[-1][1].strip()
    closed = last.startswith("#")
    if len(lines) > 1 and not (closed and (name in last or len(last) <= _BARE_COMMENT)):
        yield end, f'close {name} with the line "# end of {name}"'
    entries = []
    for number, line in lines[:-1] if closed else lines:
        entry = line.removesuffix("\\").strip()
        if not line.startswith("\t"):
            yield number, f"indent the entries of {name} with a tab"
        if " " in entry and "$" not in entry:
            yield number, f"give each entry of {name} a line of its own"
        if entry and not entry.startswith("$"):
            entries.append((number, entry))
    for (_, upper), (number, lower) in pairwise(entries):
        if lower < upper and _rank(lower) < _rank(upper):
            yield number, f"in {name}, {lower} belongs above {upper}"


def _rank(entry: str) -> tuple[int, str]:
    """The order that is accepted beside that of the bytes: nearest folder first, in any case."""
    return entry.count("/"), entry.lower()
