"""From a request to a patched source: the steps that `run` and `shell` share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from netvet.compare.source import KernelSource
from netvet.errors import InputError
from netvet.host.arch import arch_named
from netvet.host.progress import Progress
from netvet.kernel.apply import Applied, Overlay, apply_patches
from netvet.kernel.bases import default_base, open_base, split_remote
from netvet.kernel.config import Config, Options, declared, load_config
from netvet.kernel.selftests import Selftest, with_options
from netvet.kernel.tree import Tree
from netvet.model.note import Note, Notice
from netvet.model.request import KernelRequest
from netvet.model.result import SeriesInfo
from netvet.model.series import Patch, Series
from netvet.runner.protocol import Runner
from netvet.series.hunks import read_hunks
from netvet.series.stack import load_several


@dataclass(frozen=True)
class Prepared:
    base: KernelSource
    patched: KernelSource
    series: tuple[SeriesInfo, ...]
    applied: Applied
    sandbox: bool
    config: Config


def load_stack(request: KernelRequest, progress: Progress) -> list[Series]:
    stack = load_several(request.series, revision=request.revision)
    for note in notes_on(stack):
        progress.tell(note)
    return stack


def notes_on(stack: Sequence[Series]) -> list[Note]:
    return [Notice.READING_SERIES(choice=choice) for series in stack for choice in series.notes]


def config_for(request: KernelRequest) -> Config:
    arch = arch_named(request.arch)
    config = load_config(arch, request.kconfig, request.profile, inspectable=request.inspectable)
    return replace(config, llvm=request.llvm)


def prepare(
    request: KernelRequest,
    stack: Sequence[Series],
    runner: Runner,
    progress: Progress,
    selftests: Sequence[Selftest] = (),
    *,
    to_compare: bool = True,
    tree: Tree | None = None,
    against: Sequence[Series] = (),
    options: Options | None = None,
) -> Prepared:
    """`to_compare` refuses a stack that would leave the base to be compared with itself.

    The base gets the series in `against`, and both kernels get `options`.
    """
    config = config_for(request)
    config = replace(config, user=config.user | (options or {}))
    spec = request.base or default_base(stack)
    tree = tree or open_base(spec, progress)
    progress.say(f"Base: {tree.info.spec}")
    sandbox = request.sandbox and any(series.remote for series in (*stack, *against))

    patches = [patch for series in stack for patch in series.patches]
    applied = apply_patches(tree, patches, fuzz=request.fuzz)
    if untested := _untested(patches, applied, spec, tree):
        if to_compare:
            raise InputError(untested)
        progress.tell(Notice.NOTHING_TO_TEST(why=untested))
    config = with_options(config, selftests, tree, applied.overlay)
    older = _older_revision(tree, against, applied, fuzz=request.fuzz)
    config = config.with_new_options(_added_by(applied.overlay, tree) | _added_by(older, tree))
    builds = runner.builds(tree, config, sandbox=sandbox)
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
    base, patched = KernelSource(tree, builds, older), KernelSource(tree, builds, applied.overlay)
    return Prepared(base, patched, infos, applied, sandbox, config)


def _older_revision(tree: Tree, stack: Sequence[Series], newer: Applied, *, fuzz: bool) -> Overlay:
    older = apply_patches(tree, [patch for series in stack for patch in series.patches], fuzz=fuzz)
    if older.conflict:
        raise InputError(f"--against does not apply to {tree.info.spec}: {older.conflict.message}")
    if stack and not newer.conflict and older.overlay == newer.overlay:
        raise InputError("nothing is left to test: both revisions give the same source")
    return older.overlay


def _untested(patches: Sequence[Patch], applied: Applied, spec: str, tree: Tree) -> str | None:
    """Why a verdict on the patched source would say nothing of the patches."""
    if applied.conflict or not patches:
        return None
    outcomes = zip(patches, applied.patches, strict=True)
    skipped = [patch for patch, info in outcomes if info.status == "already applied"]
    if len(skipped) == len(patches):
        what = f"all {len(patches)} patches" if patches[1:] else "the patch"
        doubt = "" if all(patch.author for patch in patches) else ", or the diff is reversed"
        return (
            f"nothing is left to test: the base already has {what}{doubt}. "
            f"Choose a base from before the change{_older(spec, tree, len(patches))}"
        )
    if not applied.overlay:
        return "nothing is left to test: the patches cancel out, and leave the base as it is"
    for patch in skipped:
        # That lines are absent does not show that anyone ever removed them.
        if not patch.author and not any(hunk.marked(b"+") for hunk in read_hunks(patch.diff)):
            return (
                f'"{patch.subject}" would not be tested: the diff is reversed, or the base '
                "already has it. Make it again, or leave it out"
            )
    return None


def _older(spec: str, tree: Tree, commits: int) -> str:
    """An author's own tree often has the series as its last commits."""
    if not tree.info.commit or split_remote(spec):
        return " with --base"
    is_head = Path(spec).expanduser().exists()
    return f", such as --base {spec}{'@HEAD' if is_head else ''}~{commits}"


def _added_by(overlay: Overlay, tree: Tree) -> set[str]:
    files = {path: blob for path, blob in overlay.items() if "Kconfig" in path}
    before = b"\n".join(blob.data for blob in map(tree.read, files) if blob)
    return declared(b"\n".join(blob.data for blob in files.values() if blob)) - declared(before)
