"""A series as steps: each patch with the source before and after it."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from netvet.check.result import CannotRun, Finding
from netvet.kernel.apply import Overlay, apply_patches
from netvet.kernel.tree import Blob, Tree
from netvet.model.result import PatchInfo
from netvet.model.series import Patch

_OBSTACLES = {
    "already applied": "the base has this patch already; choose an older one with --base",
    "conflict": "the patch does not apply",
    "not tried": "an earlier patch does not apply",
}


class State(Tree):
    """The base with some of the patches."""

    def __init__(self, base: Tree, overlay: Overlay) -> None:
        self._base = base
        self.overlay = overlay

    def read(self, path: str) -> Blob | None:
        return self.overlay[path] if path in self.overlay else self._base.read(path)

    def check_out(self, target: Path, memory: Path) -> None:
        raise TypeError("a build tree takes the base and the overlay")

    def texts(self, paths: Iterable[str]) -> dict[str, str]:
        """Of those paths that exist."""
        return {p: blob.data.decode(errors="replace") for p in paths if (blob := self.read(p))}


@dataclass(frozen=True)
class Step:
    number: int
    patch: Patch
    before: State
    after: State
    obstacle: str | None
    """Why the patch changes nothing here, so that `after` says nothing about it."""

    @property
    def c_files(self) -> list[str]:
        return [path for path in self.patch.files if path.endswith((".c", ".h"))]

    def c_texts(self) -> tuple[dict[str, str], dict[str, str]]:
        """The patch's C files before it and after it."""
        if self.obstacle:
            raise CannotRun(self.obstacle)
        return self.before.texts(self.c_files), self.after.texts(self.c_files)


def take_steps(
    base: Tree, patches: Sequence[Patch], infos: Sequence[PatchInfo], *, fuzz: bool
) -> list[Step]:
    """`infos` is from applying all of the patches."""
    steps, state = [], State(base, {})
    for number, (patch, info) in enumerate(zip(patches, infos, strict=True), 1):
        obstacle = _OBSTACLES.get(info.status)
        change = {} if obstacle else apply_patches(state, [patch], fuzz=fuzz).overlay
        steps.append(Step(number, patch, state, State(base, state.overlay | change), obstacle))
        state = steps[-1].after
    return steps


def with_excerpts(findings: Iterable[Finding], texts: dict[str, str]) -> list[Finding]:
    lines = {path: text.split("\n") for path, text in texts.items()}

    def excerpt(finding: Finding) -> str:
        at = finding.line or 0
        return "".join(lines.get(finding.file or "", [])[at - 1 : at]).strip()

    return [finding.model_copy(update={"excerpt": excerpt(finding)}) for finding in findings]


def new_findings(before: Sequence[Finding], after: Sequence[Finding]) -> list[Finding]:
    """Those that the parent lacks. One that only moves, even to another file, is not new."""

    def gist(finding: Finding) -> str:
        return re.sub(r"\b(0x[0-9a-f]+|\d+)\b", "", finding.message)

    def exact(finding: Finding) -> object:
        return gist(finding), finding.excerpt or (finding.file, finding.line)

    # Exact matches go first, so that of two alike it is the new one that remains.
    return _without(_without(after, before, exact), _without(before, after, exact), gist)


def _without(
    these: Sequence[Finding], those: Sequence[Finding], key: Callable[[Finding], object]
) -> list[Finding]:
    spare = Counter(map(key, those))
    kept = []
    for finding in these:
        spare[key(finding)] -= 1
        if spare[key(finding)] < 0:
            kept.append(finding)
    return kept
