"""Whether the two ends differ, and how. The statistics are the judge's."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, cast

from netvet.errors import InputError
from netvet.judge import budget
from netvet.judge.blame import Problem
from netvet.judge.evidence import UNMEASURED, CaseTrials
from netvet.judge.findings import CaseFindings, Findings, examine
from netvet.judge.intervals import repeats, typical
from netvet.judge.rows import Row
from netvet.judge.wording import counted, first_line, number, some
from netvet.model.base import Case
from netvet.model.bisect import Symptom
from netvet.model.plan import Plan, PlannedCase, Question
from netvet.model.trial import FAILED, Trial
from netvet.vm.old_signatures import same_failure

PATIENCE = 4
"""Rounds in which an end never passes, before its case is given up."""
MAX_FAILURE_ROUNDS = 80
"""Enough to tell a failure in one boot of eight from none."""


class Difference(NamedTuple):
    symptom: Symptom
    inverted: bool = False
    """It is the end called good that has the symptom."""


class Stopped(Exception):
    """There is nothing to hunt. The message says why."""


def compare(question: Question, trials: Sequence[Trial]) -> Difference | list[Case]:
    """The difference, or the cases that need another round. The good end is the base."""
    plan = Plan(tuple(PlannedCase(case, full=True) for case in question.cases))
    trials = _signed_alike(trials)
    findings = examine(plan, trials)
    problems = [each for each in findings.problems if each.at_boot or not question.metric]
    if symptom := _failure(problems):
        return Difference(symptom)
    if cases := _to_repeat(problems, question):
        return cases

    wanting = [each for each in findings.cases if _wants_round(each, question)]
    rows = [row for each in findings.cases for row in _rows(each, question)]
    if worse := _moved_most(rows, "worse"):
        # A row that looks to have moved further gets a few rounds to show it.
        rivals = [
            each.history.case
            for each in wanting
            if each.history.rounds < budget.FULL_ROUNDS
            if any(row.looks_worse and _size(row) > _size(worse) for row in _rows(each, question))
        ]
        return rivals or Difference(_metric(worse))
    if wanting:
        return [each.history.case for each in wanting]

    if question.either_way:
        other = {"base": "patched", "patched": "base"}
        mirrored = examine(plan, [t.model_copy(update={"side": other[t.side]}) for t in trials])
        # A good end that does not boot is a poor choice of end, not a fix to look for.
        booted = [each for each in mirrored.problems if not each.at_boot and not question.metric]
        if symptom := _failure(booted):
            return Difference(symptom, inverted=True)
        if cases := _to_repeat(booted, question):
            return cases
        if better := _moved_most(rows, "better"):
            return Difference(_metric(better), inverted=True)
    raise Stopped(_why_not(findings, rows, question))


def _signed_alike(trials: Sequence[Trial]) -> list[Trial]:
    """A resumed bisect may hold one fault under an old signature and today's. The latest counts."""
    faults = [trial for trial in reversed(trials) if trial.outcome == "kernel-fault"]

    def signed(trial: Trial) -> Trial:
        latest = next(each for each in faults if same_failure(each, trial))
        if latest.signature == trial.signature:
            return trial
        return trial.model_copy(update={"signature": latest.signature, "trace": latest.trace})

    return [signed(trial) if trial.outcome == "kernel-fault" else trial for trial in trials]


def _failure(problems: Sequence[Problem]) -> Symptom | None:
    blamed = [each for each in problems if each.blame == "series"]
    if not blamed:
        return None
    problem = max(blamed, key=lambda each: each.patched.failed / each.patched.boots)
    trial = problem.example
    return Symptom(
        kind=cast(Literal["kernel-fault", "stall", "assertion"], trial.outcome),
        message=first_line(trial.message) or trial.signature or trial.outcome,
        case=problem.histories[0].case,
        signature=trial.signature,
        at_boot=problem.at_boot,
        trace=trial.trace,
        good_level=problem.base.failed / problem.base.boots,
        bad_level=problem.patched.failed / problem.patched.boots,
    )


def _to_repeat(problems: Sequence[Problem], question: Question) -> list[Case]:
    pending = [each for each in problems if _may_yet_be_blamed(each, question)]
    likeliest = sorted(pending, key=lambda each: -each.patched.failed)[:2]
    cases = [each.histories[0].case for each in likeliest]
    return [case for case in question.cases if case in cases]


