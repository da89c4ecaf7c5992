"""Bases in git: a user's repository, read in place, or a remote one through a cached mirror."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from netvet.errors import InputError, MachineError
from netvet.host.cache import digest, entry, locked
from netvet.host.paths import cache_dir
from netvet.host.process import Child, attempt, complaint, run
from netvet.host.progress import Progress, Update
from netvet.kernel.tree import Blob, Tree
from netvet.model.note import Notice
from netvet.model.result import BaseInfo, PatchInfo

NETDEV_TREES = {
    name: f"https://git.kernel.org/pub/scm/linux/kernel/git/netdev/{name}.git"
    for name in ("net", "net-next")
}

# Settings of the user's that would change the files, or write into their repository.
_SETTINGS = (
    "core.autocrlf=false",
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "submodule.recurse=false",
    "gc.auto=0",
    "maintenance.auto=false",
    # Give up on a transfer that has stalled.
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=600",
)
_NO_SUCH_COMMIT = "not our ref"
_NO_SUCH_REF = re.compile(
    rf"couldn't find remote ref|{_NO_SUCH_COMMIT}|unadvertised object|invalid refspec"
)
#: The last is git's own number for the whole history.
_DEPTHS = (16, 64, 256, 1024, 4096, 0x7FFFFFFF)
#: Bounds on the search for a commit that cannot be asked for by its id. Depth alone is none: a few
#: hundred steps through the kernel's merges reach years back.
_SEARCH_DEPTHS = (8, 16, 32, 48, 64, 96, 128, 192, 256)
_SEARCH_COMMITS = 20_000


def _git(git_dir: Path, *args: str) -> list[str]:
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    return ["git", "--literal-pathspecs", *settings, f"--git-dir={git_dir}", *args]


class GitTree(Tree):
    def __init__(self, git_dir: Path, commit: str, where: str) -> None:
        self.git_dir = git_dir
        self.commit = commit
        self.info = BaseInfo(spec=f"{where}@{commit}", id=f"git-{commit}", commit=commit)
        self.family = "git-" + digest(str(git_dir))

    def read(self, path: str) -> Blob | None:
        listing = run(_git(self.git_dir, "ls-tree", "--full-tree", self.commit, "--", path))
        if listing.split()[1:2] != ["blob"]:
            return None
        mode, _, blob = listing.split()[:3]
        done = attempt(_git(self.git_dir, "cat-file", "blob", blob))
        if done.returncode:
            raise MachineError(f"git cannot read {path} in {self.info.spec}: {complaint(done)}")
        return Blob(done.stdout, int(mode, 8))

    def command(self, *args: str) -> list[str]:
        """A git command line for the repository that holds this tree."""
        return _git(self.git_dir, *args)

    def check_out(self, target: Path, memory: Path) -> None:
        target.mkdir(exist_ok=True)
        run(
            _git(self.git_dir, f"--work-tree={target}", "read-tree", "-u", "--reset", self.commit),
            cwd=target,
            env={"GIT_INDEX_FILE": str(memory)},
        )


def commit_of(git_dir: Path, ref: str) -> str | None:
    done = attempt(_git(git_dir, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}"))
    return None if done.returncode else done.stdout.decode().strip()


def is_repository(folder: Path) -> bool:
    bare = (folder / "HEAD").is_file() and (folder / "objects").is_dir()
    return bare or (folder / ".git").exists()


def local_tree(folder: Path, ref: str | None, progress: Progress) -> GitTree:
    git_dir = Path(run(["git", "-C", folder, "rev-parse", "--absolute-git-dir"]).rstrip("\n"))
    commit = commit_of(git_dir, ref or "HEAD")
    if commit is None:
        raise InputError(f"{folder} has no commit named {ref or 'HEAD'!r}")
    tree = GitTree(git_dir, commit, str(folder))
    status = ["git", "--no-optional-locks", "-C", str(folder), "status", "-suno"]
    if ref is None and attempt(status).stdout:
        tree.notes = [progress.tell(Notice.UNCOMMITTED(folder=folder))]
    return tree


def remote_tree(where: str, ref: str | None, progress: Progress) -> GitTree:
    """`where` is a URL, or the name of one of netdev's trees, which share a mirror."""
    url = NETDEV_TREES.get(where, where)
    ref = ref or ("main" if where in NETDEV_TREES else "HEAD")
    mirror = cache_dir() / "git" / ("netdev" if where in NETDEV_TREES else digest(url))
    entry(mirror, lambda folder: run(["git", "init", "-q", "--bare", folder]), progress)
    with locked(mirror, progress, f"fetching {where}"):
        # Only a fetch that finished leaves this name, so what it names is complete. It also
        # keeps the commit after a forced push.
        commit = commit_of(mirror, f"refs/fetched/{ref}")
        if commit is None:
            with progress.task(f"Fetching {where} {ref}") as update:
                commit = _fetch_commit(mirror, url, ref, update)
            run(_git(mirror, "update-ref", f"refs/fetched/{commit}", commit))
    return GitTree(mirror, commit, where)


