"""The result as a command prints it. Short or in full, its last line is the verdict."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from rich.console import Console
from rich.text import Text

from netvet.model.result import Result
from netvet.report import brief, functions, phrases, reach, styled
from netvet.report.rows import TONES, Row, groups, legend
from netvet.report.styled import STYLES, bullets, paragraph

TRACE_LINES = 20
MAX_WIDTH = 100


def print_result(result: Result, console: Console, *, verbose: bool = False) -> None:
    width = min(console.width, MAX_WIDTH)
    for section in _sections(result, width) if verbose else brief.sections(result, width):
        if lines := list(section):
            # Text is never parsed for markup, and with soft_wrap rich crops nothing.
            console.print(Text("\n").join([Text(), *lines]), soft_wrap=True)


def _sections(result: Result, width: int) -> tuple[Iterable[Text], ...]:
    return (
        _table(result, width),
        _claims(result, width),
        _failures(result, width),
        bullets("Behaviour", phrases.behaviour(result), width),
        bullets("Reach", reach.details(result.reach, reach.FEW_FUNCTIONS), width),
        bullets("Undecided", result.undecided, width),
        styled.to_paste(result, width),
        bullets("Notes", phrases.remarks(result), width),
        _verdict(result, width),
    )


def _table(result: Result, width: int) -> Iterator[Text]:
    cases = [replace(case, rows=tuple(map(_explained, case.rows))) for case in groups(result)]
    yield from styled.table(result, cases, width)
    if result.comparisons:
        yield Text()
        yield from paragraph(legend(result), width, rest="", style="dim")
        if result.method:
            yield from paragraph(f"Method: {result.method}", width, style="dim")


def _explained(row: Row) -> Row:
    return replace(row, functions=functions.in_words(row.comparison, limit=functions.MANY))


def _claims(result: Result, width: int) -> Iterator[Text]:
    if result.claims:
        yield Text("Claims", "bold")
    for claim in result.claims:
        lead = f"  {claim.status}: "
        lines = paragraph(claim.label, width, lead, "    ")
        lines[0].stylize(STYLES[TONES[claim.status]], 0, len(lead))
        yield from lines
        yield from paragraph(claim.message, width, "    ", "    ")


def _failures(result: Result, width: int) -> Iterator[Text]:
    if result.failures:
        yield Text("Failures", "bold")
    for failure in phrases.failures(result):
        yield from styled.failure(result, failure, width, TRACE_LINES)


def _verdict(result: Result, width: int) -> Iterator[Text]:
    for name, value in phrases.setting(result):
        yield from paragraph(value, width, f"{name}: ")
    yield Text()
    yield from paragraph(result.summary, width, rest="")
    yield styled.verdict(result)
