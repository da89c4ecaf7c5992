"""Trials, sorted by case and by metric."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from netvet.model.base import Case
from netvet.model.metrics import Metric
from netvet.model.plan import Plan
from netvet.model.profile import Profile
from netvet.model.trial import Outcome, Side, Trial

UNMEASURED: tuple[Outcome, ...] = ("error", "missed")

#: round -> value
Boots = dict[int, float]


@dataclass
class Readings:
    """One metric of one case on both kernels."""

    metric: Metric
    base: Boots = field(default_factory=dict)
    patched: Boots = field(default_factory=dict)
    profiles: dict[Side, list[Profile]] = field(default_factory=dict)

    @property
    def boots(self) -> int:
        """On the side that has fewer."""
        return min(len(self.base), len(self.patched))


@dataclass(eq=False)
class CaseTrials:
    """All that has happened to one case."""

    case: Case
    full: bool
    trials: list[Trial] = field(default_factory=list)
    readings: dict[str, Readings] = field(default_factory=dict)
    rounds: int = 0
    """How often it was scheduled, whatever came of that."""

    def ran(self, side: Side) -> list[Trial]:
        return [trial for trial in self.trials if trial.side == side and trial.booted]

    def count(self, side: Side, *outcomes: Outcome) -> int:
        return sum(trial.outcome in outcomes for trial in self.ran(side))

    def rounds_with(self, *outcomes: Outcome) -> int:
        """Rounds in which either side ended in one of these."""
        return len({trial.round for trial in self.trials if trial.outcome in outcomes})


def histories(plan: Plan, trials: Sequence[Trial]) -> list[CaseTrials]:
    """One for each planned case, in the plan's order."""
    found = {planned.case.label: CaseTrials(planned.case, planned.full) for planned in plan.cases}
    for trial in trials:
        label = trial.label
        if label not in found:
            # Evidence is never dropped: a fault in a case that nobody planned is still a fault.
            found[label] = CaseTrials(
                Case(scenario=trial.scenario, params=trial.params), full=False
            )
        _add(found[label], trial)
    for history in found.values():
        history.rounds = len({trial.round for trial in history.trials})
    return list(found.values())


def _add(history: CaseTrials, trial: Trial) -> None:
    history.trials.append(trial)
    if trial.outcome != "passed":
        return
    by_metric: dict[str, list[float]] = {}
    for sample in trial.samples:
        name = sample.metric.name
        if name not in history.readings:
            history.readings[name] = Readings(sample.metric)
        readings = history.readings[name]
        # What one kernel's scenario does not offer for judging is not comparable.
        if sample.metric.tolerance is None:
            readings.metric = sample.metric
        if sample.profile:
            readings.profiles.setdefault(trial.side, []).append(sample.profile)
        by_metric.setdefault(name, []).append(sample.value)
    for name, values in by_metric.items():
        readings = history.readings[name]
        boots = readings.base if trial.side == "base" else readings.patched
        # The boot is the unit of repetition, however often it recorded the metric.
        boots[trial.round] = sum(value / len(values) for value in values)
