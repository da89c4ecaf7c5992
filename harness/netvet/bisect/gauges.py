"""Is one kernel good or bad? A gauge answers, or says which end to boot it against once more.

`risk` is the chance of a wrong answer that the caller allows.
"""

import math
from collections.abc import Iterable, Mapping, Sequence

from netvet.bisect.journal import Against, Build, KernelRecord, Reading
from netvet.judge import intervals
from netvet.judge.blame import Tally
from netvet.judge.budget import MIN_ROUNDS
from netvet.judge.evidence import Readings, histories
from netvet.judge.wording import counted, first_line, number
from netvet.model.bisect import Mark, Symptom
from netvet.model.plan import Plan
from netvet.model.trial import Side, Trial
from netvet.vm.old_signatures import same_failure

Trials = Mapping[Against, Sequence[Trial]]

MAX_LOST = 3
"""Boots that go wrong in another way before a commit is skipped, if they outnumber the rest."""
MAX_BOOTS = 200
FIRM_FAILURES = 3
"""Fewer may be a rare failure of every kernel, which the good ones have not shown yet."""
MAX_TIMED_ROUNDS = 32
"""Against each end."""

_ENDS: tuple[Against, ...] = ("good", "bad")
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
    what: str = last.outcome if last.booted else "it does not boot"
    cause = first_line(last.message) or last.signature
    if last.outcome == "passed":
        what, cause = "it passes", "the metric was not recorded"
    return Reading(mark="skip", reason=f"{what}{' at the end' * (last.side == 'base')}: {cause}")


class FailureGauge:
    """A sequential test, between the rates seen on the good kernels and on the bad ones."""

    def __init__(self, symptom: Symptom, others: Iterable[KernelRecord]) -> None:
        self._symptom = symptom
        self._known: dict[Mark, list[Trial]] = {"good": [], "bad": [], "skip": []}
        for other in others:
            self._known["good"] += _of(other.trials, "base")
            if other.reading:
                self._known[other.reading.mark] += _of(other.trials, "patched")

    def _shows(self, trial: Trial) -> bool | None:
        symptom = self._symptom
        same = trial.outcome == symptom.kind and same_failure(symptom, trial)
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
        boots = _of(trials, "patched")
        own, bad = self.tally(boots), self.tally(self._known["bad"])
        good = self.tally([*self._known["good"], *_of(trials, "base")])
        if own.failed:
            # Until a good kernel has failed in this way, it is as likely as not that none does.
            if_good = _chance(own, good) / (1 if good.failed else good.boots + 2)
            if_bad = _chance(own, bad)
        else:
            if_good = _chance(own, good) if good.failed else 1.0
            # A rate measured until it showed tends to be too high, and asks for too few boots.
            if_bad = (1 - _rate_at_least(bad, doubt=0.02 if firm else 0.25)) ** own.boots
        if own.failed >= (FIRM_FAILURES if firm else 1) and if_good <= risk * if_bad:
            return self.reading("bad", own)
        if if_bad <= risk * if_good and (good.failed or not own.failed):
            return self.reading("good", own)
        if len(boots) >= MAX_BOOTS:
            return self.reading("skip", own)
        lost = [trial for trial in boots if self._shows(trial) is None]
        # Is it this kernel that fails now and then, or do good ones too? The good end can tell.
        doubtful = 0 < own.failed < own.boots and good.boots < 2 * own.boots
        return _given_up(lost, own.boots) or ("good" if doubtful else "nothing")


def _of(trials: Trials, side: Side) -> list[Trial]:
    return [trial for each in trials.values() for trial in each if trial.side == side]


def _chance(own: Tally, seen: Tally) -> float:
    """Of this very sequence of boots, at the rate that `seen` and a uniform prior leave."""

    def log_beta(failed: int, boots: int) -> float:
        return math.lgamma(failed + 1) + math.lgamma(boots - failed + 1) - math.lgamma(boots + 2)

    return math.exp(log_beta(own.failed + seen.failed, own.boots + seen.boots) - log_beta(*seen))


def _rate_at_least(seen: Tally, doubt: float) -> float:
    from scipy.special import betaincinv

    return float(betaincinv(seen.failed + 1, seen.boots - seen.failed + 1, doubt))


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
        if not self._metric.exact:
            return self._read_timed(trials, risk, firm)
        boots = trials.get("nothing", ())
        if own := self._readings(boots).patched:
            level = intervals.typical(own)
            return self.reading(self._mark(level), level)
        return _given_up(boots, 0) or "nothing"

    def _read_timed(self, trials: Trials, risk: float, firm: bool) -> Reading | Against:
        readings = {end: self._readings(trials.get(end, ())) for end in _ENDS}
        levels = []
        for end, found in readings.items():
            if found.boots < MIN_ROUNDS or (level := self._level(end, found)) is None:
                continue
            levels.append(level)
            least, most = self._way_bounds(end, found, risk)
            # To steer by, it is enough that a kernel falls short of the other end's level.
            if least > 0 if self._mark(level) != end else most < 1 and not firm:
                how = f" in {counted(found.boots, 'round')} against the {end} end"
                return self.reading(self._mark(level), level, how)

        looks_good = levels and self._mark(intervals.mean(levels)) == "good"
        against: Against = "bad" if firm and looks_good else "good"
        done, found = trials.get(against, ()), readings[against]
        if len({trial.round for trial in done}) >= MAX_TIMED_ROUNDS:
            return Reading(mark="skip", reason="too noisy, or midway between the ends")
        sides = {"base": found.base, "patched": found.patched}
        lost = {trial.round: trial for trial in done if trial.round not in sides[trial.side]}
        return _given_up(list(lost.values()), found.boots) or against

    def _mark(self, level: float) -> Mark:
        return "bad" if self._way("good", level) > 0.5 else "good"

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
