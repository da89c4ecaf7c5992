"""The parts that the terminal's short and full reports share."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from netvet.model.result import Failure, Result
from netvet.report import phrases, reach
from netvet.report.columns import table_lines
from netvet.report.rows import TONES, Group, Tone
from netvet.report.text import excerpt, one_line, printable, wrap

MESSAGE_LINES = 12

STYLES: dict[Tone, str] = {
    "good": "green",
    "bad": "bold red",
    "warn": "yellow",
    "plain": "",
    "quiet": "dim",
}
_LINE_STYLES = {"heading": "bold", "case": "bold", "row": "", "note": "dim"}


def paragraph(
    text: str, width: int, first: str = "", rest: str = "  ", style: str = ""
) -> list[Text]:
    return [Text(line, style) for line in wrap(text, width, first, rest)]


def table(result: Result, cases: Sequence[Group], width: int) -> Iterator[Text]:
    for line in table_lines(result, width, cases=cases):
        yield Text.assemble((line.text, _LINE_STYLES[line.kind]), (line.outcome, STYLES[line.tone]))


def failure(result: Result, one: Failure, width: int, trace_lines: int) -> Iterator[Text]:
    yield from paragraph(phrases.failure_name(one), width, "  ", "    ", STYLES[TONES[one.blame]])
    for line in excerpt(one.message, MESSAGE_LINES, columns=2000):
        yield from paragraph(line, width, "    ", "    ")
    for name, value in phrases.failure_details(result, one):
        if value == one.repeat:
            yield repeat(value)
        else:
            yield from paragraph(value, width, f"    {name}: ", "      ")
    for line in excerpt(one.trace, trace_lines):
        yield Text(f"    | {line}".rstrip(), "dim")


def repeat(command: str) -> Text:
    """Wrapped, it could not be pasted."""
    return Text(f"    Repeat: {printable(command)}")


def bullets(title: str, items: Sequence[str], width: int) -> Iterator[Text]:
    if items:
        yield Text(title, "bold")
    for item in items:
        yield from paragraph(item, width, "  - ", "    ")


def to_paste(result: Result, width: int) -> Iterator[Text]:
    if result.reach and result.reach.unexcused:
        yield from paragraph(reach.HOW_TO_ACCEPT, width, rest="")
        yield Text()
        yield Text(reach.to_paste(result.reach.unexcused))


def verdict_style(result: Result) -> str:
    return f"bold {STYLES[TONES[result.verdict]]}"


def verdict(result: Result) -> Text:
    """Never wrapped, so that the last line is the whole verdict."""
    return Text(f"Verdict: {one_line(phrases.verdict(result))}", verdict_style(result))
