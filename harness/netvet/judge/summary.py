"""The verdict's reasons, in a few sentences."""

import math
from collections.abc import Iterator, Sequence

from netvet.judge.findings import Findings
from netvet.judge.gaps import describe
from netvet.judge.rows import Row
from netvet.judge.wording import counted, first_line, number, some
from netvet.model.result import Failure
from netvet.model.trial import FAILED

NAMED_LOSSES = 2


def summarise(findings: Findings, failures: Sequence[Failure], undecided: Sequence[str]) -> str:
    blamed = [_in_words(findings, failure) for failure in failures if failure.blame == "series"]
    own = [failure for failure in failures if failure.blame == "base"]
    if blamed:
        sentences = [f"The series fails: {_first(blamed)}."]
    elif undecided and (findings.comparing or not own):
        sentences = [f"Undecided: {_first(undecided)}."]
    elif findings.comparing:
        sentences = list(_passed(findings))
    else:
        sentences = ["Only the base was run, so nothing was compared."]
    if own and not findings.comparing:
        sentences.insert(0, f"THE BASE FAILS: {_first([describe(each) for each in own])}.")
    elif own:
        places = list(dict.fromkeys(f"{each.kind} in {each.scenario or 'boot'}" for each in own))
        if findings.problems:
            sentences.append(f"The base has failures of its own: {some(places)}.")
    if untested := _untested(findings):
        sentences.append(f"Untested, because the base's failure is in the way: {some(untested)}.")
    return " ".join(sentences)


def caveats(findings: Findings) -> list[str]:
    """For the verdict line."""
    untested = _untested(findings)
    if len(untested) > 1:
        return [f"{len(untested)} cases untested, as the base fails them"]
    return [f"{label} untested, as the base fails it" for label in untested]


def method(findings: Findings) -> str:
    if not findings.comparing or not findings.rows:
        return ""
    looks = "" if findings.plan.rounds else ", valid under early stopping"
    return (
        "One sample per boot, kernels alternating; t intervals (Welch or paired, on "
        f"logarithms for ratios){looks}, Bonferroni-corrected over the run."
    )


def _in_words(findings: Findings, failure: Failure) -> str:
    for row in findings.rows:
        if row.regressed and row.failure() == failure:
            return f"{row.in_words()}; {row.limit()}"
    return describe(failure)


def _first(reasons: Sequence[str]) -> str:
    more = f" (and {len(reasons) - 1} more)" if len(reasons) > 1 else ""
    return first_line(reasons[0]) + more


def _untested(findings: Findings) -> list[str]:
    others = [each for each in findings.problems if each.blame != "base"]
    return [
        history.case.label
        for history in (case.history for case in findings.cases)
        if history.count("patched", *FAILED) and not history.count("patched", "passed")
        if not any(history in problem.histories for problem in others)
    ]


def _passed(findings: Findings) -> Iterator[str]:
    claims = len(findings.plan.claims)
    held = {0: "", 1: ", and its claim holds"}.get(claims, f", and all {claims} claims hold")
    yield f"No new failure or regression was found{held}."
    yield from limits(findings)


def limits(findings: Findings) -> Iterator[str]:
    """What a pass has not ruled out."""
    rows = [row for row in findings.rows if row.judged and not row.metric.advisory]
    yield from _shown_losses([row for row in rows if row.change == "worse"])
    if advice := [r.in_words() for r in findings.rows if r.metric.advisory and r.change == "worse"]:
        yield f"In a model, which fails no series: {some(advice)}."
    if suspects := [row.in_words() for row in rows if row.suspect or _strays_for_long(row)]:
        yield f"Looks worse, but may be noise: {some(suspects)}."
    rows = [row for row in rows if not row.always_zero]
    bounded = [row for row in rows if _is_bounded(row)]
    if losses := list(_largest_losses(bounded)):
        yield f"Largest loss not ruled out at 95%: {'; '.join(losses)}."
    elif bounded:
        yield "Any loss is ruled out in the rows that have an interval."
    if open_rows := len(rows) - len(bounded):
        yield f"No loss is ruled out in {counted(open_rows, 'row')} with too few boots."
    if not findings.rows:
        yield "No metric was measured, so no loss is ruled out."


def _shown_losses(rows: Sequence[Row]) -> Iterator[str]:
    """First those that may exceed what is accepted, and then the largest."""
    rows = sorted(rows, key=lambda row: (row.cleared, -_severity(row)))
    for row in rows[:NAMED_LOSSES]:
        doubt = "" if row.cleared or row.regressed else ", and noise may explain any excess"
        yield f"{row.in_words()}; {row.limit()}{doubt}."
    if rest := rows[NAMED_LOSSES:]:
        accepted = ", as accepted" if all(row.cleared for row in rest) else ""
        yield f"{counted(len(rest), 'more row')} got worse{accepted}."


def _strays_for_long(row: Row) -> bool:
    return row.readings.boots > 1 and row.looks_worse


def _is_bounded(row: Row) -> bool:
    return math.isfinite(row.loss(row.interval).high)


def _largest_losses(rows: Sequence[Row]) -> Iterator[str]:
    """Ratios compare with each other, differences only within their unit."""
    groups: dict[str | None, list[Row]] = {}
    for row in rows:
        if row.loss(row.interval).high > 0:
            unit = None if row.metric.scale == "ratio" else row.metric.unit
            groups.setdefault(unit, []).append(row)
    for unit, group in groups.items():
        row = max(group, key=_severity)
        loss = row.loss(row.interval).high
        amount = f"{number(float(f'{loss * 100:.3g}'))}%"
        if unit is not None:
            amount = f"{number(float(f'{loss:.3g}'))} ({unit})"
        yield f"{amount} {'more' if row.metric.better == 'lower' else 'less'} {row.label}"


def _severity(row: Row) -> float:
    """Ranks half the rate level with twice the delay."""
    loss = row.loss(row.interval).high
    if row.metric.scale == "ratio" and row.metric.better == "higher":
        return loss / (1 - loss) if loss < 1 else math.inf
    return loss
