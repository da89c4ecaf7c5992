"""`report.html`: one page that needs no script, font or other file."""

from dataclasses import dataclass
from functools import cache
from pathlib import PurePosixPath
from urllib.parse import quote

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined, Template

from netvet.model.base import format_params
from netvet.model.result import Result
from netvet.model.trial import Side, Trial
from netvet.report import callgrind, diff, figures, functions, moved, phrases, plots, reach, rows
from netvet.report.sweeps import sweeps
from netvet.report.text import count, excerpt, printable

TRACE_LINES = 400


@dataclass(frozen=True)
class Boot:
    side: Side
    round: int
    log: str
    trials: list[Trial]

    @property
    def trouble(self) -> list[str]:
        """Each outcome other than a pass, once."""
        return sorted({trial.outcome for trial in self.trials} - {"passed"})


@cache
def template(package: str, name: str) -> Template:
    """Every package's pages have the same escaping, filters and parts."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("netvet.report")]),
        autoescape=True,
        finalize=_finalize,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        amount=figures.amount,
        duration=figures.duration,
        link=_link,
        params=format_params,
        printable=printable,
        tone=rows.TONES.__getitem__,
        trace=lambda text: "\n".join(excerpt(text, TRACE_LINES, columns=2000)),
    )
    environment.globals.update(
        functions=functions,
        count=count,
        diff=diff,
        figures=figures,
        phrases=phrases,
        plots=plots,
        reach_words=reach,
    )
    return environment.get_template(name)


def render(result: Result) -> str:
    return template("netvet.report", "report.html").render(
        result=result,
        compared=rows.is_compared(result),
        headings=rows.headings(result),
        groups=rows.groups(result),
        moved=moved.rows(result),
        profiles=callgrind.profiles(result),
        legend=rows.legend(result),
        sweeps=sweeps(result),
        boots=_boots(result),
    )


def _finalize(value: object) -> object:
    """Autoescaping deals with markup. This deals with what is invisible, in every value."""
    rendered = hasattr(value, "__html__")  # a macro's output, whose own values have been here
    return printable(value) if isinstance(value, str) and not rendered else value


def _link(log: str) -> str:
    """A URL for a path within the result's folder, and none for any other."""
    path = PurePosixPath(log)
    if path.is_absolute() or ".." in path.parts or printable(log) != log:
        return ""
    return f"./{quote(log)}"


def _boots(result: Result) -> list[Boot]:
    found: dict[tuple[Side, int, str], list[Trial]] = {}
    for trial in result.trials:
        found.setdefault((trial.side, trial.round, trial.log), []).append(trial)
    return [Boot(*key, trials) for key, trials in found.items()]
