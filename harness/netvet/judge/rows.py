"""One metric of one case, compared between the kernels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from netvet.judge import intervals
from netvet.judge.budget import MIN_ROUNDS, Risk
from netvet.judge.evidence import Boots, Readings
from netvet.judge.intervals import Bounds
from netvet.judge.wording import counted, median, number, percent, span
from netvet.model.base import Case, format_params
from netvet.model.metrics import INSTRUCTIONS_PER_PACKET, LINE_TRANSFERS_PER_PACKET, Metric
from netvet.model.result import Change, Column, Comparison, Failure, Interval
from netvet.model.series import Accept

WOBBLE = 0.45
"""How far one pair of boots may stray beyond the tolerance without earning another round."""


def accepted_ratio(groups: Sequence[Sequence[Accept]], case: Case, metric: Metric) -> float | None:
    """The product of each series' most specific accept; among equals, the strictest."""
    lower = metric.better == "lower"
    ratios = []
    for group in groups:
        offers = [
            (len(accept.where), -ratio if lower else ratio)
            for accept in group
            if accept.metric == metric.name and accept.covers(case)
            if (ratio := accept.ratio_at_most if lower else accept.ratio_at_least) is not None
        ]
        if offers:
            ratios.append(abs(max(offers)[1]))
    return math.prod(ratios) if ratios else None


