"""A night in words and as tests. The words quote foreign text, so callers escape them."""

from netvet.model.night import Carried, Cell, Finding, Night
from netvet.report.checks import Check, Status
from netvet.report.text import count, one_line

_SERIES = {
    "holds": "applies and holds",
    "fails": "applies, but fails",
    "undecided": "is undecided",
    "conflicts": "conflicts",
    "upstream": "is now upstream",
}
_STATUS: dict[str, Status] = {
    "new": "fail",
    "unclear": "error",
    "recovered": "pass",
    "holds": "pass",
}


def finding_name(finding: Finding) -> str:
    """For example `regression of rtt_p50 in tap_shaping qdisc=sfq`."""
    if finding.kind == "build":
        return "build failure"
    what = f"{finding.kind} of {finding.metric}" if finding.metric else finding.kind
    if not finding.cases:
        return f"{what} at boot"
    others = len(finding.cases) - 1
    return f"{what} in {finding.cases[0].label}" + f" and {count(others, 'other')}" * bool(others)


def culprit(finding: Finding) -> str:
    """What is known of the commit to blame, in a sentence or none."""
    earlier = "".join(f" Earlier, {commit[:12]}." for commit in finding.earlier_commits)
    if finding.commit:
        return f'First bad commit: {finding.commit[:12]} ("{finding.subject}").{earlier}'
    if not finding.before:
        return ""
    between = f"It came in {finding.before[:12]}..{finding.bad[:12]}."
    return f"{between} {finding.bisect_summary}".rstrip() + earlier


def standing(finding: Finding) -> str:
    if finding.status == "known":
        return f"Known since night {finding.since}"
    return finding.status.capitalize()


def finding_line(finding: Finding) -> str:
    return f"{standing(finding)}: {finding_name(finding)}. {culprit(finding)}".rstrip()


def series_state(series: Carried) -> str:
    return f"Series {series.name} {_SERIES[series.status]}"


def series_line(series: Carried) -> str:
    return f"{series_state(series)}: {series.message}"


def is_failing(night: Night, cell: Cell) -> bool:
    """Whether the case failed or was too slow tonight, known or not."""
    return bool(cell.failed) or any(
        finding.metric and finding.status != "recovered" and finding.cases[0].label == cell.label
        for finding in night.findings
    )


def night_checks(night: Night) -> list[Check]:
    """Tests beside those of the night's result. Only what fails the night is red."""
    found = [
        (f"night {f.since}: {finding_name(f)}", _STATUS.get(f.status, "skip"), finding_line(f))
        for f in night.findings
    ]
    for series in night.series:
        status: Status = "fail" if series.newly_fails else _STATUS.get(series.status, "skip")
        found.append((f"series {series.name}", status, series_line(series)))
    return [Check("run", one_line(name), status, one_line(text)) for name, status, text in found]
