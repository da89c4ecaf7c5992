"""Bases in git: a user's repository, read in place, or a remote one through a cached mirror."""

import re
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from netvet.errors import InputError, MachineError
from netvet.host import mirrors
from netvet.host.cache import added, digest, entry, locked
from netvet.host.paths import cache_dir
from netvet.host.process import Child, attempt, complaint, run
from netvet.host.progress import Progress, Update
from netvet.kernel.shallow import true_edges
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
#: How far before the older of two commits their history is fetched, step by step.
_DAYS_BACK = [2**step for step in range(14)]
#: git's own number for it.
_WHOLE_HISTORY = 0x7FFFFFFF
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


def commit_of(git_dir: Path, ref: str, env: Mapping[str, str] | None = None) -> str | None:
    argv = _git(git_dir, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    done = attempt(argv, env=env)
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
            if not commit_of(mirror, f"refs/fetched/{commit}"):
                run(_git(mirror, "update-ref", f"refs/fetched/{commit}", commit))
                added.append(mirror)
        mirrors.want(mirror, commit)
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
    mirror = new.git_dir
    with locked(mirror, progress, f"fetching {where}"):
        mirrors.remove_stale_locks(mirror)
        _mend_edges(mirror)
        if not (fork := _deepen(where, old, new, progress)):
            return None
        listing = ["rev-list", "--reverse", "--no-commit-header", "--format=%H%x00%an%x00%s"]
        lines = run(_git(mirror, *listing, new.commit, f"^{old.commit}")).split("\n")
    fields = (line.split("\0", 2) for line in lines if line)
    commits = {
        commit: PatchInfo(subject=subject, author=author, files=(), status="applied")
        for commit, author, subject in fields
    }
    return Span(fork, commits)


def files_between(old: GitTree, new: GitTree) -> list[str]:
    listing = run(_git(new.git_dir, "diff-tree", "-r", "-z", "--name-only", old.commit, new.commit))
    return listing.split("\0")[:-1]


def _deepen(where: str, old: GitTree, new: GitTree, progress: Progress) -> str | None:
    """Their fork, once no commit from there to `new` is missing."""
    mirror, url = new.git_dir, NETDEV_TREES.get(where, where)
    # A side branch may have forked before `old`, so its history is needed too.
    wanted = [new.commit, old.commit]
    steps = _steps_back(_oldest_date(mirror, "--no-walk", *wanted))
    while _has_gap(old, new) and (step := next(steps, None)):
        since, option, extent = step
        with progress.task(f"Fetching the history of {where}, {extent}") as update:
            while _fetch(mirror, [option, "--", url, *wanted], update):
                # After a forced push the server may no longer have `old`.
                if not (wanted := wanted[:-1]):
                    return None
        added.append(mirror)
        # Then `new` meets it in what the mirror has of its past, or never.
        if len(wanted) == 1 and not _fork(old, new) and since < _oldest_date(mirror, old.commit):
            return None
    return None if _has_gap(old, new) else _fork(old, new)


def _steps_back(start: int) -> Iterator[tuple[int, str, str]]:
    """The date that a fetch goes back to, git's option for that, and the words for it.

    By date, because a depth of a few hundred reaches years back through the kernel's merges.
    """
    for days in _DAYS_BACK:
        if (since := start - days * 86400) > 0:
            day = datetime.fromtimestamp(since, UTC).date()
            yield since, f"--shallow-since=@{since} +0000", f"back to {day}"
    yield 0, f"--depth={_WHOLE_HISTORY}", "all of it"


def _oldest_date(mirror: Path, *revisions: str) -> int:
    dates = run(_git(mirror, "rev-list", "--no-commit-header", "--format=%ct", *revisions))
    return min(map(int, dates.split()))


def _fork(old: GitTree, new: GitTree) -> str | None:
    done = attempt(_git(new.git_dir, "merge-base", old.commit, new.commit))
    return done.stdout.decode().strip() or None


def _has_gap(old: GitTree, new: GitTree) -> bool:
    """In the range that a bisect gets, which starts at their fork."""
    start = _fork(old, new) or old.commit
    between = run(_git(new.git_dir, "rev-list", new.commit, f"^{start}"))
    return not mirrors.edges(new.git_dir).isdisjoint(between.split())


def _mend_edges(mirror: Path) -> None:
    """So that no fetch hides history that the mirror has, or trips over what the last listed."""
    if listed := mirrors.edges(mirror):
        mirrors.set_edges(mirror, true_edges(mirror, listed))


def keep_commits(mirror: Path, commits: Iterable[str]) -> None:
    """Spares them when the mirror is trimmed, as if they had been used now."""
    for commit in commits:
        if re.fullmatch("[0-9a-f]+", commit):
            mirrors.want(mirror, commit)


def _fetch_commit(mirror: Path, url: str, ref: str, update: Update) -> str:
    mirrors.remove_stale_locks(mirror)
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
        status = git.process.wait()
    if status == 0:
        _mend_edges(mirror)
        return None
    cause = " ".join(said[-5:])
    if refusal := _NO_SUCH_REF.search(cause):
        return refusal[0]
    raise MachineError(f"cannot fetch {args[args.index('--') + 1]}: {cause}")
