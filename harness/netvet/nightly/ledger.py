"""Which of tonight's failures are new, which are known, and which have recovered. No I/O.

Only kernels that ran side by side are ever compared, so stored numbers decide nothing.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from posixpath import join

from netvet.judge import blame
from netvet.judge.blame import Problem, Tally, fisher
from netvet.judge.budget import MIN_ROUNDS
from netvet.judge.findings import Findings
from netvet.judge.intervals import Bounds
from netvet.judge.rows import Row
from netvet.model.base import Case
from netvet.model.night import Finding, FindingStatus
from netvet.model.plan import PlannedCase
from netvet.model.result import Failure
from netvet.model.trial import FAILED, Trial
from netvet.vm.old_signatures import same_failure

STEADY_ODDS = 0.03
FLAKY_ODDS = 0.005
"""A fault has recovered once its clean boots are this unlikely to be luck."""
FORGET_AFTER = 60
"""Clean boots, for a fault so rare that no number of them could show that."""
EXTRA_BOOTS = 8

_STATUS: dict[str, FindingStatus] = {"series": "new", "unclear": "unclear", "base": "known"}


@dataclass(frozen=True)
class Match:
    """Tonight's kernel beside an older one."""

    against: str | None
    """The older one's commit; None if tonight's ran alone."""
    findings: Findings
    folder: str = ""

    @property
    def trials(self) -> list[Trial]:
        """Those of tonight's kernel."""
        side = self.findings.plan.sides[-1]
        return [trial for case in self.findings.cases for trial in case.history.ran(side)]

    def tally(self, problem: Problem) -> Tally:
        return problem.patched if self.against else problem.base

    def row(self, finding: Finding) -> Row | None:
        return next((row for row in self.findings.rows if _is_about(finding, row)), None)


