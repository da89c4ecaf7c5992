"""A result as the list of tests that JUnit and KTAP want.

The verdict is itself a test, so a run that did not pass is never all green, even if no scenario
ran. A failure that is the base's own is a skip: it says nothing of the series either way.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from netvet.model.result import ClaimResult, Failure, Result
from netvet.model.trial import Trial
from netvet.report import phrases, reach
from netvet.report.rows import groups, headings
from netvet.report.text import excerpt, one_line

Status = Literal["pass", "skip", "error", "fail"]

TRACE_LINES = 200

_SEVERITY: tuple[Status, ...] = ("pass", "skip", "error", "fail")
_STATUS: dict[str, Status] = {
    "pass": "pass",
    "fail": "fail",
    "undecided": "error",
    "holds": "pass",
    "false": "fail",
    "inconclusive": "error",
}


@dataclass(frozen=True)
class Check:
    group: Literal["run", "claims", "scenarios"]
    name: str
    status: Status
    message: str = ""
    detail: tuple[str, ...] = ()
    seconds: float = 0


def checks(result: Result) -> list[Check]:
    """In printable text, and with names that are unique within their group."""
    found = []
    seen: Counter[tuple[str, str]] = Counter()
    for check in (*_cases(result), *_claims(result), _verdict(result)):
        name = one_line(check.name)
        seen[check.group, name] += 1
        if (times := seen[check.group, name]) > 1:
            name += f" ({times})"
        detail = tuple(line for text in check.detail for line in excerpt(text, TRACE_LINES, 2000))
        found.append(replace(check, name=name, message=one_line(check.message), detail=detail))
    return found


def _verdict(result: Result) -> Check:
    detail = (
        *([f"Verdict: {phrases.verdict(result)}"] if phrases.scope(result) else []),
        *reach.details(result.reach),
        *phrases.behaviour(result),
        *(f"Undecided: {reason}" for reason in result.undecided),
        *phrases.remarks(result),
    )
    return Check("run", "verdict", _STATUS[result.verdict], result.summary, detail)


def _claims(result: Result) -> Iterator[Check]:
    for claim in result.claims:
        message = f"{claim.status}: {claim.message}"
        yield Check("claims", _claim_name(claim), _STATUS[claim.status], message)


def _claim_name(outcome: ClaimResult) -> str:
    """The same from run to run: `tap_flood qdisc=fq_codel: ring_loss at most 0.001`."""
    claim = outcome.claim
    bounds = (
        ("at least {}", claim.at_least),
        ("at most {}", claim.at_most),
        ("at least {} x base", claim.ratio_at_least),
        ("at most {} x base", claim.ratio_at_most),
    )
    promise = " and ".join(form.format(f"{v:.12g}") for form, v in bounds if v is not None)
    return f"{outcome.label}: {claim.metric} {promise}".rstrip()


def _cases(result: Result) -> Iterator[Check]:
    trials: dict[str, list[Trial]] = defaultdict(list)
    for trial in result.trials:
        trials[one_line(trial.label)].append(trial)
    failures: dict[str, list[Failure]] = defaultdict(list)
    has_false_claim = any(claim.status == "false" for claim in result.claims)
    for failure in phrases.failures(result):
        if failure.scenario is None:
            status, message = _of_failure(result, failure)
            yield Check("run", failure.kind, status, message, _evidence(result, [failure]))
        elif not (failure.kind == "claim" and has_false_claim):  # that is a test of its own
            failures[one_line(phrases.failure_case(failure))].append(failure)
    numbers = _numbers(result)

    for label in dict.fromkeys([*trials, *numbers, *failures]):
        findings = [_of_failure(result, failure) for failure in failures[label]]
        findings += _of_trials(result, trials[label], {each.kind for each in failures[label]})
        status, message = max(findings, key=lambda f: _SEVERITY.index(f[0]), default=("pass", ""))
        detail = (*_evidence(result, failures[label]), *numbers.get(label, ()))
        seconds = sum(trial.seconds for trial in trials[label])
        yield Check("scenarios", label, status, message, detail, seconds)


def _unsettled(result: Result) -> Status:
    """For trouble that is laid on neither kernel. What the verdict let pass stays out of red."""
    return "skip" if result.verdict == "pass" else "error"


def _of_failure(result: Result, failure: Failure) -> tuple[Status, str]:
    message = f"{phrases.failure_name(failure)}: {''.join(excerpt(failure.message, 1)[:1])}"
    if failure.blame == "series":
        return "fail", message
    return "skip" if failure.blame == "base" else _unsettled(result), message


def _of_trials(
    result: Result, trials: list[Trial], reported: set[str]
) -> Iterator[tuple[Status, str]]:
    """What went wrong in a case, beyond the failures that name it."""
    on_base = {(trial.outcome, trial.signature) for trial in trials if trial.side == "base"}
    for trial in trials:
        message = f"{trial.outcome} on the {trial.side} kernel: {trial.message}"
        if trial.outcome == "skipped":
            yield "skip", message
        elif trial.outcome in ("error", "missed"):
            measured = any(t.side == trial.side and t.outcome == "passed" for t in trials)
            if not measured or result.verdict == "undecided":
                yield _unsettled(result), message
        elif trial.outcome not in ("passed", *reported):
            shared = (trial.outcome, trial.signature) in on_base
            yield "skip" if shared else _unsettled(result), message
    if result.series and trials and all(trial.side == "base" for trial in trials):
        yield "skip", "not run on the patched kernel"


def _evidence(result: Result, failures: Iterable[Failure]) -> tuple[str, ...]:
    texts = []
    for failure in failures:
        texts.append(f"{phrases.failure_name(failure)}: {failure.message}")
        texts += [f"{name}: {value}" for name, value in phrases.failure_details(result, failure)]
        texts.append(failure.trace)
    return tuple(texts)


def _numbers(result: Result) -> dict[str, list[str]]:
    titles = headings(result)
    numbers: dict[str, list[str]] = defaultdict(list)
    for case in groups(result):
        for row in case.rows:
            cells = [f"{title} {cell}" for title, cell in zip(titles, row.cells, strict=True)]
            numbers[case.label].append(f"{row.name}: {', '.join(filter(None, [*cells, row.note]))}")
    return numbers
