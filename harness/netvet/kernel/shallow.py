"""Where the history of a shallow repository really ends.

git takes each commit in its file `shallow` for a root. A fetch lists commits there whose parents
an earlier one brought, and a fetch by date lists some that it does not bring at all.
"""

from collections.abc import Iterable
from pathlib import Path

from netvet.errors import MachineError
from netvet.host.process import attempt, complaint


def true_edges(git_dir: Path, listed: Iterable[str]) -> set[str]:
    """Those of the listed commits that are there, and lack some of their past."""
    parents = _parents(git_dir, listed)
    present = _parents(git_dir, {one for each in parents.values() for one in each}).keys()
    joined = {commit for commit, each in parents.items() if each <= present}
    beyond = _lines(one for commit in joined for one in parents[commit])
    # A fetch that was killed may have left a commit without its files or its own parents.
    whole = ["--objects", "--quiet", "--missing=allow-promisor", "--stdin", "--not", "--all"]
    if beyond and attempt(_rev_list(git_dir, *whole), stdin=beyond).returncode:
        return set(parents)
    return parents.keys() - joined


def _parents(git_dir: Path, commits: Iterable[str]) -> dict[str, set[str]]:
    """As the commits themselves name them. Absent commits are left out, and never fetched."""
    options = ("--no-walk", "--ignore-missing", "--missing=allow-any", "--format=raw", "--stdin")
    done = attempt(_rev_list(git_dir, *options), stdin=_lines(commits))
    if done.returncode:
        raise MachineError(f"git cannot read the history of {git_dir}: {complaint(done)}")
    found: dict[str, set[str]] = {}
    for line in done.stdout.decode(errors="replace").split("\n"):
        field, _, value = line.partition(" ")
        if field == "commit":
            parents = found[value] = set()
        elif field == "parent":
            parents.add(value)
    return found


def _rev_list(git_dir: Path, *args: str) -> list[str]:
    return ["git", f"--git-dir={git_dir}", "rev-list", *args]


def _lines(commits: Iterable[str]) -> bytes:
    return "".join(f"{commit}\n" for commit in commits).encode()
