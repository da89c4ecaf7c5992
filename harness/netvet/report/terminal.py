"""The result as a command prints it. The verdict comes last, where the eye lands."""

from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.text import Text

from netvet.model.result import Result
from netvet.report import phrases, reach
from netvet.report.columns import table_lines
from netvet.report.rows import TONES, Tone, legend
from netvet.report.text import excerpt, one_line, wrap

TRACE_LINES = 20
MESSAGE_LINES = 12
MAX_WIDTH = 100

_STYLES: dict[Tone, str] = {
    "good": "green",
    "bad": "bold red",
    "warn": "yellow",
    "plain": "",
    "quiet": "dim",
}
_LINE_STYLES = {"heading": "bold", "case": "bold", "row": "", "note": "dim"}


def print_result(result: Result, console: Console) -> None:
    width = min(console.width, MAX_WIDTH)
    sections = (
        _table(result, width),
        _claims(result, width),
        _failures(result, width),
        _bullets("Behaviour", phrases.behaviour(result), width),
        _bullets("Reach", reach.details(result.reach, reach.FEW_FUNCTIONS), width),
        _bullets("Undecided", result.undecided, width),
        _to_paste(result, width),
        _bullets("Notes", phrases.remarks(result), width),
        _verdict(result, width),
    )
    for section in sections:
        if lines := list(section):
            # Text is never parsed for markup, and with soft_wrap rich crops nothing.
            console.print(Text("\n").join([Text(), *lines]), soft_wrap=True)


def _paragraph(
    text: str, width: int, first: str = "", rest: str = "  ", style: str = ""
) -> list[Text]:
    return [Text(line, style) for line in wrap(text, width, first, rest)]


def _table(result: Result, width: int) -> Iterator[Text]:
    for line in table_lines(result, width):
        yield Text.assemble(
            (line.text, _LINE_STYLES[line.kind]), (line.outcome, _STYLES[line.tone])
        )
    if result.comparisons:
        yield Text()
        yield from _paragraph(legend(result), width, rest="", style="dim")
        if result.method:
            yield from _paragraph(f"Method: {result.method}", width, style="dim")


def _claims(result: Result, width: int) -> Iterator[Text]:
    if result.claims:
        yield Text("Claims", "bold")
    for claim in result.claims:
        lead = f"  {claim.status}: "
        lines = _paragraph(claim.label, width, lead, "    ")
        lines[0].stylize(_STYLES[TONES[claim.status]], 0, len(lead))
        yield from lines
        yield from _paragraph(claim.message, width, "    ", "    ")


def _failures(result: Result, width: int) -> Iterator[Text]:
    if result.failures:
        yield Text("Failures", "bold")
    for failure in phrases.failures(result):
        style = _STYLES[TONES[failure.blame]]
        yield from _paragraph(phrases.failure_name(failure), width, "  ", "    ", style)
        for line in excerpt(failure.message, MESSAGE_LINES, columns=2000):
            yield from _paragraph(line, width, "    ", "    ")
        for name, value in phrases.failure_details(result, failure):
            yield from _paragraph(value, width, f"    {name}: ", "      ")
        for line in excerpt(failure.trace, TRACE_LINES):
            yield Text(f"    | {line}".rstrip(), "dim")


def _bullets(title: str, items: Sequence[str], width: int) -> Iterator[Text]:
    if items:
        yield Text(title, "bold")
    for item in items:
        yield from _paragraph(item, width, "  - ", "    ")


def _to_paste(result: Result, width: int) -> Iterator[Text]:
    if result.reach and result.reach.unexcused:
        yield from _paragraph(reach.HOW_TO_ACCEPT, width, rest="")
        yield Text()
        yield Text(reach.to_paste(result.reach.unexcused))


def _verdict(result: Result, width: int) -> Iterator[Text]:
    for name, value in phrases.setting(result):
        yield from _paragraph(value, width, f"{name}: ")
    yield Text()
    yield from _paragraph(result.summary, width, rest="")
    # Never wrapped, so that the last line is the whole verdict.
    style = f"bold {_STYLES[TONES[result.verdict]]}"
    yield Text(f"Verdict: {one_line(phrases.verdict(result))}", style)
