"""Plots of a metric against a numeric parameter, in percent of the plot's size."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from netvet.model.base import format_params, format_value
from netvet.model.result import Comparison, Result
from netvet.report import figures
from netvet.report.plots import Strip, place, strips
from netvet.report.rows import metric_name

# Values spread wider than this would lie flat on a linear axis.
_LOGARITHMIC_SPREAD = 50
_MAX_LABELS = 7


@dataclass(frozen=True)
class Step:
    """One value of the parameter. Steps are evenly spaced: sweeps go 0, 100, 1000, 10000."""

    x: float
    label: str
    base: Strip
    patched: Strip


@dataclass(frozen=True)
class Sweep:
    metric: str
    parameter: str
    case: str
    """The scenario, and the parameters that are held still."""
    logarithmic: bool
    ticks: tuple[tuple[float, str], ...]
    steps: tuple[Step, ...]


def sweeps(result: Result) -> list[Sweep]:
    """One for each judged or claimed metric and each parameter that took several numbers."""
    claimed = {(claim.scenario, claim.claim.metric) for claim in result.claims}
    lines: dict[tuple[str, str, str], list[Comparison]] = defaultdict(list)
    for row in result.comparisons:
        if row.tolerance is None and (row.scenario, row.metric) not in claimed:
            continue
        for name, value in row.params.items():
            if not isinstance(value, bool | str) and (row.base.samples or row.patched.samples):
                held = {key: other for key, other in row.params.items() if key != name}
                case = f"{row.scenario} {format_params(held)}".rstrip()
                lines[case, name, row.metric].append(row)
    # Beside a real sweep, two-point lines would be many and show the same samples again.
    swept = {rows[0].scenario for rows in lines.values() if len(rows) > 2}
    return [
        _sweep(case, name, rows)
        for (case, name, _), rows in lines.items()
        if len(rows) > (2 if rows[0].scenario in swept else 1)
    ]


def _sweep(case: str, parameter: str, rows: list[Comparison]) -> Sweep:
    rows = sorted(rows, key=lambda row: float(row.params[parameter]))
    values = [value for row in rows for value in (*row.base.samples, *row.patched.samples)]
    low, high = min(values), max(values)
    logarithmic = low > 0 and high / low > _LOGARITHMIC_SPREAD
    ticks, share = _decades(low, high) if logarithmic else _from_zero(high)

    def height(value: float) -> float:
        return place(1 - share(value))

    every = math.ceil(len(rows) / _MAX_LABELS)
    steps = tuple(
        Step(
            place((index + 0.5) / len(rows)),
            "" if index % every else format_value(row.params[parameter]),
            *strips(row, height),
        )
        for index, row in enumerate(rows)
    )
    labelled = tuple((height(tick), figures.amount(tick, rows[0].unit)) for tick in ticks)
    return Sweep(metric_name(rows[0]), parameter, case, logarithmic, labelled, steps)


def _from_zero(high: float) -> tuple[list[float], Callable[[float], float]]:
    """Round ticks that reach `high`, and how far up the axis a value lies."""
    high = high if high > 0 else 1
    decade = 10.0 ** math.floor(math.log10(high / 4))
    step = next(decade * size for size in (1, 2, 5, 10, 20) if decade * size * 4 >= high)
    ticks = [step * index for index in range(math.ceil(high / step) + 1)]
    return ticks, lambda value: value / ticks[-1]


def _decades(low: float, high: float) -> tuple[list[float], Callable[[float], float]]:
    first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
    powers = range(first, last + 1, math.ceil((last - first) / _MAX_LABELS))
    ticks = [10.0**power for power in powers]
    return ticks, lambda value: (math.log10(value) - first) / (last - first)
