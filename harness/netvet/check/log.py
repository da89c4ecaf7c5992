"""The commits that lead to a base, where it has any."""

import subprocess
from dataclasses import dataclass

from netvet.errors import MachineError
from netvet.host.process import attempt, complaint
from netvet.kernel.git import GitTree
from netvet.kernel.tree import Tree
from netvet.series.gittree import READ_ONLY


class NoHistory(Exception):
    """The base cannot tell whether it has a commit."""


@dataclass(frozen=True)
class Commit:
    id: str
    subject: str
    author: str
    message: str


class CommitLog:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._found: dict[str, Commit | None] = {}

    def find(self, digits: str) -> Commit | None:
        """The base's ancestor whose id starts so. Raises NoHistory if that cannot be known."""
        if digits not in self._found:
            self._found[digits] = self._search(digits)
        return self._found[digits]

    def _search(self, digits: str) -> Commit | None:
        # Unlike a plain rev-parse, this never takes a branch or a tag for an id.
        for name in self._text("rev-parse", f"--disambiguate={digits}").split():
            if self._text("cat-file", "-t", name).strip() == "commit" and self._leads_here(name):
                shown = self._text(
                    "rev-list", "-1", "--encoding=UTF-8", "--format=%s%n%an <%ae>%n%b", name
                )
                return Commit(name, *shown.split("\n", 3)[1:])
        if self._text("rev-parse", "--is-shallow-repository").strip() == "true":
            raise NoHistory("the base is a shallow clone")
        return None

    def _leads_here(self, commit: str) -> bool:
        base = str(self._tree.info.commit)
        return self._git("merge-base", "--is-ancestor", commit, base, worst=1).returncode == 0

    def _text(self, *args: str) -> str:
        return self._git(*args).stdout.decode(errors="replace")

    def _git(self, *args: str, worst: int = 0) -> subprocess.CompletedProcess[bytes]:
        if not isinstance(self._tree, GitTree):
            raise NoHistory("the base has no git history")
        done = attempt(self._tree.command(*args), env=READ_ONLY)
        if not 0 <= done.returncode <= worst:
            raise MachineError(f"git cannot read {self._tree.info.spec}: {complaint(done)}")
        return done
