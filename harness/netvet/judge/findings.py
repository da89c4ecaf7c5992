"""What the trials so far show. The schedule and the verdict read the same findings."""

from collections.abc import Sequence
from dataclasses import dataclass

from netvet.judge import budget
from netvet.judge.blame import Problem, find_problems
from netvet.judge.claims import Check
from netvet.judge.evidence import CaseTrials, histories
from netvet.judge.rows import Row, accepted_ratio
from netvet.model.plan import Plan
from netvet.model.trial import Trial


@dataclass(frozen=True)
class CaseFindings:
    history: CaseTrials
    rows: list[Row]
    checks: list[Check]


@dataclass(frozen=True)
class Findings:
    plan: Plan
    cases: list[CaseFindings]
    problems: list[Problem]

    @property
    def comparing(self) -> bool:
        return "patched" in self.plan.sides

    @property
    def rows(self) -> list[Row]:
        return [row for case in self.cases for row in case.rows]

    @property
    def checks(self) -> list[Check]:
        return [check for case in self.cases for check in case.checks]

    @property
    def series_fails(self) -> bool:
        return (
            any(problem.blame == "series" for problem in self.problems)
            or any(check.status == "false" for check in self.checks)
            or any(row.regressed for row in self.rows)
        )


def examine(plan: Plan, trials: Sequence[Trial]) -> Findings:
    found = histories(plan, trials)
    claims = [[claim for claim in plan.claims if claim.covers(each.case)] for each in found]
    named = [{claim.metric for claim in covering} for covering in claims]
    judged = [
        name in names
        for history, names in zip(found, named, strict=True)
        for name, readings in history.readings.items()
        if readings.metric.tolerance is not None
    ]
    claimed_part, other_part = budget.split_alarms(
        claimed=sum(map(len, claims)) + judged.count(True), others=judged.count(False)
    )
    fixed = plan.rounds is not None
    cases = []
    for history, covering, names in zip(found, claims, named, strict=True):
        claimed = budget.risk(history.rounds, fixed, claimed_part)
        other = budget.risk(history.rounds, fixed, other_part)
        rows = [
            Row(
                case=history.case,
                readings=readings,
                risk=claimed if name in names else other,
                accepted=accepted_ratio(plan.accepts, history.case, readings.metric),
                claimed=name in names,
            )
            for name, readings in history.readings.items()
        ]
        checks = [Check(claim, history, claimed) for claim in covering]
        cases.append(CaseFindings(history, rows, checks))
    return Findings(plan, cases, find_problems(found))
