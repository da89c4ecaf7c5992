"""Which cases are worth another round."""

from collections.abc import Iterator, Sequence

from netvet.judge import budget
from netvet.judge.blame import Problem, families
from netvet.judge.claims import Check
from netvet.judge.evidence import UNMEASURED, CaseTrials
from netvet.judge.findings import CaseFindings, Findings, examine
from netvet.judge.intervals import repeats
from netvet.judge.rows import Row
from netvet.model.base import Case
from netvet.model.plan import Plan
from netvet.model.trial import FAILED, Trial

MAX_ERRORS = 2
"""Rounds lost to errors before a case is given up; twice as many while a failure is open."""
MAX_BASE_FAILURES = 3
"""Rounds lost to the base's failures before a case that nothing hangs on is given up."""
PATIENCE = 6
"""Rounds spent on a claim that gets no numbers, or on a failure once the series has failed."""


def next_cases(plan: Plan, trials: Sequence[Trial], *, failed: bool = False) -> list[Case]:
    """The cases to run in the next round, on every side of the plan; none when the run is over.

    `failed` says that the series fails for something that the trials do not show.
    """
    findings = examine(plan, trials)
    failed = failed or findings.series_fails
    repeated = [history.case for history in _to_repeat(findings, failed)]
    held = {history.case.label for history in _to_hold(findings)}
    if plan.fail_fast and (failed or repeated):
        planned = (one.case for one in plan.cases)
        return [case for case in planned if not failed and any(map(case.includes, repeated))]
    limit = budget.MAX_ROUNDS + (plan.rounds or 0)
    return [
        found.history.case
        # Cases that were not planned come last.
        for found in findings.cases[: len(plan.cases)]
        if found.history.rounds < limit
        if any(map(found.history.case.includes, repeated))
        or (found.history.case.label not in held and _wants_round(findings, found, failed))
    ]


def _to_repeat(findings: Findings, failed: bool) -> Iterator[CaseTrials]:
    """The cases to run for the sake of a failure."""
    for family in families(findings.problems):
        first = family[0]
        if first.blame == "base":
            # One case finds out whether the base boots after all.
            if first.at_boot and 0 < first.streak < MAX_BASE_FAILURES:
                waiting = (each for each in findings.cases if each.history in first.histories)
                wanted = [each.history for each in waiting if _wants_round(findings, each, failed)]
                yield from wanted[:1]
            if not failed:
                lopsided = [each for each in family if _is_lopsided(each)]
                yield from (problem.histories[0] for problem in lopsided[:1])
        elif first.blame == "unclear":
            # A failure that has come every time needs no second case to show it.
            count = 1 if first.patched.failed == first.patched.boots > 1 else 2
            chosen = [each for each in family[:count] if _worth_repeating(each, failed)]
            yield from (problem.histories[0] for problem in chosen)


def _is_lopsided(problem: Problem) -> bool:
    """Whether the series may have turned a rare failure of the base into a certain one."""
    patched, base = problem.patched, problem.base
    always = 0 < patched.failed == patched.boots
    rare = 3 * base.failed <= base.boots
    return always and rare and problem.histories[0].rounds < budget.LOSS_ROUNDS


def _worth_repeating(problem: Problem, failed: bool) -> bool:
    history = problem.histories[0]
    if history.rounds_with(*UNMEASURED) >= 2 * MAX_ERRORS:
        return False
    if failed:
        return problem.streak > 0 and problem.patched.boots < PATIENCE
    return history.rounds < budget.MAX_ROUNDS


def _to_hold(findings: Findings) -> Iterator[CaseTrials]:
    """The cases that wait while another is repeated: each might cost a hang or a boot."""
    for problem in findings.problems:
        if problem.at_boot:
            if problem.streak:
                yield from problem.histories
        elif problem.blame != "base" and findings.plan.rounds is None:
            yield from problem.histories


def _wants_round(findings: Findings, found: CaseFindings, failed: bool) -> bool:
    plan, history = findings.plan, found.history
    if history.rounds_with(*UNMEASURED) >= MAX_ERRORS:
        return False
    tried = min(len(history.ran(side)) for side in plan.sides)
    if not tried:
        return True
    if history.count("patched" if findings.comparing else "base", "skipped"):
        return False
    if plan.rounds is not None:
        return tried < plan.rounds
    full = history.full or (plan.strict and findings.comparing)
    least = budget.MIN_ROUNDS if full else 1
    if not findings.comparing:
        return tried < least
    if history.rounds >= budget.MAX_ROUNDS:
        return False
    if not failed and any(_claim_wants_round(check) for check in found.checks):
        return True
    # Without numbers from the base, no further round can compare anything.
    rows = [] if history.count("base", "skipped") else found.rows
    if not failed and any(_loss_wants_round(row) for row in rows):
        return True
    # What is recalled has come out alike in several boots, and now once more.
    recalled = history.rounds == 1 and any(trial.recalled for trial in history.trials)
    if recalled or history.rounds_with(*FAILED) >= MAX_BASE_FAILURES:
        return False
    if any(row.metric.exact and row.readings.boots < budget.EXACT_ROUNDS for row in rows):
        return tried < PATIENCE
    if rows and all(row.metric.exact for row in rows):
        least = 1
    if history.count("patched", "passed") < least:
        return True
    return not failed and any(_row_wants_round(row, full) for row in rows)


def _claim_wants_round(check: Check) -> bool:
    if check.status != "inconclusive":
        return False
    history, readings = check.history, check.readings
    if readings is None or check.unmeasured:
        # A side that passed without recording the metric, or skipped, will do so again.
        settled = any(history.count(side, "passed", "skipped") for side in check.unmeasured)
        return not settled and history.rounds < PATIENCE
    sides = [getattr(readings, side) for side in check.sides]
    if repeats(readings.metric, *sides):
        return min(map(len, sides)) < budget.MIN_ROUNDS
    return True


def _loss_wants_round(row: Row) -> bool:
    """Whether another round might show a regression."""
    readings = row.readings
    if not readings.boots or row.cleared or row.regressed:
        return False
    if repeats(row.metric, readings.base, readings.patched):
        return readings.boots < budget.MIN_ROUNDS
    if row.suspect:
        return True
    return readings.boots < budget.LOSS_ROUNDS and (row.metric.exact or row.looks_worse)


def _row_wants_round(row: Row, full: bool) -> bool:
    """Whether another round might make an inconclusive row clear."""
    if not row.judged or row.change != "inconclusive":
        return False
    boots = max(len(row.readings.base), len(row.readings.patched))
    if row.metric.exact:
        return row.metric.advisory and (full or row.strays) and boots < budget.GAIN_ROUNDS
    if full:
        return boots < (budget.GAIN_ROUNDS if row.looks_better else budget.FULL_ROUNDS)
    return row.claimed and row.looks_better and boots < budget.CLAIMED_GAIN_ROUNDS
