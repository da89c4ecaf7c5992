"""Lays the comparison table out in fixed-width text. Nothing is ever cut short."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from rich.cells import cell_len

from netvet.model.result import Result
from netvet.report.rows import Group, Tone, groups, headings, is_compared
from netvet.report.text import wrap

_GAP = "  "


@dataclass(frozen=True)
class Line:
    kind: Literal["heading", "case", "row", "note"]
    text: str
    outcome: str = ""
    """Follows `text`, and is kept apart so that it can be coloured."""
    tone: Tone = "plain"


def table_lines(
    result: Result,
    width: int,
    margin: str = "",
    hard: bool = False,
    cases: Sequence[Group] | None = None,
) -> Iterator[Line]:
    """A name too long for what the numbers leave of `width` gets a line of its own.

    `margin` goes before each case, the only kind of line that is not indented anyway. `cases`
    stand in for the result's own; one without a label gets no line.
    """
    cases = groups(result) if cases is None else cases
    rows = [row for case in cases for row in case.rows]
    if not rows:
        return
    titles = headings(result)
    sizes = [max(map(len, cells)) for cells in zip(titles, *(r.cells for r in rows), strict=True)]
    room = max(0, width - sum(len(_GAP) + size for size in sizes))
    first = min(room, max(cell_len(_GAP + row.name) for row in rows))
    # Where the first number ends. A name may use the padding before it.
    edge = first + len(_GAP) + sizes[0]
    numbers = len(titles) - 1 if is_compared(result) else len(titles)

    def lay_out(name: str, cells: Sequence[str]) -> tuple[str, str]:
        padded = [cells[index].rjust(sizes[index]) for index in range(1, numbers)]
        text = _GAP.join([name + cells[0].rjust(edge - cell_len(name)), *padded])
        return text, "".join(_GAP + cell for cell in cells[numbers:])

    yield Line("heading", "".join(lay_out("", titles)))
    for case in cases:
        title = case.label and f"{case.label} ({case.boots})"
        for text in wrap(title, width, margin, _GAP * 2, hard):
            yield Line("case", text)
        for row in case.rows:
            name = _GAP + row.name
            if cell_len(f"{name} {row.cells[0]}") > edge:
                for text in wrap(row.name, width, first=_GAP, hard=hard):
                    yield Line("row", text)
                name = ""
            yield Line("row", *lay_out(name, row.cells), row.tone)
            below = f"{row.functions} ({row.note})" if row.note else row.functions
            for text in wrap(below, width, _GAP * 2, _GAP * 2):
                yield Line("row" if row.functions else "note", text)
