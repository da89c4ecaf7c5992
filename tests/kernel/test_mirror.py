"""A mirror of a local repository: what deepening fetches, and what trimming leaves."""

import os
import time

import pytest

from netvet.bisect.repository import Repository
from netvet.host import mirrors, pruning
from netvet.host.cache import added
from netvet.kernel.git import fetch_span, remote_tree
from real_history import History
from standin import git

DAY = 86400


class Remote:
    def __init__(self, folder, progress, monkeypatch):
        self.folder, self.url = folder, folder.as_uri()
        self._progress, self._monkeypatch = progress, monkeypatch
        folder.mkdir()
        git(folder, "init", "-q", "--bare", "-b", "main")

    def commit(self, day, parent, files=None, branch="main", merge=None):
        committer = b"committer A <a@example.org> %d +0000\n" % (1_600_000_000 + day * DAY)
        self._monkeypatch.setattr("real_history._COMMITTER", committer)
        files = files or {branch: f"{day} {parent}"}
        return History(self.folder).commit(parent, "x", files, branch=branch, merge=merge)

    def line(self, days, parent=None, **options):
        return [parent := self.commit(day, parent, **options) for day in days]

    def at(self, commit):
        return remote_tree(self.url, commit, self._progress)

    def span(self, old, new):
        return fetch_span(self.url, self.at(old), self.at(new), self._progress)

    def forget(self):
        git(self.folder, "prune")


@pytest.fixture
def remote(tmp_path, private_cache, progress, monkeypatch):
    return Remote(tmp_path / "remote.git", progress, monkeypatch)


def held(mirror):
    listing = git(mirror, "cat-file", "--batch-all-objects", "--batch-check")
    return {line.split()[0] for line in listing.splitlines() if " commit " in line}


def test_a_busy_day_brings_none_of_the_years_before(remote, progress):
    past = remote.line(range(0, 900, 100))
    today = remote.line([1000] * 20, past[-1])
    span = remote.span(today[0], today[-1])
    assert (span.fork, list(span.commits)) == (today[0], today[1:])
    assert held(remote.at(today[0]).git_dir).isdisjoint(past)
    assert "back to 2023-06-09" in progress._stream.getvalue()


def test_a_merged_branch_is_followed_to_its_fork_and_little_further(remote):
    main = remote.line([0, 100, 200, 290, 295, 300])
    side = remote.line([291, 292], main[3], branch="side")
    merge = remote.commit(301, main[-1], merge=side[-1])
    span = remote.span(main[-1], merge)
    assert (span.fork, set(span.commits)) == (main[-1], {*side, merge})
    mirror = remote.at(merge).git_dir
    assert held(mirror).isdisjoint(main[:3])
    assert Repository(mirror).between(span.fork, merge).parents.keys() == span.commits.keys()


def test_a_commit_that_a_merge_at_the_edge_hides_is_fetched_later(remote):
    """A fetch by date lists `hidden` as an edge too, and leaves it out."""
    root = remote.commit(0, None)
    far = remote.commit(1, root, branch="far")
    start, hidden = remote.line([2, 100], root)
    merge = remote.commit(100, hidden, merge=far)
    old = remote.commit(100, merge)
    new = remote.commit(101, old, merge=remote.commit(99, start, branch="side"))
    assert len(remote.span(old, new).commits) == 2


def test_a_later_fetch_hides_no_history_and_nothing_is_fetched_twice(remote):
    ids = remote.line(range(5))
    remote.span(ids[0], ids[-1])
    remote.at("main")
    remote.folder.rename(remote.folder.with_name("away"))
    assert list(remote.span(ids[0], ids[-1]).commits) == ids[1:]


def test_a_commit_that_a_killed_fetch_left_is_no_history(remote):
    ids = remote.line(range(3))
    mirror = remote.at(ids[2]).git_dir
    (remote.folder / "left").write_text(git(remote.folder, "cat-file", "commit", ids[1]) + "\n")
    git(mirror, "hash-object", "-w", "-t", "commit", remote.folder / "left")
    assert list(remote.span(ids[0], ids[2]).commits) == ids[1:]
    assert git(mirror, "fsck", "--no-dangling") == ""


def test_a_commit_that_the_server_has_lost_does_not_cost_the_whole_history(remote):
    past = remote.line(range(0, 1000, 100))
    lost = remote.at(remote.commit(1000, past[-1]))
    new = remote.commit(1001, past[-1])
    remote.forget()
    assert remote.span(lost.commit, new) is None
    assert held(lost.git_dir).isdisjoint(past)


@pytest.fixture
def grown(remote):
    """Eight nights of 200 kB each, of which the last three were in the past week."""
    ids = [None]
    for day in range(8):
        ids.append(remote.commit(day, ids[-1], {"large": os.urandom(200_000)}))
        mirror = remote.at(ids[-1]).git_dir
    remote.span(ids[1], ids[-1])
    for age, commit in enumerate(reversed(ids[1:])):
        used = time.time() - (1 + 2.5 * age) * DAY
        os.utime(mirror / "wanted" / commit, (used, used))
    return mirror, ids[1:]


@pytest.mark.parametrize(("cap", "kept"), [("9M", 9), ("1500K", 4), ("600K", 1)])
def test_a_mirror_in_use_is_trimmed_to_the_cap(remote, grown, monkeypatch, cap, kept):
    mirror, ids = grown
    monkeypatch.setenv("NETVET_CACHE_MAX", cap)
    added.clear()
    with pruning.kept_below_cap():
        ids.append(remote.commit(8, ids[-1]))
        remote.at("main")
    assert held(mirror) == set(ids[-kept:])
    assert sum(entry.size for entry in pruning.entries()) <= pruning.cap()
    assert git(mirror, "fsck") == ""
    assert list(remote.span(ids[0], ids[-1]).commits) == ids[1:]


def test_a_repository_with_no_marks_is_left_alone(remote):
    ids = remote.line(range(3))
    mirrors.trim(remote.folder, time.time())
    assert held(remote.folder) == set(ids)
