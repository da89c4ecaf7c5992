"""Is one kernel good or bad? A gauge answers, or says which end to boot it against once more.

`risk` is the chance of a wrong answer that the caller allows.
"""

import math
from collections.abc import Iterable, Mapping, Sequence

from netvet.bisect.journal import Against, Build, Dossier, Reading
from netvet.judge import intervals
from netvet.judge.blame import Tally
from netvet.judge.budget import MIN_ROUNDS
from netvet.judge.evidence import Readings, histories
from netvet.judge.wording import counted, first_line, number
from netvet.model.bisect import Mark, Symptom
from netvet.model.plan import Plan
from netvet.model.trial import Trial

Trials = Mapping[Against, Sequence[Trial]]

MAX_LOST = 3
"""Boots that go wrong in another way before a commit is skipped, if they outnumber the rest."""
MAX_BOOTS = 400
MAX_TIMED_ROUNDS = 32
"""Against each end."""

_LOOKS = sum(1 / rounds for rounds in range(MIN_ROUNDS, MAX_TIMED_ROUNDS + 1))


def read_build(symptom: Symptom, build: Build) -> Reading | None:
    """None if it takes a boot to tell."""
    if symptom.kind == "build" and symptom.signature in build.errors:
        return Reading(mark="bad", reason=build.obstacle)
    if build.obstacle:
        return Reading(mark="skip", reason=build.obstacle)
    return Reading(mark="good", reason="it builds") if symptom.kind == "build" else None


def _given_up(lost: Sequence[Trial], useful: int) -> Reading | None:
    if len(lost) < MAX_LOST or len(lost) <= useful:
        return None
    last = lost[-1]
    what = last.outcome if last.booted else "it does not boot"
    cause = first_line(last.message) or last.signature
    if last.outcome == "passed":
        what, cause = "it passes", "the metric was not recorded"
    return Reading(mark="skip", reason=f"{what}{' at the end' * (last.side == 'base')}: {cause}")


class FailureGauge:
    """A sequential test between the rates seen on the good kernels and on the bad ones.

    Few boots measure a rate poorly, so each is averaged over its posterior. Good kernels are
    as likely never to fail in this way as to do so at some rate, until one has been seen to.
    """

    def __init__(self, symptom: Symptom, others: Iterable[Dossier]) -> None:
        self._symptom = symptom
        known: dict[Mark, list[Trial]] = {"good": [], "bad": [], "skip": []}
        for other in others:
            if other.reading:
                known[other.reading.mark] += other.trials.get("nothing", ())
        self._good, self._bad = self.tally(known["good"]), self.tally(known["bad"])

    def _shows(self, trial: Trial) -> bool | None:
        symptom = self._symptom
        same = (trial.outcome, trial.signature) == (symptom.kind, symptom.signature)
        if same and trial.booted != symptom.at_boot:
            return True
        return False if (trial.booted if symptom.at_boot else trial.outcome == "passed") else None

    def tally(self, trials: Sequence[Trial]) -> Tally:
        shown = [self._shows(trial) for trial in trials]
        return Tally(shown.count(True), len(shown) - shown.count(None))

    def reading(self, mark: Mark, own: Tally) -> Reading:
        reason = f"failed in {own.failed} of {counted(own.boots, 'boot')}"
        return Reading(mark=mark, reason=reason, level=own.failed / max(own.boots, 1))

    def read(self, trials: Trials, risk: float, firm: bool) -> Reading | Against:
        boots = trials.get("nothing", ())
        own = self.tally(boots)
        never = 0.0 if self._good.failed else (self._good.boots + 1) / (self._good.boots + 2)
        if_good = never * (not own.failed) + (1 - never) * _chance(own, self._good)
        if_bad = _chance(own, self._bad)
        if if_good <= risk * if_bad:
            return self.reading("bad", own)
        if if_bad <= risk * if_good:
            return self.reading("good", own)
        if len(boots) >= MAX_BOOTS:
            return self.reading("skip", own)
        lost = [trial for trial in boots if self._shows(trial) is None]
        return _given_up(lost, own.boots) or "nothing"


