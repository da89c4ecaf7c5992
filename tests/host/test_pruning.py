import os
from unittest.mock import Mock, patch

import pytest

from netvet.errors import InputError
from netvet.host import pruning
from netvet.host.cache import entry
from running import netvet

MB = 1 << 20


@pytest.fixture
def add(private_cache, progress):
    def add(letter, used=None):
        path = private_cache / "kernels" / (letter * 20)
        entry(path, lambda into: (into / "image").write_bytes(os.urandom(MB)), progress)
        if used:
            os.utime(path, (used, used))
        return path

    return add


def test_what_was_used_longest_ago_goes_first(add):
    paths = [add("a", used=1), add("b", used=2), add("c", used=3)]
    add("a")
    pruning.prune(int(2.5 * MB))
    assert [path.exists() for path in paths] == [True, False, True]


def test_the_cap_spares_what_the_command_used(add, monkeypatch):
    monkeypatch.setenv("NETVET_CACHE_MAX", "1K")
    old = add("a", used=1)
    with pruning.kept_below_cap():
        new = add("b")
    assert [old.exists(), new.exists()] == [False, True]


def test_a_cache_far_below_its_cap_is_counted_once_until_the_disk_fills(add, monkeypatch):
    monkeypatch.setenv("NETVET_CACHE_MAX", "10M")
    monkeypatch.setattr(pruning.time, "time", lambda: 100)
    monkeypatch.setattr(pruning, "entries", counting := Mock(wraps=pruning.entries))
    old = add("a", used=1)
    for letter, on_disk, counts in [("b", 2 * MB, 1), ("c", 3 * MB, 1), ("d", 9 * MB, 2)]:
        disk = Mock(return_value=Mock(used=on_disk))
        with patch("shutil.disk_usage", disk), pruning.kept_below_cap():
            add(letter)
        assert counting.call_count == counts
    assert old.exists()


def test_a_users_folders_in_the_cache_are_not_touched(add, private_cache):
    ours, theirs = add("a"), private_cache / "git" / "netdev"
    theirs.mkdir(parents=True)
    pruning.prune(0)
    assert [ours.exists(), theirs.exists()] == [False, True]


def test_nothing_is_pruned_under_a_running_netvet(add):
    path = add("a")
    done = netvet("cache", "--prune", "0")
    assert (done.returncode, path.exists()) == (3, True)
    assert "another netvet" in done.stderr


def test_the_command_shows_and_prunes(private_cache):
    path = private_cache / "kernels" / ("a" * 20)
    path.mkdir(parents=True)
    done = netvet("cache", "--prune", "0")
    assert (done.returncode, path.exists()) == (0, False)
    assert "Removed 1" in done.stdout


def test_sizes():
    assert [pruning.parse_size(s) for s in ("0", "1.5k", "2 GiB", "3MB")] == [
        0,
        1536,
        2 << 30,
        3 * MB,
    ]
    with pytest.raises(InputError, match="no size"):
        pruning.parse_size("much")
