"""Rounds of alternating boots, for as long as the judge wants more."""

from netvet.judge.schedule import next_cases
from netvet.model.plan import Plan
from netvet.model.trial import Trial
from netvet.workflows.lab import Stand


def measure(plan: Plan, stand: Stand) -> list[Trial]:
    trials: list[Trial] = []
    number = 0
    while cases := next_cases(plan, trials):
        number += 1
        trials += stand.run_round(cases, number)
    return trials
