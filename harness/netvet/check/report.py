"""What `netvet check` prints. The verdict comes last, where the eye lands."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.text import Text

from netvet.check.result import CheckResult, Finding, Review
from netvet.report.text import count, excerpt, wrap

MAX_WIDTH = 100
EXCERPT_LINES = 4

_STYLES = {"fail": "bold red", "not run": "bold yellow", "warn": "yellow", "pass": "green"}
_INDENT = " " * 11


def print_review(review: Review, console: Console) -> None:
    width = min(console.width, MAX_WIDTH)
    titles = {None: f"{review.title} (v{review.version})"} | {
        number: f"{number}/{len(review.patches)} {patch.subject}"
        for number, patch in enumerate(review.patches, 1)
    }
    lines = []
    for number, title in titles.items():
        lines += [Text(), *(Text(line, "bold") for line in wrap(title, width))]
        lines += _section([one for one in review.checks if one.patch == number], width)
    lines += [Text(), *map(Text, wrap(_summary(review), width, rest=""))]
    style = _STYLES.get(review.verdict, _STYLES["not run"])
    lines.append(Text(f"Verdict: {review.verdict.upper()}", f"bold {style}"))
    console.print(Text("\n").join(lines), soft_wrap=True)


def _section(outcomes: Sequence[CheckResult], width: int) -> Iterator[Text]:
    if passed := [outcome.check for outcome in outcomes if outcome.status == "pass"]:
        yield from _entry("pass", ", ".join(passed), width)
    skips = [f"{one.check} ({one.note})" for one in outcomes if one.status == "skip"]
    if skips:
        yield from _entry("skip", ", ".join(skips), width)
    # One cause can stop many checks.
    checks: dict[Finding, list[str]] = defaultdict(list)
    for outcome in outcomes:
        for finding in outcome.findings:
            checks[finding].append(outcome.check)
    for finding, names in checks.items():
        place = ":".join(str(part) for part in (finding.file, finding.line) if part)
        parts = (", ".join(dict.fromkeys(names)), place, finding.message)
        yield from _entry(finding.level, ": ".join(filter(None, parts)), width)
        for line in excerpt(finding.excerpt, EXCERPT_LINES):
            yield Text(f"{_INDENT}| {line}", "dim")


def _entry(status: str, text: str, width: int) -> list[Text]:
    lead = f"  {status}".ljust(len(_INDENT))
    lines = [Text(line) for line in wrap(text, width, lead, _INDENT)]
    lines[0].stylize(_STYLES.get(status, "dim"), 0, len(lead))
    return lines


def _summary(review: Review) -> str:
    levels = Counter(finding.level for outcome in review.checks for finding in outcome.findings)
    text = f"{count(levels['fail'], 'failure')} and {count(levels['warn'], 'warning')}"
    text += f" on {review.base.spec}."
    unanswered = dict.fromkeys(
        outcome.check
        for outcome in review.checks
        if any(finding.level == "not run" for finding in outcome.findings)
    )
    return text + (f" Not run in full: {', '.join(unanswered)}." if unanswered else "")
