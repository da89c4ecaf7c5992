"""From a request to a patched source: the steps that `run` and `shell` share."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from netvet.host.arch import host_arch
from netvet.host.progress import Progress
from netvet.kernel.apply import Applied, apply_patches
from netvet.kernel.bases import default_base, open_base
from netvet.kernel.config import Config, declared, load_config
from netvet.kernel.selftests import Selftest, with_options
from netvet.kernel.tree import Tree
from netvet.model.result import BaseInfo, SeriesInfo
from netvet.model.series import Series
from netvet.series.load import load_series
from netvet.workflows.lab import Builds, Lab
from netvet.workflows.request import KernelRequest


@dataclass(frozen=True)
class Source:
    base: BaseInfo
    series: tuple[SeriesInfo, ...]
    applied: Applied
    tree: Tree
    builds: Builds
    sandbox: bool


def load_stack(request: KernelRequest, progress: Progress) -> list[Series]:
    stack = [load_series(spec, revision=request.revision) for spec in request.series]
    for series in stack:
        for note in series.notes:
            progress.note(note)
    return stack


def config_for(request: KernelRequest) -> Config:
    return load_config(host_arch(), request.kconfig, request.profile)


def prepare(
    request: KernelRequest,
    stack: Sequence[Series],
    lab: Lab,
    progress: Progress,
    selftests: Sequence[Selftest] = (),
) -> Source:
    config = config_for(request)
    tree = open_base(request.base or default_base(stack), progress)
    progress.say(f"Base: {tree.info.spec}")
    sandbox = request.sandbox and any(series.remote for series in stack)

    applied = apply_patches(
        tree, [p for series in stack for p in series.patches], fuzz=request.fuzz
    )
    config = with_options(config, selftests, tree, applied.overlay)
    config = config.with_new_options(_new_options(tree, applied))
    builds = lab.builds(tree, config, sandbox=sandbox)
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
    return Source(tree.info, infos, applied, tree, builds, sandbox)


def _new_options(tree: Tree, applied: Applied) -> set[str]:
    files = {path: blob for path, blob in applied.overlay.items() if "Kconfig" in path}
    before = b"\n".join(blob.data for blob in map(tree.read, files) if blob)
    return declared(b"\n".join(blob.data for blob in files.values() if blob)) - declared(before)
