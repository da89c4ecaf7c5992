"""Where the marks of a table row's two small plots go, in percent of the plot's width.

Percentages let the browser fit a plot to any screen while its labels keep their size.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from netvet.model.result import Comparison, Interval
from netvet.report import figures

# Room at each end, so that a mark there is whole.
_MARGIN = 3
_WIDEST_RATIO = math.log(1000)


@dataclass(frozen=True)
class Bar:
    start: float
    end: float
    open_start: bool = False
    """The bar goes on beyond the plot."""
    open_end: bool = False


@dataclass(frozen=True)
class IntervalPlot:
    """No change lies in the middle."""

    estimate: float | None
    interval: Bar
    run_interval: Bar
    tolerance: Bar | None
    accepted: float | None
    labels: tuple[str, str, str]
    """For the left end, the middle and the right end."""


@dataclass(frozen=True)
class Strip:
    samples: tuple[float, ...]
    median: float | None


@dataclass(frozen=True)
class SamplePlot:
    """The axis starts at zero, so the spread is seen in proportion."""

    base: Strip
    patched: Strip
    top: str


def place(share: float) -> float:
    return round(_MARGIN + min(max(share, 0), 1) * (100 - 2 * _MARGIN), 2)


def interval_plot(row: Comparison) -> IntervalPlot | None:
    """Each row has its own axis: one scale cannot show both a 1% band and a 20-fold gain."""
    if not (row.base.samples and row.patched.samples):
        return None
    ratios = row.scale == "ratio"

    def offset(value: float) -> float:
        """From no change. Ratios go by their logarithm, so half and double mirror each other."""
        if not ratios:
            return value
        return math.log(value) if value > 0 else -math.inf

    neutral = 1 if ratios else 0
    band, caption = None, f"{row.better} is better"
    if row.tolerance is not None:
        band = Interval(low=neutral - row.tolerance, high=neutral + row.tolerance)
        caption = f"±{figures.change(row, band.high).lstrip('+')}, {caption}"
    accepted = row.accepted if ratios else None

    # The run's interval can be vast, and would squeeze the rest into a dot.
    marks = (row.estimate, row.interval.low, row.interval.high, accepted)
    sizes = [1.25 * abs(offset(mark)) for mark in marks if mark is not None]
    sizes.append(2.5 * offset(neutral + (row.tolerance or 0)))
    reach = max(size for size in sizes if math.isfinite(size)) or 1
    if ratios:
        reach = min(reach, _WIDEST_RATIO)

    def position(offset: float) -> float:
        return place(0.5 + offset / reach / 2)

    def bar(interval: Interval) -> Bar:
        low = -math.inf if interval.low is None else offset(interval.low)
        high = math.inf if interval.high is None else offset(interval.high)
        return Bar(position(low), position(high), low < -reach, high > reach)

    left, right = (math.exp(-reach), math.exp(reach)) if ratios else (-reach, reach)
    return IntervalPlot(
        estimate=None if row.estimate is None else position(offset(row.estimate)),
        interval=bar(row.interval),
        run_interval=bar(row.run_interval),
        tolerance=bar(band) if band else None,
        accepted=None if accepted is None else position(offset(accepted)),
        labels=(figures.change(row, left), caption, figures.change(row, right)),
    )


def sample_plot(row: Comparison) -> SamplePlot:
    top = max((*row.base.samples, *row.patched.samples), default=0) or 1
    base, patched = strips(row, lambda value: place(value / top))
    return SamplePlot(base, patched, figures.amount(top, row.unit))


def strips(row: Comparison, position: Callable[[float], float]) -> Iterator[Strip]:
    """The base's, and then the patched kernel's."""
    for column in (row.base, row.patched):
        median = None if column.median is None else position(column.median)
        yield Strip(tuple(map(position, column.samples)), median)