@dataclass(frozen=True)
class Row:
    case: Case
    readings: Readings
    risk: Risk
    accepted: float | None
    claimed: bool

    @property
    def metric(self) -> Metric:
        return self.readings.metric

    @property
    def label(self) -> str:
        return f"{self.metric.name} in {self.case.label}"

    @property
    def judged(self) -> bool:
        return self.metric.tolerance is not None

    @cached_property
    def estimate(self) -> float | None:
        if self.metric.scale == "ratio":
            return intervals.ratio_estimate(self.readings)
        return intervals.difference_estimate(self.readings)

    @cached_property
    def interval(self) -> Bounds:
        return self._bounds(self.risk.row)

    @cached_property
    def run_interval(self) -> Bounds:
        return self._bounds(self.risk.run)

    @cached_property
    def always_zero(self) -> bool:
        """Nothing on either side, boot after boot: the same, although 0 / 0 has no interval."""
        values = [*self.readings.base.values(), *self.readings.patched.values()]
        return self.readings.boots > MIN_ROUNDS and not any(values)

    @cached_property
    def change(self) -> Change:
        tolerance = self.metric.tolerance
        if tolerance is None:
            return "inconclusive"
        least, most = self.loss(self.run_interval)
        if least > tolerance:
            return "worse"
        if most < -tolerance:
            return "better"
        if self.always_zero or (-tolerance <= least and most <= tolerance):
            return "same"
        return "inconclusive"

    @property
    def regressed(self) -> bool:
        worse = self.change == "worse" and not self.metric.advisory
        return worse and self._beyond_accepted().low > 0

    @property
    def cleared(self) -> bool:
        """Shown to be within its tolerance or the accepted loss, or better."""
        if self.metric.tolerance is None or self.metric.advisory or self.change == "same":
            return True
        within = self.loss(self.run_interval).high <= self.metric.tolerance
        return within or self._beyond_accepted().high <= 0

    @property
    def suspect(self) -> bool:
        """Too much worse by its own interval, though not once the other rows are allowed for."""
        if self.metric.tolerance is None or self.metric.advisory or self.regressed:
            return False
        worse = self.loss(self.interval).low > self.metric.tolerance
        return worse and self._beyond_accepted(self.risk.row).low > 0

    @property
    def looks_worse(self) -> bool:
        """A reason for more rounds. It is no evidence."""
        if self.cleared or self.regressed:
            return False
        if self.suspect:
            return True
        ratio = intervals.ratio_estimate(self.readings)
        if self.accepted is not None and ratio is not None:
            lower = self.metric.better == "lower"
            if ratio <= self.accepted if lower else ratio >= self.accepted:
                return False
        return self._strays(up=self.metric.better == "lower")

    @property
    def looks_better(self) -> bool:
        return self.change == "inconclusive" and self._strays(up=self.metric.better == "higher")

    @property
    def strays(self) -> bool:
        return self._strays(up=True, wobble=0) or self._strays(up=False, wobble=0)

    def loss(self, bounds: Bounds) -> Bounds:
        """An interval of the estimate as the least and most lost, in the tolerance's terms."""
        unchanged = 1 if self.metric.scale == "ratio" else 0
        if self.metric.better == "lower":
            return Bounds(bounds.low - unchanged, bounds.high - unchanged)
        return Bounds(unchanged - bounds.high, unchanged - bounds.low)

    def evidence(self) -> str:
        """The figures, and the limit that they are held against."""
        metric, readings = self.metric, self.readings
        rounds = counted(readings.boots, "round")
        spread = f"{metric.scale} {span(self.run_interval)} in {rounds}"
        if self.run_interval == Bounds():
            spread = f"no interval in {rounds}"
        return (
            f"{metric.name} went from {number(median(readings.base))} to "
            f"{number(median(readings.patched))} {metric.unit} ({spread}; {self.limit()})"
        )

    def limit(self) -> str:
        if self.accepted is not None:
            loss = self.accepted - 1 if self.metric.better == "lower" else 1 - self.accepted
            if loss < 0:
                return f"the series accepts a ratio of {number(self.accepted)}"
            return f"the series accepts {percent(loss, 3)}"
        tolerance = self.metric.tolerance or 0
        ratio = self.metric.scale == "ratio"
        return f"the tolerance is {percent(tolerance, 3) if ratio else self._amount(tolerance)}"

    def in_words(self) -> str:
        """For example `veth costs 6.5% more a packet`."""
        estimate = self.estimate or 0
        if self.metric.scale == "difference":
            if self.metric.name == LINE_TRANSFERS_PER_PACKET.name:
                lines = f"{abs(estimate):.1f} {'more' if estimate > 0 else 'fewer'} cache lines"
                return f"{_path(self.case)} moves {lines} a packet"
            direction = "higher" if estimate > 0 else "lower"
            return f"{self.label} is {self._amount(abs(estimate))} {direction}"
        if math.isinf(estimate):
            return f"{self.label} rises from 0 to {number(median(self.readings.patched))}"
        size = percent(estimate - 1)
        if self.metric.name == INSTRUCTIONS_PER_PACKET.name:
            return f"{_path(self.case)} costs {size} {'more' if estimate > 1 else 'less'} a packet"
        return f"{self.label} is {size} {'higher' if estimate > 1 else 'lower'}"

    def failure(self) -> Failure:
        return Failure(
            kind="regression",
            blame="series",
            scenario=self.case.scenario,
            params=self.case.params,
            message=self.evidence(),
        )

    def comparison(self) -> Comparison:
        return Comparison(
            scenario=self.case.scenario,
            params=self.case.params,
            metric=self.metric.name,
            unit=self.metric.unit,
            better=self.metric.better,
            scale=self.metric.scale,
            tolerance=self.metric.tolerance,
            base=_column(self.readings.base),
            patched=_column(self.readings.patched),
            estimate=_finite(self.estimate),
            interval=_interval(self.interval),
            run_interval=_interval(self.run_interval),
            change=self.change,
            accepted=_finite(self.accepted),
        )

    def _amount(self, difference: float) -> str:
        if self.metric.unit == "share":
            return f"{difference * 100:.3g}pp"
        return f"{number(difference)} {self.metric.unit}"

    def _bounds(self, tail: float) -> Bounds:
        method = intervals.ratio if self.metric.scale == "ratio" else intervals.difference
        return method(self.readings, tail, self.risk.min_boots)

    def _beyond_accepted(self, tail: float | None = None) -> Bounds:
        """By how much the ratio exceeds the accepted loss: without end if none is accepted."""
        if self.accepted is None:
            return Bounds(math.inf, math.inf)
        low, high = intervals.ratio(self.readings, tail or self.risk.run, self.risk.min_boots)
        if self.metric.better == "lower":
            return Bounds(low - self.accepted, high - self.accepted)
        return Bounds(self.accepted - high, self.accepted - low)

    def _strays(self, up: bool, wobble: float = WOBBLE) -> bool:
        """Whether the estimate is further out than identical kernels commonly put it."""
        if self.estimate is None or self.metric.tolerance is None:
            return False
        # From the third boot on, the row's own interval tells a smaller loss from noise.
        wobble /= math.sqrt(min(self.readings.boots, MIN_ROUNDS))
        if self.metric.scale == "ratio":
            if up:
                return self.estimate > (1 + self.metric.tolerance) * (1 + wobble)
            return self.estimate < (1 - self.metric.tolerance) / (1 + wobble)
        reach = self.metric.tolerance + wobble * intervals.mean(self.readings.base.values())
        return self.estimate > reach if up else self.estimate < -reach


def _path(case: Case) -> str:
    """`veth` for `packet_cost path=veth`. The case of another scenario keeps its whole name."""
    others = dict(case.params)
    path = others.pop("path", None)
    if case.scenario not in ("packet_cost", "packet_sharing") or path is None:
        return case.label
    return f"{path} {format_params(others)}".rstrip()


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _interval(bounds: Bounds) -> Interval:
    return Interval(low=_finite(bounds.low), high=_finite(bounds.high))


def _column(boots: Boots) -> Column:
    if not boots:
        return Column()
    return Column(median=median(boots), samples=tuple(boots[key] for key in sorted(boots)))
