"""The rows that a reader should see first. Each names its own case."""

import math
from dataclasses import replace

from netvet.model.result import FunctionCost, Result
from netvet.report import functions
from netvet.report.rows import Row, groups, is_compared


def rows(result: Result, limit: int | None = None) -> list[Row]:
    """Those that are worse, those that are better, and those where only some functions moved.

    `limit` holds for each of the three, so that many losses do not hide every gain.
    """
    if not is_compared(result):
        return []
    every = [
        replace(row, name=f"{case.label}: {row.name}")
        for case in groups(result)
        for row in case.rows
    ]
    worse = sorted((row for row in every if row.comparison.change == "worse"), key=_urgency)
    better = [row for row in every if row.comparison.change == "better"]
    # Every metric that gained comes once before any comes twice.
    gains = sorted(better, key=lambda row: _earlier_of_its_metric(row, better))[:limit]
    others = [row for row in every if row.comparison.change not in ("worse", "better")]

    told: list[FunctionCost] = []

    def tell(row: Row) -> Row:
        words = functions.in_words(row.comparison, told)
        told.extend(functions.untold(row.comparison, told)[: functions.FEW])
        return replace(row, functions=words)

    clear = [tell(row) for row in (*worse[:limit], *sorted(gains, key=better.index))]
    slight: list[Row] = []
    for row in others:
        if len(slight) != limit and functions.untold(row.comparison, told):
            slight.append(tell(row))
    return clear + slight


def _urgency(row: Row) -> tuple[int, float]:
    """Regressions before accepted losses, and the larger ratio before the smaller."""
    ratio = row.comparison.estimate if row.comparison.scale == "ratio" else None
    return row.tone != "bad", -abs(math.log(ratio)) if ratio else -math.inf


def _earlier_of_its_metric(row: Row, among: list[Row]) -> int:
    return [each for each in among if each.comparison.metric == row.comparison.metric].index(row)
