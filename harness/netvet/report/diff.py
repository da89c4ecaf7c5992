"""Chooses what a page shows of the diff, which between two nights' trees can be huge."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from string import ascii_uppercase

from netvet.model.reach import DiffLine, Reach
from netvet.report.text import count

PAGE_ROWS = 4000
PIECE_LINES = 200
"""A longer hunk is cut up, so that what did not run in a big new file can still be shown."""
CASES_IN_A_ROW = 4


@dataclass(frozen=True)
class Piece:
    file: str
    lines: Sequence[DiffLine]

    @property
    def functions(self) -> list[str]:
        return list(dict.fromkeys(line.function for line in self.lines if line.function))

    @cached_property
    def letters(self) -> dict[tuple[str, ...], str]:
        """Neighbours mostly ran in the same cases, so each set of cases is listed once."""
        sets = dict.fromkeys(line.cases for line in self.lines if line.cases)
        return {
            cases: f"{ascii_uppercase[at % 26]}{at // 26 or ''}" for at, cases in enumerate(sets)
        }

    @property
    def rows(self) -> int:
        """Roughly what it adds to the page."""
        return 1 + len(self.lines) + sum(1 + len(each) // CASES_IN_A_ROW for each in self.letters)

    @property
    def rank(self) -> tuple[bool, ...]:
        """Wholly unrun code sorts first, then partly run, not compiled, run, and no code."""
        states = {line.state for line in self.lines}
        if "not run" in states:
            return False, "ran" in states
        return True, "not compiled" not in states, "ran" not in states


def shown(reach: Reach) -> tuple[list[Piece], str]:
    """The pieces, and a sentence on what is left out, if anything is."""
    pieces = [
        Piece(hunk.file, hunk.lines[at : at + PIECE_LINES])
        for hunk in reach.diff
        for at in range(0, len(hunk.lines), PIECE_LINES)
    ]
    if sum(piece.rows for piece in pieces) <= PAGE_ROWS:
        return pieces, ""
    pieces.sort(key=lambda piece: piece.rank)
    kept = rows = 0
    while (rows := rows + pieces[kept].rows) <= PAGE_ROWS:
        kept += 1
    rest = [line for piece in pieces[kept:] for line in piece.lines]
    files = {piece.file for piece in pieces[kept:]}
    return pieces[:kept], (
        "The diff is too long to show whole, so hunks that did not run come first. "
        f"Left out: {count(len(rest), 'line')} in {count(len(files), 'file')}, "
        f"{sum(line.state == 'not run' for line in rest)} of them not run."
    )
