"""Whether what a series promises is true."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from netvet.judge import intervals
from netvet.judge.budget import Risk
from netvet.judge.evidence import CaseTrials, Readings
from netvet.judge.intervals import Bounds
from netvet.judge.wording import counted, median, number, span
from netvet.model.result import ClaimResult, Failure
from netvet.model.series import Claim
from netvet.model.trial import Side

Status = Literal["holds", "false", "inconclusive"]


class Limit(NamedTuple):
    """One of a claim's bounds."""

    value: float
    upper: bool
    ratio: bool

    def __str__(self) -> str:
        words = f"at {'most' if self.upper else 'least'} {number(self.value)}"
        return f"{words} times the base's" if self.ratio else words

    def met(self, bounds: Bounds) -> bool:
        return bounds.high <= self.value if self.upper else bounds.low >= self.value

    def broken(self, bounds: Bounds) -> bool:
        return bounds.low > self.value if self.upper else bounds.high < self.value


def _limits(claim: Claim) -> Iterator[Limit]:
    for value, upper, ratio in (
        (claim.at_most, True, False),
        (claim.at_least, False, False),
        (claim.ratio_at_most, True, True),
        (claim.ratio_at_least, False, True),
    ):
        if value is not None:
            yield Limit(value, upper, ratio)


@dataclass(frozen=True)
class Check:
    """One claim in one case."""

    claim: Claim
    history: CaseTrials
    risk: Risk

    @property
    def sides(self) -> tuple[Side, ...]:
        return ("base", "patched") if self.claim.comparative else ("patched",)

    @property
    def readings(self) -> Readings | None:
        return self.history.readings.get(self.claim.metric)

    @property
    def unmeasured(self) -> list[Side]:
        """The sides that it needs and has no number from."""
        readings = self.readings
        return [side for side in self.sides if not (readings and getattr(readings, side))]

    @cached_property
    def status(self) -> Status:
        found = {self._status(limit) for limit in _limits(self.claim)}
        if "false" in found:
            return "false"
        return "holds" if found == {"holds"} else "inconclusive"

    def result(self) -> ClaimResult:
        case = self.history.case
        return ClaimResult(
            scenario=case.scenario,
            params=case.params,
            claim=self.claim,
            status=self.status,
            message=self.message(),
        )

    def failure(self) -> Failure:
        case = self.history.case
        return Failure(
            kind="claim",
            blame="series",
            scenario=case.scenario,
            params=case.params,
            message=self.message(),
        )

    def message(self) -> str:
        limits = list(_limits(self.claim))
        if not limits:
            return f"the claim on {self.claim.metric} sets no bound"
        promise = f"{self.claim.metric} {' and '.join(map(str, limits))}"
        readings = self.readings
        if readings is None or self.unmeasured:
            return f"{promise}: {self._obstacle(self.unmeasured[-1])}"
        found = f"{number(median(readings.patched))} {readings.metric.unit} patched"
        if readings.base:
            found += f", {number(median(readings.base))} on the base"
        boots = readings.boots if self.claim.comparative else len(readings.patched)
        limit = next((each for each in limits if self._status(each) == self.status), limits[0])
        tail = self.risk.run if self.status == "false" else self.risk.claim
        bounds = self._bounds(readings, limit, tail)
        reach = f"{'ratio' if limit.ratio else 'interval'} {span(bounds)}"
        if bounds == Bounds():
            reach = "too few for an interval"
        return f"{promise}: {found} ({counted(boots, 'boot')}, {reach})"

    def _status(self, limit: Limit) -> Status:
        readings = self.readings
        if readings is None or not (readings.boots if limit.ratio else readings.patched):
            return "inconclusive"
        if limit.met(self._bounds(readings, limit, self.risk.claim)):
            return "holds"
        if limit.broken(self._bounds(readings, limit, self.risk.run)):
            return "false"
        return "inconclusive"

    def _bounds(self, readings: Readings, limit: Limit, tail: float) -> Bounds:
        min_boots = self.risk.min_boots
        if len(set(readings.patched.values())) == 1:
            # Equal values hide how often a boot goes differently, so they need one more.
            min_boots += 1
        if limit.ratio:
            return intervals.ratio(readings, tail, min_boots)
        return intervals.level(readings.metric, readings.patched, limit.value, tail, min_boots)

    def _obstacle(self, side: Side) -> str:
        trials = self.history.ran(side)
        if not trials:
            return f"the case did not run on the {side} kernel"
        if self.history.count(side, "passed"):
            return f"the case did not record it on the {side} kernel"
        return f"the case never passed on the {side} kernel ({trials[-1].outcome})"
