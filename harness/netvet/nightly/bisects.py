"""The night's bisects, which share one time budget."""

import time

from netvet.bisect.command import BisectRequest, bisect
from netvet.errors import NetvetError
from netvet.model.night import Finding
from netvet.nightly.comparisons import Comparisons
from netvet.nightly.ledger import Ledger
from netvet.nightly.wording import finding_name

ATTEMPTS = 3
"""Nights for a bisect that runs out of time. Each goes on where the last stopped."""


def hunt(tonight: Comparisons, ledger: Ledger, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    wanted = [
        finding
        for finding in ledger.findings
        if finding.before and finding.status != "recovered" and finding.bisects < ATTEMPTS
    ]
    wanted.sort(key=lambda finding: finding.status != "new")
    for number, finding in enumerate(wanted, 1):
        left = deadline - time.monotonic()
        if left <= 0:
            ledger.amend(finding, bisect_summary="No time was left for a bisect.")
            continue
        try:
            answer = _bisect(tonight, finding, f"bisect/{number}", left)
        except NetvetError as error:
            # The failure itself must still be reported.
            answer = {"bisect_summary": f"The bisect failed: {error}"}
        ledger.amend(finding, **{"bisects": finding.bisects + 1, **answer})


def _bisect(
    tonight: Comparisons, finding: Finding, folder: str, seconds: float
) -> dict[str, object]:
    assert finding.before
    span = tonight.tree.span(finding.before, finding.bad)
    if span is None or not span.commits:
        why = "No commit was added" if span else "The two share no history that can be fetched"
        return {"bisects": ATTEMPTS, "bisect_summary": f"{why}, so there is nothing to bisect."}
    title = f"Bisect of the {finding_name(finding)}"
    tonight.progress.say(title)
    request = BisectRequest(
        tonight.request,
        tree=tonight.tree.tip.git_dir,
        good=span.fork,
        bad=finding.bad,
        metric=finding.metric,
        cases=finding.cases[:1] or [tonight.planned.plan.cases[0].case],
        budget_seconds=seconds,
        failures_only=finding.metric is None,
    )
    out = tonight.out / folder
    out.mkdir(parents=True)
    result = bisect(request, tonight.runner, out, tonight.progress)
    tonight.reports[title] = f"{folder}/bisect.html"
    answer: dict[str, object] = {"bisect_summary": result.summary}
    if result.outcome != "unfinished":
        answer["bisects"] = ATTEMPTS
    # After a forced push the fork may be worse still, and then the bisect has found a fix.
    if not result.fix:
        answer |= {"commit": result.first_bad, "candidates": result.candidates}
        answer["subject"] = result.subjects.get(result.first_bad or "", "")
    return answer
