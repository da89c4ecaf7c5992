"""What the checks find. `Review` is what `netvet check --json` prints."""

from collections.abc import Iterable
from typing import Literal

from netvet.model.base import Value
from netvet.model.result import BaseInfo, PatchInfo, Verdict

Level = Literal["fail", "not run", "warn"]
Status = Literal["fail", "not run", "warn", "pass", "skip"]
LEVELS: tuple[Level, ...] = ("fail", "not run", "warn")

#: In the order in which they are shown.
CHECKS = (
    *("format", "fixes-present", "apply", "fixes", "sign-off", "cc"),
    *("checkpatch", "inline", "deprecated-api", "variable-order", "selftest"),
    *("kernel-doc", "build", "clang", "sparse"),
)


class CannotRun(Exception):
    """A check has no answer. The message says why."""


class Finding(Value):
    level: Level
    message: str
    file: str | None = None
    line: int | None = None
    excerpt: str = ""
    """The source that it is about."""


class CheckResult(Value):
    check: str
    patch: int | None
    """Counts from 1; None for the series as a whole."""
    status: Status
    findings: tuple[Finding, ...] = ()
    note: str = ""
    """What was looked at, or why the check was skipped."""


class Review(Value):
    format: Literal[1] = 1
    verdict: Verdict
    title: str
    version: int
    base: BaseInfo
    patches: tuple[PatchInfo, ...]
    checks: tuple[CheckResult, ...]
    notes: tuple[str, ...] = ()


def judged(
    check: str, patch: int | None, findings: Iterable[Finding], note: str = ""
) -> CheckResult:
    found = tuple(findings)
    levels = {finding.level for finding in found}
    status: Status = next((level for level in LEVELS if level in levels), "pass")
    return CheckResult(check=check, patch=patch, status=status, findings=found, note=note)


def skipped(check: str, patch: int | None, why: str) -> CheckResult:
    return CheckResult(check=check, patch=patch, status="skip", note=why)


def not_run(check: str, patch: int | None, why: str) -> CheckResult:
    return judged(check, patch, [Finding(level="not run", message=why)])


def verdict(outcomes: Iterable[CheckResult], *, strict: bool) -> Verdict:
    levels = {finding.level for outcome in outcomes for finding in outcome.findings}
    if "fail" in levels or (strict and "warn" in levels):
        return "fail"
    return "undecided" if "not run" in levels else "pass"
