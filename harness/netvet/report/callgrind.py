"""Cost by function in Callgrind's format, for KCachegrind and callgrind_annotate."""

import re
from dataclasses import dataclass

from netvet.host.result_names import CALLGRIND
from netvet.model.result import Comparison, Result
from netvet.model.trial import Side
from netvet.report.text import one_line

PACKETS = 1000
"""The format has only whole numbers, so a file holds the cost of this many packets."""
_LONGEST_NAME = 120


@dataclass(frozen=True)
class Profile:
    name: str
    """Of its file, relative to the result's folder."""
    row: Comparison
    side: Side


def profiles(result: Result) -> list[Profile]:
    """One for each row that has functions, on each side that was measured."""
    named: dict[str, Comparison] = {}
    for row in result.comparisons:
        if row.functions:
            case = re.sub(r"\W+", "-", row.label, flags=re.ASCII)[:_LONGEST_NAME] or "case"
            while case in named:
                case += f"-{len(named) + 1}"
            named[case] = row
    sides: tuple[Side, ...] = ("base", "patched")
    return [
        Profile(CALLGRIND.format(case=case, side=side), row, side)
        for case, row in named.items()
        for side in sides
        if getattr(row, side).samples
    ]


def render(profile: Profile) -> str:
    """Flat: a result knows neither callers nor source files. No count may be negative."""
    counts = [
        (one_line(cost.name) or "???", instructions)
        for cost in profile.row.functions
        if (instructions := round(getattr(cost, profile.side) * PACKETS)) > 0
    ]
    lines = [
        "# callgrind format",
        "version: 1",
        "creator: netvet",
        f"cmd: {one_line(profile.row.label)} ({profile.side} kernel, {PACKETS} packets)",
        "positions: line",
        f"events: {re.sub(r'[^A-Za-z]', '', profile.row.unit).capitalize()}",
        f"summary: {sum(instructions for _, instructions in counts)}",
        "",
        "fl=???",
    ]
    for number, (name, instructions) in enumerate(counts, start=1):
        # With a number of its own, a name that starts with a bracket is not taken for one.
        lines += [f"fn=({number}) {name}", f"0 {instructions}"]
    return "".join(f"{line}\n" for line in lines)
