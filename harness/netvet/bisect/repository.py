"""Reading a range of git history. Nothing is written to the repository."""

import hashlib
import os
import weakref
from collections.abc import Callable, Iterable
from pathlib import Path, PurePosixPath

from netvet.errors import InputError, MachineError
from netvet.host.process import attempt, complaint
from netvet.kernel.git import commit_of, is_repository
from netvet.kernel.shallow import true_edges
from netvet.model.ancestry import Ancestry


class Repository:
    def __init__(self, folder: Path) -> None:
        if not is_repository(folder):
            raise InputError(f"{folder} is not the top of a git repository; name one with --tree")
        self.folder = folder
        self._environment: dict[str, str] = {}
        self.git_dir = Path(os.fsdecode(self._git("rev-parse", "--absolute-git-dir")[:-1]))
        listed = set(self._own_file("shallow").split())
        self._edges = true_edges(self.git_dir, listed) if listed else listed
        if self._edges != listed:
            self._show_git(self._edges)

    def _show_git(self, edges: set[str]) -> None:
        """In place of its own list, so that it walks on wherever the history does."""
        file = os.memfd_create("shallow")
        weakref.finalize(self, os.close, file)
        os.write(file, "".join(f"{commit}\n" for commit in edges).encode())
        self._environment = {"GIT_SHALLOW_FILE": f"/proc/{os.getpid()}/fd/{file}"}

    def _git(self, *args: str, stdin: str = "", may_say_no: bool = False) -> bytes:
        argv = ["git", "-C", str(self.folder), *args]
        done = attempt(argv, env=self._environment, stdin=stdin.encode())
        if done.returncode and not (may_say_no and done.returncode == 1):
            raise MachineError(f"git {args[0]} failed in {self.folder}: {complaint(done)}")
        return done.stdout

    def _own_file(self, name: str) -> str:
        path = self.folder / os.fsdecode(self._git("rev-parse", "--git-path", name)[:-1])
        return path.read_text(errors="replace") if path.is_file() else ""

    def find(self, ref: str) -> str | None:
        return commit_of(self.git_dir, ref, self._environment)

    def resolve(self, ref: str) -> str:
        if commit := self.find(ref):
            return commit
        advice = "; it is shallow, so try `git fetch --unshallow`" * bool(self._edges)
        raise InputError(f"{self.folder} has no commit named {ref!r}{advice}")

    def between(self, good: str, bad: str) -> Ancestry:
        """The older end is `good`, unless `bad` is one of its ancestors."""
        if good == bad:
            raise InputError(f"the good and the bad end are the same commit, {good[:12]}")
        forks = self._git("merge-base", "--all", good, bad, may_say_no=True).decode().split()
        old, new = (bad, good) if bad in forks else (good, bad)
        listed = self._git(
            "rev-list", "--topo-order", "--reverse", "--parents", new, f"^{old}", "--"
        )
        rows = [line.split() for line in listed.decode().splitlines()]
        parents = {commit: tuple(rest) for commit, *rest in rows}
        # git takes the edge of a shallow clone for a root, and would blame it for all beyond.
        if cut := parents.keys() & self._edges:
            raise InputError(
                f"{self.folder} is a shallow clone that lacks the commits before {min(cut)[:12]}; "
                "run `git fetch --unshallow` there"
            )
        if not forks:
            advice = "; try `git fetch --unshallow`" * bool(self._edges)
            raise InputError(f"{good[:12]} and {bad[:12]} share no history{advice}")
        subjects = self.subjects({old, *forks, *(commit for row in rows for commit in row)})
        return Ancestry(old, new, parents, subjects, () if old in forks else tuple(forks))

    def subjects(self, commits: Iterable[str]) -> dict[str, str]:
        options = ("--no-walk", "--encoding=UTF-8", "--format=%x00%H %s", "--stdin")
        listed = self._git("rev-list", *options, stdin="".join(f"{one}\n" for one in commits))
        lines = listed.decode(errors="replace").split("\n")
        pairs = (line[1:].partition(" ") for line in lines if line.startswith("\0"))
        return {commit: subject for commit, _, subject in pairs}

    def states(self, ancestry: Ancestry, matters: Callable[[str], bool]) -> dict[str, int]:
        """A number for each commit and parent, equal where all the files that matter are equal."""
        outside = {one for parents in ancestry.parents.values() for one in parents}
        outside -= {ancestry.old, *ancestry.parents}
        against = dict.fromkeys(outside, ancestry.old) | {
            commit: parents[0] if parents else ancestry.old
            for commit, parents in ancestry.parents.items()
        }
        options = ("--stdin", "-r", "-z", "--raw", "--no-renames", "--no-abbrev")
        pairs = "".join(f"{commit} {other}\n" for commit, other in against.items())
        fields = iter(self._git("diff-tree", *options, stdin=pairs).split(b"\0"))

        # A state is the XOR of its files' hashes, so each follows from its diff alone.
        changes, commit = dict.fromkeys(against, 0), ""
        for field in fields:
            if not field.startswith(b":"):
                commit = field.decode()
            elif matters(os.fsdecode(path := next(fields))):
                old_mode, new_mode, old_blob, new_blob, _ = field[1:].split()
                changes[commit] ^= _hash(old_mode, old_blob, path) ^ _hash(new_mode, new_blob, path)
        states = {ancestry.old: 0}
        for commit, other in against.items():
            states[commit] = states[other] ^ changes[commit]
        return states

    def bisect_ends(self) -> tuple[str, str] | None:
        """The first old and the first new commit of the `git bisect` that is under way."""
        new, old = self._own_file("BISECT_TERMS").split() or ("bad", "good")
        first: dict[str, str] = {}
        for line in self._own_file("BISECT_LOG").split("\n"):
            term, found, rest = line.removeprefix("# ").partition(": [")
            if found and line.startswith("# "):
                first.setdefault(term, rest.partition("]")[0])
        return (first[old], first[new]) if old in first and new in first else None


def _hash(*parts: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(b" ".join(parts), digest_size=16).digest())


def build_reads(inputs: Iterable[str]) -> Callable[[str], bool]:
    """Whether a path can matter to a build with these inputs, which omit what steers make."""
    files = frozenset(inputs)
    folders = {"", *(str(folder) for path in files for folder in PurePosixPath(path).parents)}

    def matters(path: str) -> bool:
        folder, _, name = path.rpartition("/")
        return (
            path in files
            or name.startswith("Kconfig")
            or (name.startswith(("Makefile", "Kbuild")) and folder in folders)
            or (name.startswith("tiny") and name.endswith(".config"))
            or path.startswith("scripts/")
        )

    return matters
