"""Applying patches. Only the files that they name are copied, so it takes no time and no lock."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from netvet.errors import InputError, MachineError
from netvet.host.process import attempt
from netvet.kernel.tree import Blob, Tree, read_blob, write_blob
from netvet.model.result import Failure, PatchInfo
from netvet.model.series import Patch
from netvet.series.diff import LOST_TABS, lost_tabs

#: path -> its content after the patches, or None if they delete it
Overlay = dict[str, Blob | None]

# No repository and no settings: the user's apply.* options must not change the result.
_PLAIN_GIT = {"GIT_DIR": "/dev/null", "GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}


@dataclass(frozen=True)
class Applied:
    overlay: Overlay
    patches: tuple[PatchInfo, ...]
    conflict: Failure | None


def apply_patches(tree: Tree, patches: Sequence[Patch], *, fuzz: bool = False) -> Applied:
    original = {path: tree.read(_inside(path)) for patch in patches for path in patch.files}
    infos: list[PatchInfo] = []
    conflict = None
    with tempfile.TemporaryDirectory(prefix="netvet-") as name:
        stage = Path(name)
        for path, blob in original.items():
            write_blob(stage / path, blob)
        for number, patch in enumerate(patches, 1):
            info = PatchInfo(subject=patch.subject, author=patch.author, files=patch.files)
            if conflict is None:
                info, conflict = _apply_one(stage, patch, info, number, fuzz)
            infos.append(info)
        written = (p for p in stage.rglob("*") if p.is_symlink() or p.is_file())
        if unlisted := {str(p.relative_to(stage)) for p in written} - original.keys():
            raise InputError(f"a diff writes {min(unlisted)}, which its headers do not name")
        after = {path: read_blob(stage / path) for path in original}
    overlay = {path: blob for path, blob in after.items() if blob != original[path]}
    return Applied(overlay, tuple(infos), conflict)


def _inside(path: str) -> str:
    if path.startswith("/") or {"..", ".git"} & set(path.split("/")):
        raise InputError(f"a patch names {path}, which is outside the kernel tree")
    return path


def _git_apply(stage: Path, patch: Patch, *options: str) -> tuple[bool, str]:
    argv = ["git", "apply", "--verbose", "--whitespace=nowarn", *options]
    done = attempt(argv, cwd=stage, env=_PLAIN_GIT, stdin=patch.diff)
    said = done.stderr.decode(errors="replace")
    if re.search(r"^(error|fatal): .*: No space left on device$", said, re.MULTILINE):
        raise MachineError(f"the disk that holds {stage.parent} is full; free some space")
    if broken := re.search(r"^error: (corrupt patch.*|No valid patches.*)", said, re.MULTILINE):
        raise InputError(f'git cannot read the diff of "{patch.subject}": {broken[1]}')
    return done.returncode == 0, said


def _apply_one(
    stage: Path, patch: Patch, info: PatchInfo, number: int, fuzz: bool
) -> tuple[PatchInfo, Failure | None]:
    applied, refusal = _git_apply(stage, patch)
    if applied:
        return info.model_copy(update={"status": "applied"}), None
    if _git_apply(stage, patch, "--reverse", "--check")[0]:
        return info.model_copy(update={"status": "already applied"}), None

    loosely, said = _git_apply(stage, patch, "-C1", *([] if fuzz else ["--check"]))
    if loosely and fuzz:
        return info.model_copy(update={"status": "applied", "fuzzed": _fuzzed(said)}), None
    if lost_tabs(patch.diff):
        raise InputError(f'patch {number} "{patch.subject}" does not apply: {LOST_TABS}')
    advice = "It applies with less context: try --fuzz." if loosely else "Rebase it, or see --base."
    where = _conflicts(patch, refusal if loosely or not fuzz else said)
    failure = Failure(
        kind="conflict",
        blame="series",
        patch=number,
        message=f'Patch {number} "{patch.subject}" does not apply: {where}. {advice}',
        trace=refusal[max(refusal.find("error:"), 0) :],
    )
    return info.model_copy(update={"status": "conflict"}), failure


def _fuzzed(said: str) -> tuple[str, ...]:
    hunks, file = [], ""
    for line in said.splitlines():
        if checking := re.fullmatch(r"Checking patch (.*)\.\.\.", line):
            file = checking[1]
        elif reduced := re.match(r"Context reduced to \((\d+)/(\d+)\).* at (\d+)", line):
            hunks.append(f"{file}:{reduced[3]} (context {reduced[1]} before, {reduced[2]} after)")
    return tuple(hunks)


def _conflicts(patch: Patch, said: str) -> str:
    failed = re.findall(r"^error: patch failed: (.*):(\d+)$", said, re.MULTILINE)
    places = [f"{file}, {_hunk(patch, file, line)}" for file, line in failed]
    return "; ".join(places or re.findall(r"^error: (.*)", said, re.MULTILINE) or [said.strip()])


def _hunk(patch: Patch, file: str, line: str) -> str:
    """git names a hunk by its first line; people count them."""
    number, ours = 0, False
    for text in patch.diff.decode(errors="replace").split("\n"):
        if header := re.match(r"--- [^/\s]+/([^\t]+)", text):
            number, ours = 0, header[1] == file
        elif text.startswith("@@ "):
            number += 1
            if ours and re.match(rf"@@ -{line}\b", text):
                return f"hunk {number} at line {line}"
    return f"the hunk at line {line}"
