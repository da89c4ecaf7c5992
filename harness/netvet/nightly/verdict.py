"""A night's verdict: its first comparison, read in the light of what is known. No I/O."""

from collections.abc import Iterator, Sequence

from netvet.judge.evidence import UNMEASURED
from netvet.judge.gaps import gaps
from netvet.judge.summary import limits
from netvet.judge.wording import first_line
from netvet.model.night import CELL_ORDER, Carried, Cell, CellStatus, Finding, Night, Point
from netvet.model.result import Failure, Result, Verdict
from netvet.model.trial import FAILED
from netvet.nightly import wording as phrases
from netvet.nightly.ledger import Match


def open_questions(match: Match) -> list[str]:
    """What a match failed to measure. Whose its failures are is for the findings to say."""
    found = gaps(match.findings, ())
    return found.reasons if any(t.outcome in FAILED for t in match.trials) else found.all()


def all_quiet(match: Match) -> str:
    """As for any pass, with the largest loss that it has not ruled out."""
    if not match.against:
        return "There was no earlier kernel to compare with."
    quiet = f"No new failure or regression since {match.against[:12]}."
    return " ".join([quiet, *limits(match.findings)])


def decide(
    findings: Sequence[Finding], series: Sequence[Carried], undecided: Sequence[str], quiet: str
) -> tuple[Verdict, str]:
    """The verdict and its summary. `quiet` is what to say if nothing is wrong."""
    verdict: Verdict = "pass"
    lead = [quiet]
    new = [phrases.finding_line(finding) for finding in findings if finding.status == "new"]
    if new or any(each.newly_fails for each in series):
        verdict, lead = "fail", new
    elif undecided:
        more = f"; and {len(undecided) - 1} more" * (len(undecided) > 1)
        verdict, lead = "undecided", [f"Undecided: {first_line(undecided[0])}{more}."]
    rest = [phrases.finding_line(f) for f in findings if f.status in ("recovered", "known")]
    return verdict, " ".join([*lead, *rest, *(f"{phrases.series_state(s)}." for s in series)])


def night_result(result: Result, night: Night, undecided: Sequence[str]) -> Result:
    """A known failure is the base's, since the last tested kernel has it too."""
    alerts = {"new": "series" if night.previous else "base", "unclear": "unclear", "known": "base"}
    failures = [
        Failure.model_validate(
            {
                "kind": finding.kind,
                "blame": alerts[finding.status],
                "commit": finding.commit,
                **(dict(finding.cases[0]) if finding.cases else {}),
                "message": f"{phrases.standing(finding)}: {finding.message}\n"
                f"{phrases.culprit(finding)}".rstrip(),
                "trace": finding.trace,
                "log": finding.log,
            }
        )
        for finding in night.findings
        if finding.status != "recovered"
    ]
    return result.model_copy(
        update={
            "verdict": night.verdict,
            "summary": night.summary,
            "failures": tuple(failures),
            "undecided": tuple(undecided),
            "notes": (*result.notes, *map(phrases.series_line, night.series)),
        }
    )


def cells(match: Match, findings: Sequence[Finding]) -> Iterator[Cell]:
    for found in match.findings.cases:
        history, side = found.history, match.findings.plan.sides[-1]
        passed, failed = history.count(side, "passed"), history.count(side, *FAILED)
        lost = history.count(side, *UNMEASURED)
        statuses: list[CellStatus] = [
            "undecided" if finding.status == "unclear" else finding.status
            for finding in findings
            if history.case in finding.cases
        ]
        if lost or not history.ran(side):
            statuses.append("undecided")
        statuses.append("known" if failed else "pass" if passed else "skip")
        status = min(statuses, key=CELL_ORDER.index)
        yield Cell(**dict(history.case), status=status, passed=passed, failed=failed, lost=lost)


def points(match: Match, result: Result) -> Iterator[Point]:
    for row in result.comparisons:
        tonight, previous = (row.patched, row.base.median) if match.against else (row.base, None)
        if tonight.median is not None:
            # It takes the case, the metric, its unit and its direction from the row.
            yield Point(**dict(row), value=tonight.median, previous=previous)
