"""Choosing the cases of a run."""

import difflib
from collections.abc import Iterable, Sequence
from fnmatch import fnmatch

from netvet.errors import InputError
from netvet.model import metrics
from netvet.model.base import Case, format_params, format_value, parse_value
from netvet.model.plan import PlannedCase
from netvet.model.series import Claim, Sweeps, Target
from netvet.runner.collect import Available

_NOT_KERNEL_CODE = ("Documentation/", "tools/", "MAINTAINERS")


def code(paths: Iterable[str]) -> list[str]:
    return sorted(path for path in paths if not path.startswith(_NOT_KERNEL_CODE))


def summarised(cases: Sequence[Case], others: Sequence[Case]) -> str:
    """A scenario's name stands for its cases, unless some of them are among the `others`."""
    partly = {case.scenario for case in others}
    return ", ".join(dict.fromkeys(c.label if c.scenario in partly else c.scenario for c in cases))


def _unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    names = list(dict.fromkeys(known))
    if near := difflib.get_close_matches(name, names, n=1):
        return InputError(f"there is no {what} {name!r}; did you mean {near[0]}?")
    return InputError(f"there is no {what} {name!r}; there are: {', '.join(names) or 'none'}")


def _cases_of(
    scenario: str, names: Iterable[str], available: Sequence[Available]
) -> list[Available]:
    cases = [one for one in available if one.case.scenario == scenario]
    if not cases:
        raise _unknown("scenario", scenario, (one.case.scenario for one in available))
    for name in names:
        if name not in (known := cases[0].case.params | cases[0].optional):
            raise _unknown(f"{scenario} parameter", name, known)
    return cases


def check_sweeps(sweeps: Sweeps, defaults: Sequence[Available]) -> None:
    """A value must be of the same kind as the scenario's own."""
    for scenario, asked in sweeps.items():
        first = _cases_of(scenario, asked, defaults)[0]
        example = first.optional | first.case.params
        for name, values in asked.items():
            kinds = (int, float) if type(example[name]) is float else (type(example[name]),)
            if wrong := [value for value in values if type(value) not in kinds]:
                raise InputError(
                    f"{scenario}.{name} takes values like {format_value(example[name])}, "
                    f"not {format_value(wrong[0])!r}"
                )


def values_named(names: Sequence[str], available: Sequence[Available]) -> Sweeps:
    """The sweeps that it takes for these cases to exist."""
    asked: Sweeps = {}
    for scenario, *settings in filter(None, map(str.split, names)):
        given = [setting.partition("=") for setting in settings]
        cases = _cases_of(scenario, [name for name, _, _ in given], available)
        for name, _, word in given:
            usual = list(dict.fromkeys((one.optional | one.case.params)[name] for one in cases))
            if word not in map(format_value, usual):
                values = asked.setdefault(scenario, {}).setdefault(name, usual)
                values += {parse_value(word)} - set(values)
    return asked


def check_targets(
    targets: Iterable[Target], available: Sequence[Available], *, bundled_only: bool
) -> None:
    """A claim that no case could ever test must not pass for want of evidence."""
    known = [m.name for m in vars(metrics).values() if isinstance(m, metrics.Metric)]
    for target in targets:
        cases = _cases_of(target.scenario, target.where, available)
        if bundled_only and target.metric not in known:
            raise _unknown("metric", target.metric, known)
        if isinstance(target, Claim) and not any(target.covers(one.case) for one in cases):
            raise InputError(
                f"a claim is about {target.scenario} with {format_params(target.where)}, which is "
                "not among its cases; add the values with `params` or --param"
            )


def named_cases(available: Sequence[Available], expression: str) -> list[PlannedCase]:
    named = (one.case for one in available if one.named)
    cases = [PlannedCase(case, full=True, why="it was asked for", asked=True) for case in named]
    if not cases:
        names = ", ".join(dict.fromkeys(one.case.scenario for one in available))
        raise InputError(f"-k {expression!r} selects no scenario; there are: {names}")
    return cases


def relevant_cases(
    available: Sequence[Available], claims: Sequence[Claim], changed: Iterable[str]
) -> list[PlannedCase]:
    """Those that a claim names or a changed file touches. A file that none names selects all."""
    claimed = {claim.scenario for claim in claims}
    files = code(changed)
    unnamed = [path for path in files if not any(_touched(one, [path]) for one in available)]

    def why(one: Available) -> str:
        if touched := _touched(one, files):
            return f"it runs {touched[0]}"
        if one.case.scenario in claimed:
            return "a claim names its scenario"
        if not one.touches:
            return "it does not say which files it runs"
        if unnamed:
            return f"no scenario names {unnamed[0]}"
        return "" if files else "no changed file narrows the choice"

    return [PlannedCase(one.case, full=False, why=why(one)) for one in available if why(one)]


def _touched(one: Available, paths: Iterable[str]) -> list[str]:
    return sorted(path for path in paths if any(fnmatch(path, glob) for glob in one.touches))


def relevant_areas(areas: Sequence[Available], changed: Iterable[str]) -> list[PlannedCase]:
    """Each case of the generated sequences names its own files. A file of none selects all."""
    chosen: list[Available] = []
    for path in code(changed):
        chosen += [area for area in areas if _touched(area, [path])] or areas
    return [PlannedCase(one.case, full=False) for one in areas if one in chosen]
