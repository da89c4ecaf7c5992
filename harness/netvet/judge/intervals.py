"""Estimates and intervals from a few boots. `tail` is the chance that one end is wrong."""

import math
from collections.abc import Collection
from typing import NamedTuple

from netvet.judge.evidence import Boots, Readings
from netvet.model.metrics import Metric

NOISE_FLOOR = 0.02
"""A timed value is taken to vary by this share at least, however alike a few boots were."""
EXACT_SPREAD = 0.001
"""Boots of an exact metric that differ by more than this share, and by more than a tenth of its
tolerance, are treated as noisy."""
EXACT_MARGIN = 0.00025
"""Added around the boots of an exact metric, which repeats to about 0.0001."""


class Bounds(NamedTuple):
    low: float = -math.inf
    high: float = math.inf


def mean(values: Collection[float]) -> float:
    return sum(value / len(values) for value in values)


def repeats(metric: Metric, *sides: Boots) -> bool:
    """Whether the metric is exact, and has behaved so."""
    slack = (metric.tolerance or 0) / 10

    def close(low: float, high: float) -> bool:
        return high - low <= max(
            low * EXACT_SPREAD, slack * (low if metric.scale == "ratio" else 1)
        )

    return metric.exact and all(b and close(min(b.values()), max(b.values())) for b in sides)


def typical(boots: Boots) -> float:
    """The geometric mean, or the arithmetic one where a zero rules that out."""
    return _exp(mean(_logs(boots).values())) if _positive(boots) else mean(boots.values())


def ratio_estimate(readings: Readings) -> float | None:
    """patched / base: infinite from a base of zero, None if both are zero or one is missing."""
    if not readings.boots:
        return None
    base, patched = typical(readings.base), typical(readings.patched)
    if base <= 0:
        return math.inf if patched > 0 else None
    return patched / base


def difference_estimate(readings: Readings) -> float | None:
    if not readings.boots:
        return None
    return mean(readings.patched.values()) - mean(readings.base.values())


def ratio(readings: Readings, tail: float, min_boots: int) -> Bounds:
    """Bounds on patched / base."""
    metric, base, patched = readings.metric, readings.base, readings.patched
    if repeats(metric, base, patched):
        return _divide(_span(patched), _span(base))
    if readings.boots < min_boots:
        return Bounds()
    if _positive(base) and _positive(patched):
        low, high = _shift(_logs(base), _logs(patched), _floor(metric), tail)
        return Bounds(_exp(low), _exp(high))
    # Zero has no logarithm, so each side is bounded alone.
    floor = _floor(metric) * max(typical(base), typical(patched))
    over, under = (
        _geometric(metric, boots, tail / 2)
        if _positive(boots)
        else _student(boots.values(), floor, tail / 2)
        for boots in (patched, base)
    )
    return _divide(over, under)


def difference(readings: Readings, tail: float, min_boots: int) -> Bounds:
    """Bounds on patched - base."""
    metric, base, patched = readings.metric, readings.base, readings.patched
    if repeats(metric, base, patched):
        new, old = _span(patched), _span(base)
        return Bounds(new.low - old.high, new.high - old.low)
    if readings.boots < min_boots:
        return Bounds()
    smaller = min(mean(base.values()), mean(patched.values()))
    floor = max(_floor(metric) * smaller, _grain(metric))
    return _shift(base, patched, floor, tail)


def level(metric: Metric, boots: Boots, bound: float, tail: float, min_boots: int) -> Bounds:
    """Bounds on one kernel's own value, to be held against `bound`."""
    if repeats(metric, boots):
        return _span(boots)
    if len(boots) < min_boots:
        return Bounds()
    if metric.scale == "ratio" and _positive(boots):
        return _geometric(metric, boots, tail)
    values = boots.values()
    floor = max(_floor(metric) * max(mean(values), bound), min(_grain(metric), bound / 5))
    low, high = _student(values, floor, tail)
    if _positive(boots):
        # Never above the arithmetic mean, and much sooner clear of a bound near zero.
        low = _geometric(metric, boots, tail).low
    return Bounds(max(low, 0.0), high)


def _floor(metric: Metric) -> float:
    return EXACT_MARGIN if metric.exact else NOISE_FLOOR


def _grain(metric: Metric) -> float:
    """The least noise of a count near zero, where a share of the value would be none."""
    if metric.exact or metric.scale == "ratio":
        return 0.0
    return (metric.tolerance or 0.0) / 5


def _span(boots: Boots) -> Bounds:
    # A single boot has not shown that it repeats.
    margin = EXACT_MARGIN * (1 if len(boots) > 1 else 5)
    return Bounds(min(boots.values()) * (1 - margin), max(boots.values()) * (1 + margin))


def _shift(base: Boots, patched: Boots, floor: float, tail: float) -> Bounds:
    """The narrower of Welch's and the paired t interval, each given half of the risk.

    Pairing cancels the machine's drift; Welch's has up to twice the degrees of freedom.
    """
    old, new = (_variance(side.values(), floor) / len(side) for side in (base, patched))
    if not 0 < old + new < math.inf:
        return Bounds()
    weight = old / (old + new)
    freedom = 1 / (weight**2 / (len(base) - 1) + (1 - weight) ** 2 / (len(patched) - 1))
    centre = mean(patched.values()) - mean(base.values())
    reach = _quantile(freedom, tail / 2) * math.sqrt(old + new)
    welch = Bounds(centre - reach, centre + reach)
    if base.keys() != patched.keys():
        return welch
    pairs = [patched[number] - base[number] for number in base]
    paired = _student(pairs, floor * math.sqrt(2), tail / 2)
    return paired if paired.high < welch.high else welch


def _geometric(metric: Metric, boots: Boots, tail: float) -> Bounds:
    low, high = _student(_logs(boots).values(), _floor(metric), tail)
    return Bounds(_exp(low), _exp(high))


def _student(values: Collection[float], floor: float, tail: float) -> Bounds:
    centre = mean(values)
    reach = _quantile(len(values) - 1, tail) * math.sqrt(_variance(values, floor) / len(values))
    return Bounds(centre - reach, centre + reach)


def _variance(values: Collection[float], floor: float) -> float:
    centre = mean(values)
    squares = sum((value - centre) * (value - centre) for value in values)
    return max(squares / (len(values) - 1), floor * floor)


def _quantile(freedom: float, tail: float) -> float:
    from scipy.special import stdtrit

    return -float(stdtrit(freedom, tail))


def _divide(over: Bounds, under: Bounds) -> Bounds:
    if under.high <= 0:
        return Bounds(math.inf if over.low > 0 else 0.0, math.inf)
    high = over.high / under.low if under.low > 0 else math.inf
    return Bounds(max(over.low, 0.0) / under.high, high)


def _positive(boots: Boots) -> bool:
    return min(boots.values()) > 0


def _logs(boots: Boots) -> Boots:
    return {number: math.log(value) for number, value in boots.items()}


def _exp(power: float) -> float:
    return math.exp(power) if power < 709 else math.inf
