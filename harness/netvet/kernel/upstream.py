"""Whether a file has a hunk's result at the place that the hunk is for.

That a patch applies in reverse is not enough: git looks through the whole file, and kernel code
has many passages that are alike.
"""

import re
from collections.abc import Collection

from netvet.series.hunks import Hunk

#: At the left margin and no label: the start of a function, a type or a variable.
_DEFINITION = re.compile(rb"(?!\w+:)[A-Za-z_]")
_OPENS_BODY = re.compile(rb"(\S.*)?\{\s*$")


def has_result(text: bytes, hunk: Hunk, added: Collection[bytes]) -> bool:
    """`added` has every line that the hunk's patch adds.

    The result must be in the function that the hunk names. It must also be at the very line that
    the hunk names, or else no other place there may look as if it still awaits the change.
    """
    if hunk.whole_file:
        return True
    lines, result = text.removesuffix(b"\n").split(b"\n"), hunk.marked(b" +")

    def in_place(at: int) -> bool:
        return _in_named_function(lines, at, hunk, added)

    found = [at for at in _occurrences(lines, result) if in_place(at)]
    starts = _possible_starts(lines, hunk)
    # Context that shows a definition, such as the function's first line, leaves only one place.
    if found and any(_DEFINITION.match(one) and lines.count(one) == 1 for one in hunk.marked(b" ")):
        return not any(at in starts for at in _occurrences(lines, hunk.marked(b" -")))
    rivals = [at for at in starts if _awaits(lines, at, hunk, found) and in_place(at)]
    at_its_line = max(hunk.new_start - 1, 0) in found and hunk.old_start - 1 not in rivals
    return at_its_line or bool(found and not rivals)


def _possible_starts(lines: list[bytes], hunk: Hunk) -> range:
    """As for git, a hunk is tied to the file's top if it starts there, and to the file's end if no
    context follows its change."""
    last = len(lines) - len(hunk.marked(b" -"))
    first = 0 if hunk.lines and hunk.lines[-1].startswith(b" ") else max(last, 0)
    return range(first, (last if hunk.old_start > 1 else min(last, 0)) + 1)


def _occurrences(lines: list[bytes], wanted: list[bytes]) -> list[int]:
    starts = (at for at, line in enumerate(lines) if not wanted or line == wanted[0])
    return [at for at in starts if lines[at : at + len(wanted)] == wanted]


def _awaits(lines: list[bytes], at: int, hunk: Hunk, results: list[int]) -> bool:
    """It has the lines that the hunk removes, and most of the context that says anything."""
    old = (line for line in hunk.lines if not line.startswith(b"+"))
    size = stale = agree = differ = 0
    for size, line in enumerate(old, 1):
        same = lines[at + size - 1 : at + size] == [line[1:]]
        stale += not same
        if line.startswith(b"-") and not same:
            return False
        if line.startswith(b" ") and re.search(rb"\w", line):
            agree, differ = agree + same, differ + (not same)
    if not stale:
        return True
    if any(start - size < at < start + len(hunk.marked(b" +")) for start in results):
        return False
    if not hunk.marked(b"-"):
        return agree > differ and stale <= size // 3
    # What a pure removal leaves is mere context, which proves little with no function to go by.
    return agree > differ or not (hunk.heading or hunk.marked(b"+"))


def _in_named_function(lines: list[bytes], at: int, hunk: Hunk, added: Collection[bytes]) -> bool:
    """Outside a body, a heading names only what came before, so it cannot speak against `at`."""
    lead = next((n for n, line in enumerate(hunk.lines) if not line.startswith(b" ")), 0)
    start = end = min(at + lead, len(lines))
    while start and not lines[start - 1].startswith(b"}"):
        start -= 1
    if not hunk.heading or not any(map(_OPENS_BODY.match, lines[start:end])):
        return True
    # The hunk's own context may show the function's name, and its patch may give it a new one.
    if any(map(_DEFINITION.match, lines[max(at, start) : end])):
        return True
    name = re.search(rb"\w+\(", hunk.heading)
    named = re.compile(rb"(?<!\w)" + re.escape(name[0] if name else hunk.heading))
    margin = (line for line in lines[start:end] if re.match(rb"\w", line))
    return any(named.search(line) or (line in added and _DEFINITION.match(line)) for line in margin)
