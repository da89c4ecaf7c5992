"""Runs the real schedule and verdict against made-up kernels."""

from collections import Counter
from dataclasses import dataclass

from netvet.judge.schedule import next_cases
from netvet.judge.verdict import judge
from netvet.model.base import Case
from netvet.model.plan import Plan, PlannedCase
from netvet.model.result import Judgement
from netvet.model.trial import Sample, Trial


@dataclass
class Run:
    judgement: Judgement
    trials: list[Trial]

    @property
    def rounds(self):
        return max(trial.round for trial in self.trials)

    @property
    def rounds_by_case(self):
        return Counter(trial.label for trial in self.trials if trial.side == "base")


def plan_of(*names, full=False, **options):
    return Plan(tuple(PlannedCase(Case(scenario=name), full) for name in names), **options)


def passed(*readings):
    """A trial's fields, from (metric, value) pairs."""
    samples = tuple(Sample(metric=metric, value=value) for metric, value in readings)
    return {"outcome": "passed", "samples": samples}


def ended(outcome, signature="", **fields):
    return {"outcome": outcome, "signature": signature, "message": signature, **fields}


def measuring(metric, base, patched):
    """Kernels that give these values in turn, over and over."""

    def kernel(case, side, number):
        values = base if side == "base" else patched
        return passed((metric, values[(number - 1) % len(values)]))

    return kernel


def run(plan, kernel):
    """`kernel(case, side, round)` gives the fields of each trial."""
    trials = []
    for number in range(1, 500):
        cases = next_cases(plan, trials)
        if not cases:
            return Run(judge(plan, trials), trials)
        for side in plan.sides if number % 2 else reversed(plan.sides):
            for case in cases:
                place = {"scenario": case.scenario, "params": case.params}
                trials.append(Trial(**place, side=side, round=number, **kernel(case, side, number)))
    raise AssertionError("the schedule does not end")