def _may_yet_be_blamed(problem: Problem, question: Question) -> bool:
    bad, good = problem.patched, problem.base
    if not good.boots or bad.failed < 2 * good.failed:
        return False
    # Each failure earns more rounds, so a single mishap does not cost them all.
    earned = min(8 + 16 * (bad.failed - good.failed), MAX_FAILURE_ROUNDS)
    return problem.histories[0].rounds < max(earned, question.rounds or 0)


def _rows(found: CaseFindings, question: Question) -> list[Row]:
    """The rows that may be hunted. One that is named is judged even if it has no tolerance."""
    if question.failures_only:
        return []
    if not question.metric:
        return [row for row in found.rows if row.judged and not row.metric.advisory]
    named = [row for row in found.rows if row.metric.name == question.metric]
    return [row if row.judged else _without_leeway(row) for row in named]


def _without_leeway(row: Row) -> Row:
    metric = row.metric.model_copy(update={"tolerance": 0.0})
    return replace(row, readings=replace(row.readings, metric=metric))


def _wants_round(found: CaseFindings, question: Question) -> bool:
    history = found.history
    if history.rounds >= (question.rounds or budget.MAX_ROUNDS) or history.rounds_with("skipped"):
        return False
    if history.rounds >= PATIENCE and not _passes_on_both(history):
        return False
    if not question.metric or not _passes_on_both(history):
        return True
    return any(not _is_settled(row) for row in _rows(found, question))


def _passes_on_both(history: CaseTrials) -> bool:
    return bool(history.count("base", "passed") and history.count("patched", "passed"))


def _is_settled(row: Row) -> bool:
    # One boot does not show that an exact metric repeats.
    return row.change != "inconclusive" and row.readings.boots >= budget.EXACT_ROUNDS


def _moved_most(rows: Sequence[Row], change: str) -> Row | None:
    moved = [row for row in rows if _is_settled(row) and row.change == change]
    return max(moved, key=_size, default=None)


def _size(row: Row) -> float:
    """How far it moved, in tolerances."""
    estimate, tolerance = row.estimate or 0.0, row.metric.tolerance
    if row.metric.scale == "difference":
        return abs(estimate) / (tolerance or 1)
    return abs(math.log(estimate)) / math.log1p(tolerance or 1) if estimate else math.inf


def _metric(row: Row) -> Symptom:
    readings, metric = row.readings, row.metric
    good, bad = typical(readings.base), typical(readings.patched)
    if row.change == "better":
        good, bad = bad, good
    exact = repeats(metric, readings.base, readings.patched)
    return Symptom(
        kind="metric",
        message=f"{row.label} is {number(bad)} instead of {number(good)}",
        case=row.case,
        metric=metric.model_copy(update={"exact": exact}),
        good_level=good,
        bad_level=bad,
    )


def _why_not(findings: Findings, rows: Sequence[Row], question: Question) -> str:
    histories = [each.history for each in findings.cases]
    troubles = list(dict.fromkeys(line for each in histories for line in _troubles(each)))
    said = f" {some(troubles)}." if troubles else ""
    if question.metric and not rows and all(map(_passes_on_both, histories)):
        known = ", ".join(dict.fromkeys(row.metric.name for row in findings.rows)) or "none"
        raise InputError(f"the chosen cases do not record {question.metric}; they record: {known}")
    if not any(map(_passes_on_both, histories)):
        advice = " Leave out --metric to hunt a failure." if question.metric else ""
        return f"The ends cannot be told apart, as no case passes on both.{said}{advice}"
    measured = [row for row in rows if row.estimate is not None]
    if widest := max(measured, key=_size, default=None):
        said += f" The largest change is in {widest.case.label}: {widest.evidence()}."
    rounds = counted(max(each.rounds for each in histories), "round")
    return f"The ends do not differ, as far as {rounds} can show.{said}"


def _troubles(history: CaseTrials) -> list[str]:
    lines = []
    for side, end in (("base", "good"), ("patched", "bad")):
        own = [trial for trial in history.trials if trial.side == side]
        if lost := [trial for trial in own if trial.outcome in (*FAILED, *UNMEASURED, "skipped")]:
            what = history.case.label if lost[0].booted else "booting"
            lines.append(
                f"At the {end} end {what} went wrong in {len(lost)} of {len(own)} "
                f"({first_line(lost[0].message) or lost[0].outcome})"
            )
    return lines
