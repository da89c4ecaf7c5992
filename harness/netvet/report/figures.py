"""Numbers, short enough for a narrow table."""

import math

from netvet.model.result import Comparison, Interval

NONE = "-"

_FURTHEST_RATIO = 1000.0
_PREFIXES = (("", 1.0), ("k", 1e3), ("M", 1e6), ("G", 1e9), ("T", 1e12))


def _digits(number: float, digits: int) -> str:
    """Rounds to significant digits, but never within the whole part."""
    if 10**digits <= abs(number) + 0.5 < 1e6:
        return f"{number:.0f}"
    return f"{number + 0.0:.{digits}g}"  # adding zero takes the sign off -0.0


def _prefixed(number: float, digits: int) -> str:
    if abs(number) >= 10_000:
        for prefix, size in _PREFIXES:
            if abs(number) / size < 999.5:
                return _digits(number / size, digits) + prefix
    return _digits(number, digits)


def amount(value: float | None, unit: str) -> str:
    """A measured value. Only a share carries its unit, as a percentage."""
    if value is None:
        return NONE
    if unit == "share":
        nearly_all = 0.9995 <= value < 1
        return _digits(value * 100, 6 if nearly_all else 3) + "%"
    if unit == "instructions" and value < 1e6:
        return f"{value:.1f}"  # counted, so every digit means something
    return _prefixed(value, 4 if value >= 1 else 3)


def ratio(value: float) -> str:
    """patched / base as a change: `-3.0%`, or `x25` where a percentage is hard to read."""
    if value >= 10:
        return "x" + _prefixed(value, 3)
    percent = (value - 1) * 100
    if percent == 0:
        return "0%"
    if 0 < value < 0.01:
        # -100% would say that nothing is left.
        places = min(3, -math.floor(math.log10(value)) - 2)
        return f"{max(percent, -99.999):.{places}f}%"
    places = 0 if abs(percent) >= 9.95 else 1 if abs(percent) >= 0.095 else 2
    return f"{percent:+.{places}f}%"


def difference(value: float, unit: str) -> str:
    """patched - base. Shares differ by percentage points."""
    sign = "+" if value > 0 else ""
    if unit == "share":
        return f"{sign}{_digits(round(value * 100, 4), 2)}pp"
    return sign + _prefixed(value, 3)


def change(row: Comparison, value: float | None) -> str:
    """A value on the row's scale: its estimate, or a bound."""
    if value is None:
        return NONE
    return ratio(value) if row.scale == "ratio" else difference(value, row.unit)


def span(row: Comparison, interval: Interval) -> str:
    if not (row.base.samples and row.patched.samples):
        return NONE
    if interval.low is None and interval.high is None:
        return "unbounded"
    low, high = _telling(row, interval)
    if low is None:
        return "very wide" if high is None else f"<= {change(row, high)}"
    if high is None:
        return f">= {change(row, low)}"
    return f"{change(row, low)}..{change(row, high)}"


def _telling(row: Comparison, interval: Interval) -> tuple[float | None, float | None]:
    """Without an end so far out that it says nothing, as those from three boots can be."""
    if row.scale == "ratio":
        least, most = 1 / _FURTHEST_RATIO, _FURTHEST_RATIO
    else:
        least, most = (-1, 1) if row.unit == "share" else (-math.inf, math.inf)
    low, high = interval.low, interval.high
    return (
        None if low is None or low < least else low,
        None if high is None or high > most else high,
    )


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s"
