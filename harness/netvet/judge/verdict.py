"""Trials in, a judgement out."""

from collections.abc import Sequence

from netvet.judge import blame
from netvet.judge.findings import examine
from netvet.judge.functions import by_function
from netvet.judge.gaps import gaps
from netvet.judge.summary import caveats, method, summarise
from netvet.model.plan import Plan
from netvet.model.result import Failure, Judgement, Verdict
from netvet.model.trial import Trial


def judge(
    plan: Plan,
    trials: Sequence[Trial],
    failures: Sequence[Failure] = (),
    undecided: Sequence[str] = (),
) -> Judgement:
    """Judge a run. `failures` and `undecided` are what the steps before measuring found."""
    findings = examine(plan, trials)
    found = (
        *failures,
        *blame.failures(findings.problems),
        *(check.failure() for check in findings.checks if check.status == "false"),
        *(row.failure() for row in findings.rows if row.regressed),
    )
    reasons = tuple(dict.fromkeys([*undecided, *gaps(findings, found).all()]))
    verdict: Verdict = "undecided" if reasons else "pass"
    # With nothing to compare, the base is what is being judged.
    judged = ("series",) if findings.comparing else ("series", "base")
    if any(failure.blame in judged for failure in found):
        verdict = "fail"
    return Judgement(
        verdict=verdict,
        summary=summarise(findings, found, reasons),
        method=method(findings),
        claims=tuple(check.result() for check in findings.checks),
        comparisons=tuple(by_function(row.comparison(), row.readings) for row in findings.rows),
        failures=found,
        undecided=reasons,
        caveats=(*plan.caveats, *caveats(findings)),
    )
