"""A series from the user's own git tree, which is only ever read.

Only plumbing commands run: `git diff` and `git status` refresh the index, and their output
depends on the user's configuration.
"""

import os
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from netvet.errors import InputError, MachineError
from netvet.model.series import Envelope, Patch, Series
from netvet.series import limits
from netvet.series.diff import read_diff
from netvet.series.mime import to_text

DIFF = ("-p", "--binary", "-M", "--no-ext-diff", "--no-textconv")
COMMIT = "%an <%ae>%n%cn <%ce>%n%s%n%b"
#: Hooks and `git rebase --exec` set these, and they would overrule the tree that was named.
REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_DIFF_OPTS")
#: A partial clone would otherwise fetch what it lacks into the user's repository.
READ_ONLY = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
MAX_NAMED = 5


def load_range(folder: Path, commits: str, name: str) -> Series:
    """`commits` is `A..B`. The base is where B's commits start, even if A has moved on since."""
    if "..." in commits:
        raise InputError(f"{name}: a range has two dots, as in {commits.replace('...', '..')}")
    tree = _top(folder)
    since, until = (_commit(tree, end or "HEAD") for end in commits.split("..", 1))
    walk = ("rev-list", "--topo-order", "--parents", f"--max-count={limits.MAX_MESSAGES + 1}")
    history = [line.split() for line in _text(tree, *walk, f"{since}..{until}").splitlines()][::-1]
    if len(history) > limits.MAX_MESSAGES:
        raise InputError(f"{name} has more than the limit of {limits.MAX_MESSAGES} commits")
    if not history:
        raise InputError(f"{name} has no commits; a range is BASE..TIP")
    for commit, *parents in history:
        if len(parents) > 1:
            raise InputError(f"{name} includes the merge {commit[:12]}; rebase the series first")
        if not parents:
            raise InputError(
                f"{name} reaches {commit[:12]}, which has no parent to be the base; "
                "are the two ends related, and is the clone deep enough?"
            )

    patches, notes, size = [], [], 0
    for commit, parent in history:
        shown = _text(tree, "rev-list", "-1", "--encoding=UTF-8", f"--format={COMMIT}", commit)
        _, author, committer, subject, message = shown.split("\n", 4)
        text = _git(tree, "diff-tree", *DIFF, parent, commit)
        size += len(text)
        limits.check_size(size, name)
        if text:
            patch = _patch(subject, author, message.strip("\n"), text, name)
            patches.append(replace(patch, envelope=Envelope(committer)))
        else:
            notes.append(f'left out {commit[:12]} "{subject}", which changes nothing')
    if not patches:
        raise InputError(f"{name} has only commits that change nothing")
    base = f"{tree}@{history[0][1]}"
    return Series(name, patches[0].subject, tuple(patches), base=base, notes=tuple(notes))


def load_uncommitted(folder: Path, name: str) -> Series:
    """Staged and unstaged changes, as one patch on HEAD."""
    tree = _top(folder)
    head = _commit(tree, "HEAD")
    if _git(tree, "ls-files", "--unmerged"):
        raise InputError(f"{name} has unresolved conflicts")
    text = _git(tree, "diff-index", *DIFF, "--ignore-submodules", head, "--")
    others = _text(tree, "ls-files", "-z", "--others", "--exclude-standard").split("\0")[:-1]
    notes = []
    if others:
        more = f" and {len(others) - MAX_NAMED} more" if others[MAX_NAMED:] else ""
        listed = ", ".join(others[:MAX_NAMED]) + more
        notes.append(f"left out untracked files, which `git add -N` would include: {listed}")
    if not text:
        hint = notes[0] if notes else f"for its commits, give a range such as {name}@HEAD~1..HEAD"
        raise InputError(f"{name} has no uncommitted changes; {hint}")
    patch = _patch("Uncommitted changes", "", "", text, name)
    return Series(name, patch.subject, (patch,), base=f"{tree}@{head}", notes=tuple(notes))


def tracks_patches(folder: Path) -> bool:
    """A repository of patch files is a folder of patches, and not a tree to take a diff of."""
    return bool(_git(folder, "ls-files", "--", ":(glob)*.patch"))


def _patch(subject: str, author: str, message: str, text: bytes, name: str) -> Patch:
    try:
        diff = read_diff(text)
    except InputError as error:
        raise InputError(f'{name}: "{subject}": {error}') from error
    return Patch(subject, author, message, diff.text, diff.files)


def _top(folder: Path) -> Path:
    bare = _text(folder, "rev-parse", "--is-bare-repository").strip() == "true"
    top = _git(folder, "rev-parse", "--absolute-git-dir" if bare else "--show-toplevel")
    return Path(os.fsdecode(top.removesuffix(b"\n")))


def _commit(tree: Path, ref: str) -> str:
    try:
        return _text(tree, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").strip()
    except InputError as error:
        raise InputError(f"{tree} has no commit called {ref}") from error


def _text(tree: Path, *arguments: str) -> str:
    return to_text(_git(tree, *arguments))


def _git(tree: Path, *arguments: str) -> bytes:
    command = ["git", "-C", str(tree), "-c", "core.fsmonitor=false", *arguments]
    env = {key: value for key, value in os.environ.items() if key not in REDIRECTS} | READ_ONLY
    try:
        with (
            tempfile.TemporaryFile() as errors,
            subprocess.Popen(
                command, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors
            ) as git,
        ):
            assert git.stdout
            output = git.stdout.read(limits.MAX_BYTES + 1)
            limits.check_size(len(output), f"the output of git {arguments[0]} in {tree}")
            if git.wait():
                errors.seek(0)
                cause = " ".join(to_text(errors.read(1000)).split()).removeprefix("fatal: ")
                raise InputError(f"cannot read the git tree at {tree.absolute()}: {cause}")
    except OSError as error:
        raise MachineError(f"cannot run git: {error.strerror}") from error
    return output
