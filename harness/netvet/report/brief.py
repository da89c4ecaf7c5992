"""The terminal's report on one screen: the verdict, what failed, what moved, and a count."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from rich.text import Text

from netvet.model.result import Failure, Result
from netvet.report import moved, phrases, reach, styled
from netvet.report.rows import TONES, Group, groups, is_compared
from netvet.report.styled import STYLES, paragraph
from netvet.report.text import count, without_traceback

ROWS = 4
"""Of those that are worse, and as many of those that are better."""
BASE_CASES = 6
"""Of a run of the base alone."""
FAILURES = 3
"""Told in full. The others are named."""
TRACE_LINES = 10


def sections(result: Result, width: int) -> tuple[Iterable[Text], ...]:
    cases = _cases(result)
    return (
        _headline(result, width),
        _failures(result, width),
        styled.bullets("Undecided", _undecided(result), width),
        styled.to_paste(result, width),
        styled.table(result, cases, width),
        _footer(result, cases, width),
    )


def _cases(result: Result) -> list[Group]:
    if is_compared(result):
        return [Group("", "", tuple(moved.rows(result, ROWS)))]
    return groups(result)[:BASE_CASES]


def _headline(result: Result, width: int) -> Iterator[Text]:
    base = phrases.base_line(result)
    tested = base
    if len(result.series) == 1:
        tested = f"{phrases.series_line(result.series[0])} on {base}"
    elif result.series:
        tested = f"{' + '.join(series.name for series in result.series)} on {base}"
    style = styled.verdict_style(result)
    yield from paragraph(f"{result.verdict.upper()}: {tested}", width, style=style)
    yield from paragraph(without_traceback(result.summary), width, rest="")


def _failures(result: Result, width: int) -> Iterator[Text]:
    failures = [each for each in phrases.failures(result) if not _is_an_aside(result, each)]
    told = [failure for failure in failures if not _row_explains(result, failure)][:FAILURES]
    if failures:
        yield Text("Failures", "bold")
    for failure in told:
        # The first trace is the one to start from, and each has its log.
        trace = _trace(failure) if failure is told[0] else ""
        plain = {"message": without_traceback(failure.message), "trace": trace}
        yield from styled.failure(result, failure.model_copy(update=plain), width, TRACE_LINES)
    for alike in _alike(failure for failure in failures if failure not in told):
        style = STYLES[TONES[alike[0].blame]]
        yield from paragraph(phrases.failure_name(*alike), width, "  ", "    ", style)
        if alike[0].repeat and not told:
            yield styled.repeat(alike[0].repeat)


def _is_an_aside(result: Result, failure: Failure) -> bool:
    """What the base does wrong in one case, where a series is being judged."""
    return failure.blame == "base" and bool(result.series and failure.scenario)


def _row_explains(result: Result, failure: Failure) -> bool:
    bare = not phrases.failure_details(result, failure.model_copy(update={"repeat": ""}))
    return failure.kind == "regression" and failure.blame == "series" and bare


def _alike(failures: Iterable[Failure]) -> Iterable[list[Failure]]:
    found: dict[tuple[str, str], list[Failure]] = defaultdict(list)
    for failure in failures:
        found[failure.kind, failure.blame].append(failure)
    return found.values()


def _trace(failure: Failure) -> str:
    """What is left of an assertion's trace is often its message again."""
    trace = without_traceback(failure.trace)
    return "" if trace.strip() in failure.message else trace


def _undecided(result: Result) -> list[str]:
    reasons = [without_traceback(reason) for reason in result.undecided]
    return [] if len(reasons) == 1 and reasons[0] in result.summary else reasons


def _footer(result: Result, cases: Sequence[Group], width: int) -> Iterator[Text]:
    asides = _alike(failure for failure in result.failures if _is_an_aside(result, failure))
    for line in (
        *(phrases.failure_name(*alike) for alike in asides),
        *_behaviour(result),
        *reach.details(result.reach, reach.FEW_FUNCTIONS),
        *phrases.remarks(result),
    ):
        yield from paragraph(without_traceback(line), width, "- ")
    yield from paragraph(_rest(result, cases), width, style="dim")
    yield from paragraph("report.html, or netvet report --verbose", width, "In full: ", style="dim")
    yield from paragraph(phrases.accelerator(result), width, "Accelerator: ", style="dim")
    yield styled.verdict(result)


def _behaviour(result: Result) -> Iterator[str]:
    """An accepted difference is told by its reason, which many share."""
    unaccepted = tuple(each for each in result.differences if each.reason is None)
    yield from phrases.behaviour(result.model_copy(update={"differences": unaccepted}))
    accepted: dict[str, dict[str, None]] = defaultdict(dict)
    for each in result.differences:
        if each.reason is not None:
            accepted[each.reason][each.observations[0]] = None
    for reason, observations in accepted.items():
        yield f"Differs, as accepted: {', '.join(observations)}: {reason}"


def _rest(result: Result, cases: Sequence[Group]) -> str:
    shown = [row.comparison for case in cases for row in case.rows]
    hidden = [row for case in groups(result) for row in case.rows if row.comparison not in shown]
    parts = []
    if hidden:
        outcomes = Counter(row.cells[-1] for row in hidden).most_common()
        kinds = ", ".join(f"{number} {outcome}" for outcome, number in outcomes)
        parts.append(count(len(hidden), "row") + f" ({kinds})" * is_compared(result))
    if held := sum(claim.status == "holds" for claim in result.claims):
        parts.append(count(held, "claim that holds", "claims that hold"))
    return f"Not listed: {' and '.join(parts)}." if parts else ""
