"""The history as a command prints it."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from netvet.model.night import Night
from netvet.nightly.history.trends import Trend, Trends
from netvet.nightly.wording import finding_line, series_line

_BARS = "_.-=^"


def listing(trends: Trends, latest: Night, last: int) -> Iterator[str]:
    nights = trends.nights[-last:]
    yield f"{latest.tree}: the last {len(nights)} of {len(trends.nights)} nights"
    for night in nights:
        odd = [f"{name} {s}" for name, s in night.scenarios.items() if s not in ("pass", "skip")]
        start = f"{night.number:>6}  {night.day}  {night.commit[:12]}  {night.verdict:<9}"
        yield f"{start}  {', '.join(odd)}".rstrip()

    first = nights[0].number
    current = [trend for trend in trends.metrics if trend.readings[-1].night >= first]
    metrics = []
    for label, own in groupby(current, lambda trend: trend.label):
        metrics.append(label)
        for trend in own:
            course = _sparkline(trend, first).ljust(len(nights))
            metrics.append(f"  {trend.metric:<24} {course} {trend.latest:>9} {trend.step:>8}")
    title = "Metrics: course, latest median, and its step from the night before"
    yield from _section(title, metrics)

    flakes = [
        f"{flake.label}: flaky in {flake.rate} of {flake.nights} nights; "
        f"{flake.failed} of {flake.boots} boots failed, {flake.lost} measured nothing"
        for flake in trends.flakes
    ]
    yield from _section("Cases that did not always pass", flakes)
    yield from _section("Failures", [finding_line(finding) for finding in latest.findings])
    yield from _section("Series", [series_line(series) for series in latest.series])


def _section(title: str, lines: Sequence[str]) -> Iterator[str]:
    if lines:
        yield from ("", title, *(f"  {line}" for line in lines))


def _sparkline(trend: Trend, first: int) -> str:
    values = [reading.value for reading in trend.readings if reading.night >= first]
    low, high = value_range(values)
    return "".join(_BARS[round((v - low) / (high - low) * (len(_BARS) - 1))] for v in values)


def value_range(values: Sequence[float]) -> tuple[float, float]:
    """At least 2% wide, so that a steady metric's last digits do not look like a change."""
    low, high = min(values), max(values)
    spare = max((high * 0.02 or 1) - (high - low), 0) / 2
    return max(low - spare, 0), high + spare
