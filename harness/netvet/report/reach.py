"""Reach in words. They quote foreign text, so callers escape them."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from textwrap import indent

import yaml

from netvet.model.reach import Place, Reach
from netvet.model.series import Unrun
from netvet.report.text import count, encodable

FEW_FUNCTIONS = 10
"""For the terminal and the cover letter."""
MANY_FUNCTIONS = 100
RANGES = 8

HOW_TO_ACCEPT = (
    "To accept code that did not run, put this into series.yaml or a --claims file, "
    "and give each entry its reason:"
)


def share(reach: Reach) -> str:
    """For example `38 of 41 changed lines ran, 93%`."""
    if reach.unknown:
        return "reach is unknown"
    if reach.lines:
        text = f"{reach.ran} of {count(reach.lines, 'changed line')} ran, {_percent(reach)}"
    else:
        text = "no changed line has code"
    left_out = sum(line.state == "not compiled" for hunk in reach.diff for line in hunk.lines)
    return f"{text}; {count(left_out, 'line')} not compiled" if left_out else text


def _percent(reach: Reach) -> str:
    """100% and 0% are never the work of rounding."""
    percent = round(100 * reach.ran / reach.lines)
    if reach.ran < reach.lines:
        percent = min(percent, 99)
    return "<1%" if reach.ran and not percent else f"{percent}%"


def details(reach: Reach | None, functions: int = MANY_FUNCTIONS) -> list[str]:
    """What did not run, in at most so many functions, and every entry that excused some."""
    if reach is None:
        return []
    if reach.unknown:
        lines = [f"Unknown, so every changed line counts as not run: {reach.unknown}"]
    else:
        lines = _not_run(reach.not_run, functions)
    for entry in reach.accepted:
        lines.append(f"Accepted as not run: {_name(entry.function, entry.file)}: {entry.reason}")
    return lines


def to_paste(entries: Sequence[Unrun]) -> str:
    """YAML in printable ASCII, so that no report has to change it."""
    plain = [{key: encodable(text) for key, text in entry if text is not None} for entry in entries]
    return "unrun:\n" + indent(yaml.safe_dump(plain, width=sys.maxsize), "  ").rstrip("\n")


def _name(function: str, file: str | None) -> str:
    return " in ".join(filter(None, (function, file)))


def _not_run(places: Iterable[Place], limit: int) -> list[str]:
    functions: dict[str, list[Place]] = defaultdict(list)
    for place in places:
        functions[_name(place.function, place.file)].append(place)
    lines = []
    for name, own in list(functions.items())[:limit]:
        sides = [
            _ranges(noun, numbers)
            for side, noun in (("patched", "line"), ("base", "removed line"))
            if (numbers := {place.line for place in own if place.side == side})
        ]
        lines.append(f"Not run: {name}, {'; '.join(sides)}")
    if rest := list(functions.values())[limit:]:
        more = f"{count(sum(map(len, rest)), 'line')} in {count(len(rest), 'more function')}"
        lines.append(f"Not run: {more}")
    return lines


def _ranges(noun: str, numbers: set[int]) -> str:
    """For example `lines 10-12, 15`."""
    runs = [
        [number for _, number in run]
        for _, run in groupby(enumerate(sorted(numbers)), key=lambda pair: pair[1] - pair[0])
    ]
    text = ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else f"{run[0]}" for run in runs[:RANGES])
    if more := sum(map(len, runs[RANGES:])):
        text += f" and {more} more"
    return f"{noun}{'s' * (len(numbers) > 1)} {text}"
