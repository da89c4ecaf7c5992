"""Numbers and lists as messages spell them."""

import math
import statistics
from collections.abc import Sequence

from netvet.judge.evidence import Boots
from netvet.judge.intervals import Bounds


def number(value: float) -> str:
    if math.isinf(value):
        return "infinity" if value > 0 else "-infinity"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def percent(share: float, digits: int = 2) -> str:
    """A share's size. Rounding never makes it 100%, which would say that nothing is left."""
    size = abs(share) * 100
    rounded = float(f"{size:.{digits}g}") if size < 99 else round(size, 1 if size < 100 else 0)
    return f"{number(min(rounded, 99.9) if size < 100 else rounded)}%"


def span(bounds: Bounds) -> str:
    return f"{number(bounds.low)} to {number(bounds.high)}"


def median(boots: Boots) -> float:
    values = list(boots.values())
    return statistics.median_low(values) / 2 + statistics.median_high(values) / 2


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def some(names: Sequence[str], limit: int = 3) -> str:
    """The first few of a list that may be long."""
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def first_line(text: str) -> str:
    return text.strip().partition("\n")[0].rstrip(".")