class Ledger:
    def __init__(
        self, earlier: Sequence[Finding], number: int, commit: str, expected: Collection[str] = ()
    ) -> None:
        """`expected` names the cases whose faults the user knows of already."""
        self.findings = [
            finding.model_copy(update={"status": "known", "log": ""})
            for finding in earlier
            if finding.status != "recovered"
        ]
        self._number = number
        self._commit = commit
        self._expected = expected
        self._matches: list[Match] = []

    def does_not_build(self, failure: Failure, error: str, previous: str | None) -> None:
        """`error` is the compiler's first."""
        signature = re.sub(r":\d+", "", error)
        seen = {"message": failure.message, "trace": failure.trace, "log": failure.log}
        for finding in self.findings:
            if (finding.kind, finding.signature) == ("build", signature):
                self.amend(finding, **seen)
                return
        # An error that an earlier one hid lies after a commit that does not build either.
        hidden = any(finding.kind == "build" for finding in self.findings)
        self._open("new", None if hidden else previous, kind="build", signature=signature, **seen)

    def enter(self, match: Match) -> None:
        """The comparison with the last tested kernel comes first."""
        self._matches.append(match)
        strangers = [each for each in match.findings.problems if not self._recognise(each, match)]
        for family in blame.families([each for each in strangers if match.tally(each).failed]):
            # The same failure in other cases has one cause only if tonight brought it.
            for alike in [[each] for each in family] if family[0].blame == "base" else [family]:
                self._open_fault(alike, match)
        for row in match.findings.rows:
            if row.regressed:
                self._enter_regression(row, match)

    def wanted(self, reference: str | None) -> dict[str, list[PlannedCase]]:
        """The older commits to run beside tonight's, after the last tested one, and on what."""
        first = self._matches[0]
        wanted: dict[str, list[PlannedCase]] = {}
        for found in first.findings.cases:
            case, full = found.history.case, found.history.full
            own = [finding for finding in self.findings if case in finding.cases]
            if any(finding.status != "known" for finding in own):
                continue
            measured = any(row.judged for row in found.rows)
            measured &= any(t.outcome == "passed" and t.label == case.label for t in first.trials)
            slow = [finding for finding in own if finding.metric]
            anchors: dict[str | None, bool] = {}
            if measured and slow:
                # Against the reference, the known loss would hide a further one.
                anchors = {f.bad: full for f in slow} | {f.good: True for f in slow}
            elif measured or any(self._is_inherited(finding) for finding in own):
                anchors = {reference: full}
            for commit, in_full in anchors.items():
                if commit and commit not in (first.against, self._commit):
                    wanted.setdefault(commit, []).append(PlannedCase(case, in_full))
        return wanted

    def nearly_recovered(self) -> tuple[list[Case], int]:
        """Cases, and how many more clean boots would show that their known faults are gone."""
        passed = [
            found.history.case
            for found in self._matches[0].findings.cases
            if any(trial.outcome == "passed" for trial in found.history.trials)
        ]
        cases: dict[str, Case] = {}
        most = 0
        for finding in self.findings:
            if finding.status == "known" and finding.kind in FAILED:
                clean = self._clean_boots(finding)
                missing = _boots_to_recover(finding) - clean
                if clean > finding.clean and 0 < missing <= EXTRA_BOOTS:
                    cases |= {case.label: case for case in (finding.cases or passed)[:1]}
                    most = max(most, missing)
        return list(cases.values()), most

    def close(self) -> None:
        """Marks what tonight's matches show to be gone."""
        for finding in list(self.findings):
            if finding.status != "known":
                continue
            if finding.kind == "build":
                self.amend(finding, status="recovered")
            elif finding.metric is None:
                clean = self._clean_boots(finding)
                gone = clean >= _boots_to_recover(finding)
                self.amend(finding, clean=clean, status="recovered" if gone else "known")
            elif self._is_back(finding):
                self.amend(finding, status="recovered")

    def amend(self, finding: Finding, **changes: object) -> Finding:
        amended = finding.model_copy(update=changes)
        self.findings[self.findings.index(finding)] = amended
        return amended

    def _open(self, status: FindingStatus, good: str | None, **facts: object) -> None:
        origin = {"since": self._number, "good": good, "before": good, "bad": self._commit}
        self.findings.append(Finding.model_validate({"status": status, **origin, **facts}))

    def _reopen(self, finding: Finding, before: str | None, **changes: object) -> None:
        self.amend(
            finding,
            status="new",
            good=finding.good or before,
            before=before,
            bad=self._commit,
            earlier_commits=(*finding.earlier_commits, *filter(None, [finding.commit])),
            commit=None,
            subject="",
            candidates=(),
            bisects=0,
            bisect_summary="",
            **changes,
        )

    def _is_expected(self, problem: Problem) -> bool:
        return not problem.at_boot and problem.example.label in self._expected

    def _is_inherited(self, finding: Finding) -> bool:
        """First seen tonight, but on both kernels: an earlier night may have missed it."""
        return finding.since == self._number and finding.status == "known"

    def _open_fault(self, alike: Sequence[Problem], match: Match) -> None:
        problem, trial = alike[0], alike[0].example
        status: FindingStatus = "known"
        if not self._is_expected(problem):
            alone: FindingStatus = "new" if match is self._matches[0] else "unclear"
            status = _STATUS[problem.blame] if match.against else alone
        self._open(
            status,
            match.against if status == "new" else None,
            kind=trial.outcome,
            cases=[] if problem.at_boot else [each.histories[0].case for each in alike],
            **match.tally(problem)._asdict(),
            **_evidence(problem, match),
        )

    def _recognise(self, problem: Problem, match: Match) -> bool:
        finding = next((each for each in self.findings if _is_same(each, problem)), None)
        if finding is None:
            return False
        if finding.status != "known":
            return True
        first = match is self._matches[0]
        if first and (problem.at_boot or problem.histories[0].case == finding.cases[0]):
            struck = [tally for tally in (problem.base, problem.patched) if tally.failed]
            failed = finding.failed + sum(tally.failed for tally in struck)
            boots = finding.boots + finding.clean + sum(tally.boots for tally in struck)
            finding = self.amend(finding, failed=failed, boots=boots, clean=0)
        if not match.tally(problem).failed:
            return True
        worse = problem.blame == "series" and match.against != finding.before
        if worse and (first or self._is_inherited(finding)) and not self._is_expected(problem):
            self._reopen(finding, match.against, **_evidence(problem, match))
        elif not finding.log:
            self.amend(finding, **_evidence(problem, match))
        return True

    def _clean_boots(self, finding: Finding) -> int:
        """Since the fault last struck, tonight's included."""
        clean = finding.clean
        for match in self._matches:
            problems = [each for each in match.findings.problems if _is_same(finding, each)]
            if any(match.tally(problem).failed for problem in problems):
                return 0
            trials = match.trials
            if finding.cases:
                label = finding.cases[0].label
                trials = [t for t in trials if (t.label, t.outcome) == (label, "passed")]
            clean += len({trial.round for trial in trials})
        return clean

    def _enter_regression(self, row: Row, match: Match) -> None:
        finding = next((each for each in self.findings if _is_about(each, row)), None)
        message = f"{row.evidence()}, against {(match.against or '')[:12]}"
        if finding is None:
            facts = {"cases": [row.case], "metric": row.metric.name, "message": message}
            self._open("new", match.against, kind="regression", **facts)
        elif finding.status == "known":
            if match.against == finding.good:
                self.amend(finding, message=message)
            elif match.against in {self._matches[0].against, finding.bad} - {finding.before}:
                self._reopen(finding, match.against, message=message)

    def _is_back(self, finding: Finding) -> bool:
        rows = {match.against: match.row(finding) for match in self._matches}
        to_good, to_bad = rows.get(finding.good), rows.get(finding.bad)
        if finding.good == self._commit:
            return True
        if to_good is None or to_good.estimate is None:
            return False
        # A timed row is seldom narrow enough to be cleared, but a clear gain can be shown.
        loss = to_good.loss(Bounds(to_good.estimate, to_good.estimate)).high
        level = loss <= (to_good.metric.tolerance or 0)
        return to_good.cleared or (level and to_bad is not None and to_bad.change == "better")


def _boots_to_recover(finding: Finding) -> int:
    odds = STEADY_ODDS if finding.failed == finding.boots else FLAKY_ODDS
    seen = Tally(finding.failed, finding.boots)
    enough = (n for n in range(MIN_ROUNDS, FORGET_AFTER) if fisher(seen, Tally(0, n)) <= odds)
    return next(enough, FORGET_AFTER)


def _is_about(finding: Finding, row: Row) -> bool:
    return finding.metric == row.metric.name and row.case in finding.cases


def _is_same(finding: Finding, problem: Problem) -> bool:
    trial = problem.example
    if (bool(finding.cases), finding.kind) != (trial.booted, trial.outcome):
        return False
    if not same_failure(finding, trial):
        return False
    # A splat may strike whichever case is running. Other signatures are too broad for that.
    wanders = finding.kind == "kernel-fault" and problem.blame != "series"
    return problem.at_boot or wanders or problem.histories[0].case in finding.cases


def _evidence(problem: Problem, match: Match) -> dict[str, str]:
    [failure] = blame.failures([problem])
    log = failure.log and join(match.folder, failure.log)
    # An old signature is read with its trace, so the two are replaced together.
    signature = problem.example.signature
    return {"message": failure.message, "signature": signature, "trace": failure.trace, "log": log}
