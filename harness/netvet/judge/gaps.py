"""What keeps a run from passing without being the series' failure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from netvet.judge.evidence import UNMEASURED
from netvet.judge.findings import Findings
from netvet.judge.wording import counted, first_line, some
from netvet.model.base import format_params
from netvet.model.result import Failure
from netvet.model.trial import Trial

_NOTHING_MEASURED = {
    "no trial": "nothing was measured",
    "all skipped": "nothing was measured: every case was skipped",
    "no pass": "nothing was measured: no case passed on the patched kernel",
}


def describe(failure: Failure) -> str:
    """A failure in one line, with its place."""
    place = f"{failure.scenario or ''} {format_params(failure.params)}".strip()
    where = f" in {place}" if place else ""
    return f"{failure.kind}{where}: {first_line(failure.message)}"


@dataclass(frozen=True)
class Gaps:
    reasons: list[str]
    nothing_measured: Literal["no trial", "all skipped", "no pass"] | None = None

    def all(self) -> list[str]:
        empty = [_NOTHING_MEASURED[self.nothing_measured]] if self.nothing_measured else []
        return self.reasons + empty


def gaps(findings: Findings, failures: Sequence[Failure]) -> Gaps:
    found = [
        f"not shown to be the series' or the base's: {describe(failure)}"
        for failure in failures
        if failure.blame == "unclear"
    ]
    for failure in failures:
        if failure.blame == "base" and failure.kind in ("build", "conflict"):
            found.append(f"the base is broken: {describe(failure)}")
    trials = [trial for case in findings.cases for trial in case.history.trials]
    blamed = any(failure.blame == "series" for failure in failures)
    if not trials:
        return Gaps(found, None if found or blamed else "no trial")
    found += _lost_trials(trials)
    found += _cases(findings, blamed)
    found += _claims(findings)
    found += _rows(findings)
    if all(trial.outcome == "skipped" for trial in trials):
        # Selftests that only skip are a caveat, as they would be beside the first stage's cases.
        excused = findings.plan.later_stage and all(t.scenario == "selftest" for t in trials)
        return Gaps(found, None if excused else "all skipped")
    if not (found or blamed) and findings.comparing and not _passes(findings):
        return Gaps(found, "no pass")
    return Gaps(found)


def _passes(findings: Findings) -> int:
    return sum(case.history.count("patched", "passed") for case in findings.cases)


def _lost_trials(trials: Sequence[Trial]) -> Iterator[str]:
    groups: dict[tuple[str, str, str], list[Trial]] = {}
    for trial in trials:
        if trial.outcome in UNMEASURED:
            place = trial.label if trial.booted else "booting"
            groups.setdefault((place, trial.outcome, trial.side), []).append(trial)
    for (place, outcome, side), lost in groups.items():
        what = "missed its condition" if outcome == "missed" else "ended in an error"
        boots = counted(len({trial.round for trial in lost}), "boot")
        why = first_line(lost[0].message)
        yield f"{place} {what} in {boots} of the {side} kernel" + (f": {why}" if why else "")


def _cases(findings: Findings, blamed: bool) -> Iterator[str]:
    histories = [case.history for case in findings.cases]
    for side in findings.plan.sides:
        absent = [history.case.label for history in histories if not history.ran(side)]
        if absent and not blamed:
            yield f"never ran on the {side} kernel: {some(absent)}"
    for history in histories:
        skips = [trial for trial in history.ran("patched") if trial.outcome == "skipped"]
        if len(skips) > history.count("base", "skipped"):
            why = first_line(skips[0].message)
            yield f"{history.case.label} was skipped on the patched kernel only" + (
                f": {why}" if why else ""
            )
        passes = history.count("patched", "passed")
        for name, readings in history.readings.items():
            judged = readings.metric.tolerance is not None
            if judged and passes and readings.base and not readings.patched:
                yield f"{history.case.label} recorded {name} on the base only"


def _claims(findings: Findings) -> Iterator[str]:
    checks = findings.checks
    for check in checks:
        if check.status == "inconclusive":
            yield f"claim inconclusive in {check.history.case.label}: {check.message()}"
    for claim in findings.plan.claims:
        if not any(check.claim is claim for check in checks):
            yield f"the claim on {claim.metric} in {claim.scenario} covers no case that ran"


def _rows(findings: Findings) -> Iterator[str]:
    if not findings.comparing:
        return
    unclear = []
    for row in findings.rows:
        if row.metric.exact and row.readings.boots and not (row.cleared or row.regressed):
            yield f"cannot be told from its limit in {row.case.label}: {row.evidence()}"
        elif row.judged and row.change == "inconclusive":
            unclear.append(row.label)
    if findings.plan.strict and unclear:
        yield f"{counted(len(unclear), 'row')} inconclusive under --strict: {some(unclear)}"
