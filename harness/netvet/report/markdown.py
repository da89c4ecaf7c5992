"""`report.md`, for pull requests and CI summaries."""

import re
from collections.abc import Iterable, Iterator, Sequence

from netvet.model.result import Result
from netvet.report import phrases, reach
from netvet.report.rows import groups, headings, legend
from netvet.report.text import excerpt, one_line

TRACE_LINES = 60

# An underscore within a word is no markup, and escaping those would spoil every metric's name.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&#$]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|^\d+[.)](?= |$)")
# Forges turn these into links and mentions, escaped or not, everywhere but in code.
_LINKED = re.compile(r"([^\s`|]*(?:@|://|www\.)[^\s`|]*)")


def render(result: Result) -> str:
    setting = [*phrases.setting(result), ("Host", phrases.host_line(result))]
    claims = [
        f"**{claim.status}**: {_escape(f'{claim.label}: {claim.message}')}"
        for claim in result.claims
    ]
    blocks = [
        f"# {_escape(phrases.verdict(result))}: {_escape(phrases.title(result))}",
        _escape(result.summary),
        _list(f"{name}: {_escape(value)}" for name, value in setting),
        *_section("Claims", [_list(claims)]),
        *_section("Measurements", _measurements(result)),
        *_section("Failures", _failures(result)),
        *_section("Behaviour", [_list(map(_escape, phrases.behaviour(result)))]),
        *_section("Reach", [_list(map(_escape, reach.details(result.reach)))]),
        *_section("Undecided", [_list(map(_escape, result.undecided))]),
        *_section("Notes", [_list(map(_escape, phrases.remarks(result)))]),
        *_section("To repeat this run", [_code([one_line(result.command)])]),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _escape(text: str) -> str:
    parts = _LINKED.split(one_line(text))
    return "".join(
        f"`{part}`" if index % 2 else _MARKUP.sub(_backslash, part)
        for index, part in enumerate(parts)
    )


def _backslash(match: re.Match[str]) -> str:
    """Goes before the last character, which in a list's `1.` is the one that counts."""
    return f"{match[0][:-1]}\\{match[0][-1]}"


def _list(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _code(lines: Sequence[str]) -> str:
    text = "\n".join(lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}" if text else ""


def _section(title: str, blocks: Iterable[str]) -> list[str]:
    body = list(filter(None, blocks))
    return [f"## {title}", *body] if body else []


def _measurements(result: Result) -> Iterator[str]:
    if not result.comparisons:
        return
    titles = headings(result)
    table = [
        ["case", "metric", *titles],
        ["---", "---", *("---" if title == "result" else "--:" for title in titles)],
    ]
    for case in groups(result):
        label = _escape(f"{case.label} ({case.boots})")
        for row in case.rows:
            *numbers, last = row.cells
            last = f"**{last}**" if row.tone in ("good", "bad") else last
            table.append(
                [label, _escape(row.name), *numbers, f"{last}; {row.note}" if row.note else last]
            )
            label = ""
    yield "\n".join(f"| {' | '.join(cells)} |" for cells in table)
    yield legend(result)
    if result.method:
        yield f"Method: {_escape(result.method)}"


def _failures(result: Result) -> Iterator[str]:
    for failure in phrases.failures(result):
        details = phrases.failure_details(result, failure)
        yield f"### {_escape(phrases.failure_name(failure))}"
        yield _escape(failure.message)
        yield _list(f"{name}: {_escape(value)}" for name, value in details)
        yield _code(excerpt(failure.trace, TRACE_LINES))
