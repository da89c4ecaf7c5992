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
from netvet.series.hunks import Hunk, read_hunks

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
        return self.texts(self.c_files)

    def texts(self, paths: Sequence[str]) -> tuple[dict[str, str], dict[str, str]]:
        """Before the patch and after it."""
        if self.obstacle:
            raise CannotRun(self.obstacle)
        return self.before.texts(paths), self.after.texts(paths)

    def added_lines(self, path: str) -> set[int]:
        """By their numbers in the patched file."""
        blob = self.after.read(path)
        lines = blob.data.split(b"\n") if blob else []
        hunks = (hunk for hunk in read_hunks(self.patch.diff) if hunk.path == path)
        return {number for hunk in hunks for number in _landed(hunk, lines)}


def _landed(hunk: Hunk, lines: list[bytes]) -> list[int]:
    """The numbers of a hunk's added lines. It may have applied at an offset, or with fuzz."""
    result = [line for line in hunk.lines if not line.startswith(b"-")]
    added = [at for at, line in enumerate(result) if line.startswith(b"+")]
    if not added:
        return []

    def fit(start: int) -> tuple[int, int]:
        pairs = enumerate(result, start)
        alike = sum(lines[at : at + 1] == [line[1:]] for at, line in pairs if at >= 0)
        return alike, -abs(start + 1 - hunk.new_start)

    first = result[added[0]][1:]
    starts = [at - added[0] for at, line in enumerate(lines) if line == first]
    start = max(starts, key=fit, default=hunk.new_start - 1)
    return [start + at + 1 for at in added]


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


def written_findings(
    step: Step, before: Sequence[Finding], after: Sequence[Finding]
) -> list[Finding]:
    """Those on lines that the patch adds, edits or moves, or else those that a copy brings."""
    added = {path: step.added_lines(path) for path in {one.file for one in after} if path}
    written = [one for one in after if one.line in added.get(one.file or "", ())]
    return written or (new_findings(before, after) if len(after) > len(before) else [])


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
