"""The series that are carried along, each alone on tonight's tree."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from netvet.errors import MachineError, NetvetError
from netvet.host.progress import Progress
from netvet.kernel.apply import apply_patches
from netvet.kernel.tree import Tree
from netvet.model.base import format_value
from netvet.model.night import Carried, SeriesStatus
from netvet.model.request import RunRequest
from netvet.model.series import Series
from netvet.series.load import load_series
from netvet.validate.command import validate

_STATUS: dict[str, SeriesStatus] = {"pass": "holds", "fail": "fails", "undecided": "undecided"}

#: A series as the user named it -> the series, or why a service did not serve it
CarriedSeries = dict[str, Series | str]


def load_carried(names: Sequence[str]) -> CarriedSeries:
    carried: CarriedSeries = {}
    for name in names:
        try:
            carried[name] = load_series(name)
        except MachineError as error:
            carried[name] = str(error)
    return carried


def carry(
    carried: CarriedSeries,
    earlier: Sequence[Carried],
    request: RunRequest,
    tree: Tree,
    out: Path,
    progress: Progress,
    *,
    measure: bool,
) -> Iterator[Carried]:
    """Without `measure`, as on a tree that is broken, they are only applied."""
    statuses = {series.name: series.status for series in earlier}
    for number, (name, series) in enumerate(carried.items(), 1):
        progress.say(f"Series {name}")
        folder = f"series/{number}"
        try:
            if isinstance(series, str):
                raise MachineError(series)
            status, message = _apply(series, tree, fuzz=request.kernels.fuzz)
            if measure and status == "undecided":
                status, message = _validate(name, request, tree, out / folder, progress)
        except NetvetError as error:
            status, message = "undecided", str(error)
        yield Carried(
            name=name,
            status=status,
            changed=statuses.get(name) != status,
            message=message,
            folder=folder if (out / folder / "report.html").exists() else "",
        )


def _apply(series: Series, tree: Tree, *, fuzz: bool) -> tuple[SeriesStatus, str]:
    applied = apply_patches(tree, series.patches, fuzz=fuzz)
    if all(patch.status == "already applied" for patch in applied.patches):
        return "upstream", "The tree has all its patches."
    if applied.conflict:
        return "conflicts", applied.conflict.message
    return "undecided", "It applies, but the tree cannot be tested."


def _validate(
    name: str, request: RunRequest, tree: Tree, out: Path, progress: Progress
) -> tuple[SeriesStatus, str]:
    kernels = replace(request.kernels, series=(name,), base=tree.info.spec)
    argv = ["run", name, *_options(request)]
    result, _ = validate(replace(request, kernels=kernels, out=out, argv=argv), progress)
    return _STATUS[result.verdict], result.summary


def _options(request: RunRequest) -> Iterator[str]:
    """Those of `netvet run` that repeat the series' run."""
    kernels = request.kernels
    flags = {"strict": request.strict, "fuzz": kernels.fuzz, "no-sandbox": not kernels.sandbox}
    yield from (f"--{name}" for name, given in flags.items() if given)
    yield from ("-k", request.expression) if request.expression else ()
    yield from (f"--scenarios={path}" for path in request.scenarios)
    yield from (f"--kconfig={path}" for path in kernels.kconfig)
    for scenario, asked in request.sweeps.items():
        for name, values in asked.items():
            yield f"--param={scenario}.{name}={','.join(map(format_value, values))}"
    yield from [f"--rounds={request.rounds}"] if request.rounds else ()
    yield from ["--profile=debug"] if kernels.profile == "debug" else ()
    yield from (f"--vm={kernels.vm}", f"--accel={kernels.accel}")