@dataclass(frozen=True)
class Span:
    """The way from one commit to a later one."""

    fork: str
    """The earlier commit, or after a forced push the last that both have."""
    commits: dict[str, PatchInfo]
    """Those that only the later one has, by id, oldest first."""


def fetch_span(where: str, old: GitTree, new: GitTree, progress: Progress) -> Span | None:
    """Deepens the mirror that both came from until it has every commit between them.

    Across a gap, git would blame the commit at its edge. None if they share no history.
    """
    mirror, url = new.git_dir, NETDEV_TREES.get(where, where)
    with locked(mirror, progress, f"fetching {where}"):
        _remove_stale_locks(mirror)
        for depth in _DEPTHS:
            if not _has_gap(old, new):
                break
            with progress.task(f"Fetching the history of {where}, {depth} deep") as update:
                # A side branch may have forked before `old`, so its history is needed too.
                # After a forced push the server may no longer have it.
                for wanted in ([new.commit, old.commit], [new.commit]):
                    if not _fetch(mirror, [f"--depth={depth}", "--", url, *wanted], update):
                        break
                else:
                    return None
        fork = attempt(_git(mirror, "merge-base", old.commit, new.commit))
        if fork.returncode or _has_gap(old, new):
            return None
        listing = ["rev-list", "--reverse", "--no-commit-header", "--format=%H%x00%an%x00%s"]
        lines = run(_git(mirror, *listing, new.commit, f"^{old.commit}")).split("\n")
    fields = (line.split("\0", 2) for line in lines if line)
    commits = {
        commit: PatchInfo(subject=subject, author=author, files=(), status="applied")
        for commit, author, subject in fields
    }
    return Span(fork.stdout.decode().strip(), commits)


def files_between(old: GitTree, new: GitTree) -> list[str]:
    listing = run(_git(new.git_dir, "diff-tree", "-r", "-z", "--name-only", old.commit, new.commit))
    return listing.split("\0")[:-1]


def _has_gap(old: GitTree, new: GitTree) -> bool:
    shallow = new.git_dir / "shallow"
    edges = set(shallow.read_text().split()) if shallow.exists() else set()
    between = run(_git(new.git_dir, "rev-list", new.commit, f"^{old.commit}"))
    return not edges.isdisjoint(between.split())


def _remove_stale_locks(mirror: Path) -> None:
    for stale in [*mirror.glob("*.lock"), *mirror.glob("refs/**/*.lock")]:
        stale.unlink()


def _fetch_commit(mirror: Path, url: str, ref: str, update: Update) -> str:
    _remove_stale_locks(mirror)
    commit, bound = None, ""
    refusal = _fetch(mirror, ["--depth=1", "--", url, f"+{ref}:refs/latest"], update)
    if not refusal:
        commit = commit_of(mirror, "refs/latest")
    elif re.fullmatch(r"[0-9a-f]{7,40}", ref) and refusal != _NO_SUCH_COMMIT:
        # An abbreviated id, or a server that serves branches only.
        commit = _search_branches(mirror, url, ref, update)
        bound = " in its recent history" + ("; give the full id, or" if len(ref) < 40 else ";")
    if commit is None:
        error = InputError(f"{url} has no branch, tag or commit {ref!r}")
        raise error.advising(f"{bound or ';'} choose another with --base")
    return commit


def _search_branches(mirror: Path, url: str, ref: str, update: Update) -> str | None:
    heads = f"refs/all/{digest(url)}/*"
    seen = 0
    for depth in _SEARCH_DEPTHS:
        _fetch(mirror, [f"--depth={depth}", "--", url, f"+refs/heads/*:{heads}"], update)
        if commit := commit_of(mirror, ref):
            return commit
        before, seen = seen, int(run(_git(mirror, "rev-list", "--count", f"--glob={heads}")))
        if seen == before or seen > _SEARCH_COMMITS:
            break
    return None


def _fetch(mirror: Path, args: list[str], update: Update) -> str | None:
    """None if it fetched, or git's words for the server's answer that it has no such ref."""
    argv = ["env", "LC_ALL=C", "GIT_TERMINAL_PROMPT=0"]
    argv += _git(mirror, "fetch", "--no-tags", "--progress", *args)
    said = []
    # Text mode turns the carriage returns of git's meter into lines.
    with Child(argv, stderr=subprocess.PIPE, text=True, errors="replace") as git:
        assert git.process.stderr
        for line in git.process.stderr:
            if meter := re.search(r"(\d+)% \(", line):
                update(int(meter[1]) / 100, line.strip())
            elif line.strip():
                said.append(line.strip())
        if git.process.wait() == 0:
            return None
    cause = " ".join(said[-5:])
    if refusal := _NO_SUCH_REF.search(cause):
        return refusal[0]
    raise MachineError(f"cannot fetch {args[args.index('--') + 1]}: {cause}")
