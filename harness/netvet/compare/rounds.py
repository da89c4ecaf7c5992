"""Rounds of alternating boots, for as long as the judge wants more."""

from collections.abc import Sequence

from netvet.judge.schedule import next_cases
from netvet.model.plan import Plan
from netvet.model.trial import Trial
from netvet.runner.protocol import Rounds, StartOver


def measure(plan: Plan, rounds: Rounds, seen: Sequence[Trial] = ()) -> list[Trial]:
    """`seen` are trials of earlier rounds, which count too."""
    trials = list(seen)
    number = first = max((trial.round for trial in seen), default=0)
    while cases := next_cases(plan, trials):
        number += 1
        try:
            latest = rounds.run_round(cases, number)
        except StartOver:
            trials, number = list(seen), first
            continue
        for trial in _new_skips_fail(latest):
            trials.append(trial.model_copy(update={"samples": ()}) if plan.faults_only else trial)
    return trials


def _new_skips_fail(trials: Sequence[Trial]) -> list[Trial]:
    """A selftest skips when a feature is missing, so a new skip means that one has gone."""
    worked = {t.label for t in trials if (t.side, t.outcome) == ("base", "passed")}
    failure = {"outcome": "assertion", "message": "newly skipped", "signature": "newly skipped"}
    return [
        trial.model_copy(update=failure)
        if (trial.scenario, trial.outcome) == ("selftest", "skipped") and trial.label in worked
        else trial
        for trial in trials
    ]
