"""From a request to a patched source: the steps that `run` and `shell` share."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from netvet.host.arch import host_arch
from netvet.host.progress import Progress
from netvet.host.requirements import require
from netvet.kernel.apply import Applied, apply_patches
from netvet.kernel.bases import default_base, open_base
from netvet.kernel.build import Builder
from netvet.kernel.config import load_config
from netvet.kernel.sandbox import require_sandbox
from netvet.model.result import BaseInfo, SeriesInfo
from netvet.model.series import Series
from netvet.series.load import load_series
from netvet.vm import virtme
from netvet.workflows.request import KernelRequest


@dataclass(frozen=True)
class Source:
    base: BaseInfo
    series: tuple[SeriesInfo, ...]
    applied: Applied
    builder: Builder


def load_stack(request: KernelRequest, progress: Progress) -> list[Series]:
    stack = [load_series(spec, revision=request.revision) for spec in request.series]
    for series in stack:
        for note in series.notes:
            progress.note(note)
    return stack


def prepare(request: KernelRequest, stack: Sequence[Series], progress: Progress) -> Source:
    arch = host_arch()
    config = load_config(arch, request.kconfig)
    spec = request.base or default_base(stack)
    require("build", "boot")
    if request.vm == "virtme-ng":
        virtme.find_vng()
    sandbox = request.sandbox and any(series.remote for series in stack)
    if sandbox:
        require_sandbox()
    tree = open_base(spec, progress)
    progress.say(f"Base: {tree.info.spec}")

    applied = apply_patches(
        tree, [p for series in stack for p in series.patches], fuzz=request.fuzz
    )
    outcomes = iter(applied.patches)
    infos = tuple(
        SeriesInfo(
            name=series.name,
            title=series.title,
            version=series.version,
            posted=series.posted,
            patches=tuple(islice(outcomes, len(series.patches))),
        )
        for series in stack
    )
    return Source(tree.info, infos, applied, Builder(tree, config, arch, progress, sandbox=sandbox))
