"""Making room inside a git mirror, which a nightly job uses too often for pruning to remove."""

from collections.abc import Collection
from pathlib import Path

from netvet.host.files import write_whole
from netvet.host.process import run

#: Has an empty file for each commit, dated when it was last wanted.
_WANTED = "wanted"


def want(mirror: Path, commit: str) -> None:
    (mirror / _WANTED).mkdir(exist_ok=True)
    (mirror / _WANTED / commit).touch()


def edges(mirror: Path) -> set[str]:
    """The commits that git takes for roots."""
    shallow = mirror / "shallow"
    return set(shallow.read_text().split()) if shallow.exists() else set()


def set_edges(mirror: Path, commits: Collection[str]) -> None:
    if commits:
        write_whole(mirror / "shallow", "".join(f"{commit}\n" for commit in sorted(commits)))
    else:
        (mirror / "shallow").unlink(missing_ok=True)


def remove_stale_locks(mirror: Path) -> None:
    for stale in [*mirror.glob("*.lock"), *mirror.glob("refs/**/*.lock")]:
        stale.unlink()


def trim(mirror: Path, since: float) -> None:
    """Leaves the commits that were wanted since then, without their history.

    No other netvet may be in the cache. Each step leaves a sound repository, in case of a kill.
    """
    marks = list(mirror.glob(f"{_WANTED}/*"))
    recent = {mark.name for mark in marks if mark.stat().st_mtime >= since}
    if not recent:  # As in the repositories of a cluster's workers, which have no refs to go by.
        return
    git = ["git", "-c", "core.hooksPath=/dev/null", f"--git-dir={mirror}"]
    listing = run([*git, "for-each-ref", "--format=%(refname) %(objectname)"])
    refs = dict(line.split() for line in listing.splitlines())
    kept = {commit for commit in recent if f"refs/fetched/{commit}" in refs}
    if not _has_more(git, kept):
        return
    remove_stale_locks(mirror)
    for ref, commit in refs.items():
        if commit not in kept:
            run([*git, "update-ref", "-d", ref])
    set_edges(mirror, edges(mirror) | kept)
    run([*git, "reflog", "expire", "--expire=all", "--all"])
    run([*git, "repack", "-a", "-d", "-q", "--no-write-bitmap-index"])
    run([*git, "prune"])
    for mark in marks:
        if mark.name not in kept:
            mark.unlink()


def _has_more(git: list[str], commits: set[str]) -> bool:
    listing = run([*git, "cat-file", "--batch-all-objects", "--batch-check=%(objecttype)"])
    return listing.split().count("commit") > len(commits)
