"""`report.txt`: the table to paste into a cover letter or a commit message.

Foreign text never starts a line, where git would take `---`, `diff -` or `#` for its own.
"""

from collections.abc import Sequence

from rich.cells import cell_len

from netvet.model.result import Result
from netvet.report import phrases, reach
from netvet.report.columns import table_lines
from netvet.report.rows import legend
from netvet.report.text import excerpt, wrap

WIDTH = 72


def render(result: Result) -> str:
    claims = [f"{c.status}: {c.label}: {c.message}" for c in result.claims]
    failures = [
        f"{phrases.failure_name(failure)}: {' '.join(excerpt(failure.message, 4))}"
        for failure in phrases.failures(result)
    ]
    setting = [*phrases.setting(result), ("Host", phrases.host_line(result))]
    if result.method:
        setting.append(("Method", result.method))
    sections = (
        _wrap(f"netvet {result.netvet}: {phrases.verdict(result)}. {result.summary}"),
        _table(result),
        wrap(legend(result), WIDTH, rest="") if result.comparisons else [],
        _bullets("Claims", claims),
        _bullets("Failures", failures),
        _bullets("Behaviour", phrases.behaviour(result)),
        _bullets("Reach", reach.details(result.reach, reach.FEW_FUNCTIONS)),
        _bullets("Undecided", result.undecided),
        _bullets("Notes", phrases.remarks(result)),
        [line for name, value in setting for line in _wrap(f"{name}: {value}")],
    )
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def _wrap(text: str, first: str = "", rest: str = "  ") -> list[str]:
    return wrap(text, WIDTH, first, rest, hard=True)


def _bullets(title: str, items: Sequence[str]) -> list[str]:
    lines = [line for item in items for line in _wrap(item, " - ", "   ")]
    return [f"{title}:", *lines] if lines else []


def _table(result: Result) -> list[str]:
    lines = []
    for line in table_lines(result, WIDTH, margin=" ", hard=True):
        text = line.text + line.outcome
        lines += [text] if cell_len(text) <= WIDTH else _wrap(text, "   ", "   ")
    if not lines:
        return []
    rule = " " + "-" * (max(map(cell_len, lines)) - 1)
    return [lines[0], rule, *lines[1:], rule]
