"""The comparison table's content, which each report lays out in its own way."""

from dataclasses import dataclass
from typing import Literal

from netvet.model.result import Comparison, Result
from netvet.model.trial import FAILED
from netvet.report import figures
from netvet.report.text import count, one_line

Tone = Literal["good", "bad", "warn", "plain", "quiet"]

_WORDS: dict[Tone, tuple[str, ...]] = {
    "good": ("pass", "better", "holds", "recovered"),
    "bad": ("fail", "worse", "false", "series", "new", "fails", *FAILED),
    "warn": ("undecided", "inconclusive", "unclear", "error", "missed", "known", "conflicts"),
    "plain": ("same", "base", "passed"),
    "quiet": ("skipped", "skip", "upstream"),
}
#: The tone of each word that a judgement, a trial or a night can end in.
TONES = {word: tone for tone, words in _WORDS.items() for word in words}

# A count needs no unit beside its name, and a share is printed as a percentage.
_PLAIN_UNITS = {"", "share", "packets", "segments"}


@dataclass(frozen=True)
class Row:
    comparison: Comparison
    name: str
    cells: tuple[str, ...]
    """One for each of `headings`."""
    tone: Tone
    note: str
    functions: str = ""
    """Those whose cost moved, for a report that tells them."""


@dataclass(frozen=True)
class Group:
    """The rows of one case."""

    label: str
    boots: str
    rows: tuple[Row, ...]


def is_compared(result: Result) -> bool:
    """False if there is nothing to put beside the base's numbers."""
    return bool(result.series) or any(row.patched.samples for row in result.comparisons)


def headings(result: Result) -> tuple[str, ...]:
    if is_compared(result):
        return ("base", "patched", "change", "interval", "result")
    return ("median", "lowest", "highest")


def metric_name(row: Comparison) -> str:
    obvious = row.unit in _PLAIN_UNITS or row.unit in row.metric.split("_")
    return one_line(row.metric if obvious else f"{row.metric} ({row.unit})")


def groups(result: Result) -> list[Group]:
    compared = is_compared(result)
    regressed = {(f.scenario, str(f.params)) for f in result.failures if f.kind == "regression"}
    by_case: dict[str, list[Row]] = {}
    for each in result.comparisons:
        if compared:
            row = _compared(each, regressed=(each.scenario, str(each.params)) in regressed)
        else:
            row = _alone(each)
        by_case.setdefault(each.label, []).append(row)
    return [
        Group(one_line(label), _boots(rows, compared), tuple(rows))
        for label, rows in by_case.items()
    ]


def legend(result: Result) -> str:
    if not is_compared(result):
        return "Each boot gives one sample."
    text = (
        "Values are medians; the change is estimated from all the samples. A result is better or "
        "worse if its whole interval, which allows for every row of the run, lies beyond the "
        "metric's tolerance."
    )
    if any(row.unit == "share" for row in result.comparisons):
        text += " pp: percentage points."
    return text


def _alone(row: Comparison) -> Row:
    samples = row.base.samples
    values = (row.base.median, min(samples, default=None), max(samples, default=None))
    cells = tuple(figures.amount(value, row.unit) for value in values)
    return Row(row, metric_name(row), cells, "plain", "")


def _compared(row: Comparison, regressed: bool) -> Row:
    outcome: str = row.change
    tone = TONES[row.change]
    if row.tolerance is None:
        outcome, tone = "not judged", "quiet"
    note = ""
    if row.accepted is not None:
        note = f"the series accepts up to {figures.ratio(row.accepted)}"
        if outcome == "worse" and not regressed:
            tone = "warn"
    cells = (
        figures.amount(row.base.median, row.unit),
        figures.amount(row.patched.median, row.unit),
        figures.change(row, row.estimate),
        figures.span(row, row.run_interval),
        outcome,
    )
    return Row(row, metric_name(row), cells, tone, note)


def _boots(rows: list[Row], compared: bool) -> str:
    base = max(len(row.comparison.base.samples) for row in rows)
    patched = max(len(row.comparison.patched.samples) for row in rows)
    if not compared:
        return count(base, "boot")
    if base == patched:
        return f"{count(base, 'boot')} each"
    return f"boots: {base} base, {patched} patched"