def _chance(own: Tally, seen: Tally) -> float:
    """Of this very sequence of boots, at the rate that `seen` and a uniform prior leave."""

    def log_beta(failed: int, boots: int) -> float:
        return math.lgamma(failed + 1) + math.lgamma(boots - failed + 1) - math.lgamma(boots + 2)

    return math.exp(log_beta(own.failed + seen.failed, own.boots + seen.boots) - log_beta(*seen))


class MetricGauge:
    """A kernel is bad if it lies beyond the midpoint of the ends' levels.

    A timed level moves with the machine's load, so it counts only against an end that was booted
    in turn with it. A firm verdict shows the kernel to differ from the end that it is not like.
    """

    def __init__(self, symptom: Symptom) -> None:
        assert symptom.metric and symptom.good_level is not None and symptom.bad_level is not None
        self._metric = symptom.metric
        self._levels = {"good": symptom.good_level, "bad": symptom.bad_level}
        self._by_ratio = symptom.metric.scale == "ratio" and min(self._levels.values()) > 0

    def reading(self, mark: Mark, level: float, how: str = "") -> Reading:
        return Reading(mark=mark, reason=f"{number(level)} {self._metric.unit}{how}", level=level)

    def read(self, trials: Trials, risk: float, firm: bool) -> Reading | Against:
        if self._metric.exact:
            boots = trials.get("nothing", ())
            if own := self._readings(boots).patched:
                level = intervals.typical(own)
                return self.reading("bad" if self._way("good", level) > 0.5 else "good", level)
            return _given_up(boots, 0) or "nothing"

        readings = {end: self._readings(trials.get(end, ())) for end in ("good", "bad")}
        for end, other in (("good", "bad"), ("bad", "good")):
            if (level := self._level(end, readings[end])) is not None:
                least, most = self._way_bounds(end, readings[end], risk)
                way = self._way(end, level)
                away, near = least > 0 and way > 0.5, most < 1 and way < 0.5
                if away or (near and not firm):
                    how = f" in {counted(readings[end].boots, 'round')} against the {end} end"
                    return self.reading(
                        "bad" if (other if away else end) == "bad" else "good", level, how
                    )

        against: Against = "good"
        level = self._level("good", readings["good"])
        if firm and readings["good"].boots >= MIN_ROUNDS and level is not None:
            back = (
                self._level("bad", readings["bad"]) if readings["bad"].boots >= MIN_ROUNDS else None
            )
            ways = [self._way("good", each) for each in (level, back) if each is not None]
            against = "bad" if intervals.mean(ways) < 0.5 else "good"
        done = trials.get(against, ())
        if len({trial.round for trial in done}) >= MAX_TIMED_ROUNDS:
            return Reading(mark="skip", reason="too noisy, or midway between the ends", level=level)
        found = readings[against]
        sides = {"base": found.base, "patched": found.patched}
        lost = {trial.round: trial for trial in done if trial.round not in sides[trial.side]}
        return _given_up(list(lost.values()), found.boots) or against

    def _readings(self, trials: Sequence[Trial]) -> Readings:
        for history in histories(Plan(()), trials):
            if found := history.readings.get(self._metric.name):
                return Readings(self._metric, found.base, found.patched)
        return Readings(self._metric)

    def _level(self, end: str, readings: Readings) -> float | None:
        """What the kernel would have measured when the ends were compared."""
        estimate = intervals.ratio_estimate if self._by_ratio else intervals.difference_estimate
        change = estimate(readings)
        return None if change is None or math.isinf(change) else self._moved(end, change)

    def _moved(self, end: str, change: float) -> float:
        return self._levels[end] * change if self._by_ratio else self._levels[end] + change

    def _way(self, end: str, level: float) -> float:
        """How far a level lies from this end, 0, towards the other, 1."""
        good, bad, own = (
            (math.log(each) if each > 0 else -math.inf) if self._by_ratio else each
            for each in (*self._levels.values(), level)
        )
        way = (own - good) / (bad - good)
        return way if end == "good" else 1 - way

    def _way_bounds(self, end: str, readings: Readings, risk: float) -> list[float]:
        # As in a run, the rounds at which it might stop share the risk.
        tail = risk / (max(readings.boots, MIN_ROUNDS) * _LOOKS)
        interval = intervals.ratio if self._by_ratio else intervals.difference
        bounds = interval(readings, tail, MIN_ROUNDS)
        return sorted(self._way(end, self._moved(end, change)) for change in bounds)
