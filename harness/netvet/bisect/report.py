"""A bisect's result as JSON, as a page, as a log for `git bisect replay` and as text."""

from dataclasses import dataclass
from pathlib import Path

from netvet.model.bisect import BisectResult, Step
from netvet.report import figures, reach
from netvet.report.plots import place
from netvet.report.store import as_json, write_files
from netvet.report.text import count, one_line

LISTED = 30
"""Candidates on the terminal. The files have them all."""

_HEADINGS = {
    "found": ("FOUND", "plain"),
    "several": ("SEVERAL CANDIDATES", "warn"),
    "unfinished": ("UNFINISHED", "warn"),
    "stopped": ("NOTHING TO HUNT", "warn"),
}
_TONES = {"good": "good", "bad": "bad", "skip": "quiet", None: "quiet"}


@dataclass(frozen=True)
class Dot:
    step: Step
    x: float
    y: float | None
    label: str


@dataclass(frozen=True)
class Plot:
    """The steps stand evenly apart, as by their true places most would crowd round the answer."""

    title: str
    dots: list[Dot]
    ticks: list[tuple[float, str]]


def write_bisect(result: BisectResult, out: Path) -> None:
    write_files(out, {"bisect.json": as_json(result)})
    write_files(out, {"bisect.log": replay_log(result), "bisect.html": render(result)})


def render(result: BisectResult) -> str:
    from netvet.report.page import template

    heading, tone = _HEADINGS[result.outcome]
    return template("netvet.bisect", "bisect.html").render(
        result=result,
        heading=heading,
        tone=tone,
        tones=_TONES,
        plot=_plot(result),
        reach_lead=_reach_lead(result),
        unlikely=set(result.candidates) - set(result.likely),
    )


def replay_log(result: BisectResult) -> str:
    """Leaves git at the same answer, or where it can go on."""
    terms = {"bad": "broken", "good": "fixed"} if result.fix else {"good": "good", "bad": "bad"}
    old_mark = next(iter(terms))
    named = "'--term-old=broken' '--term-new=fixed' " * result.fix
    lines = [f"git bisect start {named}'{result.new}' '{result.old}' '--'"]
    # git remembers only the last new commit that it is told of, so the oldest comes last.
    for step in sorted(result.steps, key=lambda step: -step.position):
        before_the_range = not step.position and step.mark != old_mark
        if step.mark and not step.overruled and not before_the_range:
            term = terms.get(step.mark, "skip")
            lines.append(f"# {term}: [{step.commit}] {one_line(step.subject)}")
            lines.append(f"git bisect {term} {step.commit}")
    return "\n".join(lines) + "\n"


def summary_lines(result: BisectResult) -> list[str]:
    lines = [f"{count(len(result.steps), 'step')} in {count(result.commits, 'commit')}:"]
    for step in sorted(result.steps, key=lambda step: step.position):
        lines.append(f"  {step.commit[:12]} {step.mark or '-':4} {one_line(step.subject)}")
    lines += ["", one_line(result.summary)]
    if not result.first_bad:
        shown = result.candidates
        if len(shown) > LISTED:
            shown = (result.likely or shown)[:LISTED]
        lines += [f"  {commit[:12]} {one_line(result.subjects[commit])}" for commit in shown]
        if more := len(result.candidates) - len(shown):
            lines.append(f"  and {more} more, in bisect.json")
    if result.reach:
        lines += ["", one_line(f"{_reach_lead(result)}{reach.share(result.reach)}.")]
        lines += [
            f"  {one_line(each)}" for each in reach.details(result.reach, reach.FEW_FUNCTIONS)
        ]
    return [*lines, "", one_line(result.fixes)] if result.fixes else lines


def _reach_lead(result: BisectResult) -> str:
    case = result.symptom.case if result.symptom else None
    return f"Reach of this commit{f' in {case.label}' if case else ''}: "


def _plot(result: BisectResult) -> Plot | None:
    symptom = result.symptom
    levels = [step.level for step in result.steps if step.level is not None]
    if not symptom or not symptom.case or not levels:
        return None
    unit = symptom.metric.unit if symptom.metric else "share"
    low, high = (min(levels), max(levels)) if symptom.metric else (0.0, 1.0)

    def height(level: float) -> float:
        return place(0.9 * (1 - (level - low) / (high - low)) if high > low else 0.5)

    ordered = sorted(result.steps, key=lambda step: step.position)
    dots = [
        Dot(
            step,
            x=place((at + 0.5) / len(ordered)),
            y=None if step.level is None else height(step.level),
            label=figures.amount(step.level, unit),
        )
        for at, step in enumerate(ordered)
    ]
    what = f"{symptom.metric.name} ({unit})" if symptom.metric else "Boots that fail"
    ticks = [
        (height(level), figures.amount(level, unit)) for level in (low, (low + high) / 2, high)
    ]
    return Plot(f"{what} in {symptom.case.label}", dots, ticks)
