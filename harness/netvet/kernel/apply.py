"""Applying patches. Only the files that they name are copied, so it takes no time and no lock."""

import re
import tempfile
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from netvet.errors import InputError, MachineError
from netvet.host.process import attempt
from netvet.kernel.tree import Blob, Tree, read_blob, write_blob
from netvet.kernel.upstream import has_result
from netvet.model.result import Failure, PatchInfo
from netvet.model.series import Patch
from netvet.series.diff import LOST_TABS, RESEND, lost_tabs
from netvet.series.hunks import NO_CONTEXT, read_hunks
from netvet.series.mime import to_text

#: path -> its content after the patches, or None if they delete it
Overlay = dict[str, Blob | None]

# No repository and no settings: the user's apply.* options must not change the result.
_PLAIN_GIT = {"GIT_DIR": "/dev/null", "GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
#: What web pages and word processors put in the place of a space, or between words.
_ODD_SPACE = re.compile(r"[\xa0\u2000-\u200b\u202f\u3000\ufeff]")


@dataclass(frozen=True)
class Applied:
    overlay: Overlay
    patches: tuple[PatchInfo, ...]
    conflict: Failure | None


def apply_patches(tree: Tree, patches: Sequence[Patch], *, fuzz: bool = False) -> Applied:
    original = {path: tree.read(_inside(path)) for patch in patches for path in patch.files}
    infos = [PatchInfo(subject=p.subject, author=p.author, files=p.files) for p in patches]
    conflict = None
    with _staged(original) as stage:
        at = 0
        while at < len(patches) and conflict is None:
            if held := _count_held(stage, patches[at:]):
                for skipped in range(at, at + held):
                    _refuse_repeat(patches, infos, skipped)
                    infos[skipped] = infos[skipped].model_copy(update={"status": "already applied"})
            else:
                infos[at], conflict = _apply_one(stage, patches[at], infos[at], at + 1, fuzz)
            at += held or 1
        written = (p for p in stage.rglob("*") if p.is_symlink() or p.is_file())
        if unlisted := {str(p.relative_to(stage)) for p in written} - original.keys():
            raise InputError(f"a diff writes {min(unlisted)}, which its headers do not name")
        after = {path: read_blob(stage / path) for path in original}
    overlay = {path: blob for path, blob in after.items() if blob != original[path]}
    return Applied(overlay, tuple(infos), conflict)


@contextmanager
def _staged(files: Overlay) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="netvet-") as name:
        for path, blob in files.items():
            write_blob(Path(name, path), blob)
        yield Path(name)


def _text(stage: Path, path: str) -> bytes:
    blob = read_blob(stage / _inside(path))
    return blob.data if blob else b""


def _holds(stage: Path, patch: Patch) -> bool:
    if not _git_apply(stage, patch, "--reverse", "--check")[0]:
        return False
    hunks = read_hunks(patch.diff)
    added = {line for hunk in hunks for line in hunk.marked(b"+")}
    return all(has_result(_text(stage, hunk.path), hunk, added) for hunk in hunks)


def _count_held(stage: Path, patches: Sequence[Patch]) -> int:
    """How many patches, from the first on, the stage is sure to have.

    One whose lines a later patch changes again shows only when the later ones are undone.
    """
    if _holds(stage, patches[0]):
        return 1
    if _git_apply(stage, patches[0], "--check")[0]:
        return 0
    for count in range(2, len(patches) + 1):
        if not _holds(stage, patches[count - 1]):
            continue
        run = patches[:count]
        with _staged({path: read_blob(stage / path) for p in run for path in p.files}) as copy:
            if all(_holds(copy, p) and _git_apply(copy, p, "--reverse")[0] for p in reversed(run)):
                return count
    return 0


def _refuse_repeat(patches: Sequence[Patch], infos: Sequence[PatchInfo], at: int) -> None:
    """The stage may have a patch from an earlier one of the stack, and not from the base."""

    def change(patch: Patch) -> object:
        return patch.files, [(h.marked(b"-"), h.marked(b"+")) for h in read_hunks(patch.diff)]

    for earlier in range(at):
        if infos[earlier].status == "applied" and change(patches[earlier]) == change(patches[at]):
            raise InputError(
                f'patch {at + 1} "{patches[at].subject}" repeats patch {earlier + 1}; give it once'
            )


def _damage(stage: Path, patch: Patch) -> str | None:
    """Why a patch does not apply, where the fault is in how the diff was made or copied."""
    for hunk in read_hunks(patch.diff):
        text, old = _text(stage, hunk.path), hunk.marked(b" -")
        if not hunk.whole_file and not hunk.marked(b" "):
            lines = text.splitlines()
            if len(lines) > len(old) and lines[: len(old)] == old:
                return f"a hunk of {hunk.path} {NO_CONTEXT}"
        for line in old:
            odd = _ODD_SPACE.search(to_text(line))
            if odd and text and odd[0] not in to_text(text):
                return (
                    f"the diff's whitespace is damaged: the line {to_text(line)[:60]!r} has a "
                    f"{unicodedata.name(odd[0]).lower()}, and {hunk.path} has none. {RESEND}"
                )
    return None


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
    if damage := _damage(stage, patch):
        raise InputError(f'patch {number} "{patch.subject}" does not apply: {damage}')

    loosely, said = _git_apply(stage, patch, "-C1", *([] if fuzz else ["--check"]))
    if loosely and fuzz:
        return info.model_copy(update={"status": "applied", "fuzzed": _fuzzed(said)}), None
    if lost_tabs(patch.diff):
        raise InputError(f'patch {number} "{patch.subject}" does not apply: {LOST_TABS}')
    advice = (
        "It applies with less context: try --fuzz."
        if loosely
        else "Rebase it, or test another base."
    )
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
