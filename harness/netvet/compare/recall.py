"""Sparing the base those cases whose result an earlier run has kept.

A kept trial is used only beside a patched one that agrees with it. Otherwise the base is measured
afresh, so nothing is ever laid on a series by what was kept.
"""

from collections.abc import Sequence
from statistics import median_low

from netvet.compare.routes import Routes
from netvet.host.memo import Memo
from netvet.judge.budget import EXACT_ROUNDS
from netvet.judge.schedule import MAX_BASE_FAILURES
from netvet.model.base import Case
from netvet.model.footprint import Watchlist
from netvet.model.plan import Plan
from netvet.model.trial import FAILED, Sample, Trial
from netvet.runner.collect import Available
from netvet.vm.guest import Accel


class Recall:
    def __init__(
        self,
        memory: Memo,
        plan: Plan,
        available: Sequence[Available],
        watchlist: Watchlist,
        seed: int,
    ) -> None:
        self._pauses = sorted(watchlist.functions), seed
        self._memory, self._watchlist, self._faults_only = memory, watchlist, plan.faults_only
        self._routes = Routes(memory, available)
        self._bundled = {one.case.label: one for one in available if one.bundled}
        targets = [*plan.claims, *(accept for group in plan.accepts for accept in group)]
        self._left = {
            one.case.label
            for one in plan.cases
            if not (one.full or one.asked or plan.strict or plan.rounds)
            if one.case.label in self._bundled
            if not any(target.covers(one.case) for target in targets)
        }
        self._offered: dict[str, Trial] = {}

    def spared(self, cases: Sequence[Case], accel: Accel) -> list[Case]:
        """Those of a round that the base need not run. A case is spared its first round only."""
        self._offered = {}
        for case in (case for case in cases if case.label in self._left):
            kept: Trial | None = self._memory.get(*self._name(case, accel))
            if kept and (footprint := self._routes.footprint(case, self._watchlist)):
                self._offered[case.label] = kept.model_copy(update={"footprint": footprint})
        return [case for case in cases if case.label in self._offered]

    def beside(self, trials: Sequence[Trial]) -> list[Trial]:
        """The kept trials that go with that round's."""
        self._left -= {trial.label for trial in trials}
        return [
            kept.model_copy(update={"round": trial.round})
            for trial in trials
            if (kept := self._offered.get(trial.label)) and _agree(kept, trial)
        ]

    def learn(self, trials: Sequence[Trial], accel: Accel) -> None:
        """From a run's trials of the base. Only what has come out alike each time is kept."""
        for label, one in self._bundled.items():
            own = [trial for trial in trials if trial.label == label and not trial.recalled]
            if own and (typical := _typical(own)):
                gone = {"recalled": True, "footprint": None, "seconds": 0, "log": ""}
                self._memory.keep(typical.model_copy(update=gone), *self._name(one.case, accel))

    def _name(self, case: Case, accel: Accel) -> tuple[object, ...]:
        pauses = self._pauses if self._bundled[case.label].racing else ()
        return "trial", case.label, accel, self._faults_only, pauses


def _typical(trials: Sequence[Trial]) -> Trial | None:
    totals = [sum(sample.value for sample in trial.samples) for trial in trials]
    middle = trials[totals.index(median_low(totals))]
    if middle.outcome in FAILED:
        enough = MAX_BASE_FAILURES
    elif middle.outcome == "passed" and all(sample.metric.exact for sample in middle.samples):
        enough = EXACT_ROUNDS if middle.samples else 1
    else:
        return None
    alike = all(trial.booted and _agree(middle, trial) for trial in trials)
    return middle if alike and len(trials) >= enough else None


def _agree(kept: Trial, new: Trial) -> bool:
    def ending(trial: Trial) -> object:
        return trial.booted, trial.outcome, trial.signature, [s.metric for s in trial.samples]

    return ending(kept) == ending(new) and all(map(_close, kept.samples, new.samples))


def _close(kept: Sample, new: Sample) -> bool:
    """Within half of the tolerance, which leaves the other half for a boot's noise."""
    metric = kept.metric
    if metric.tolerance is None:
        return True
    unit = kept.value if metric.scale == "ratio" else 1
    return abs(new.value - kept.value) <= unit * metric.tolerance / 2
