"""The cache's folder may hold the user's things too."""

import hashlib

import pytest

from netvet.errors import MachineError
from netvet.host import pruning
from netvet.host.arch import host_arch
from netvet.host.cache import entry
from netvet.kernel.bases import open_base
from netvet.kernel.build import Builder
from netvet.kernel.config import load_config
from standin import snapshot, write_tree

KEY = "0123456789abcdef0123"


def build(tree, progress):
    config = load_config(host_arch())
    return Builder(open_base(str(tree), progress), config, host_arch(), progress).base()


def left(cache):
    names = {str(path.relative_to(cache)) for path in snapshot(cache)}
    return names - {"in-use.lock", "machine.lock"}


def test_pruning_goes_by_no_name(private_cache):
    theirs = [
        *(
            "ccache/a/b/object",
            "sources/debian-6.1.99/Makefile",
            "sources/kernel.org-6.6.partial/x",
        ),
        *(f"kernels/{KEY}/image", f"guest/{KEY}", f"series/{'e' * 64}", "kernels/debian-7.2.txt"),
        *("git/linux/refs/fetched/x", "workshops/debian-6.1/linux/Makefile", f"bisects/{KEY}/log"),
    ]
    write_tree(private_cache, dict.fromkeys(theirs, "precious"))
    assert pruning.prune(0) == []
    assert left(private_cache) == set(theirs)


def test_all_that_a_build_made_is_pruned_but_not_ccaches_settings(tree, private_cache, progress):
    build(tree, progress)
    (private_cache / "ccache/ccache.conf").write_text("max_size = 1G\n")
    assert {one.kind for one in pruning.prune(0)} == {"kernels", "workshops", "ccache"}
    assert left(private_cache) == {"ccache/ccache.conf", "ccache.netvet"}


def test_the_users_own_ccache_is_used_and_kept(tree, private_cache, progress):
    write_tree(private_cache, {"ccache/0/0/theirs": "precious"})
    build(tree, progress)
    pruning.prune(0)
    assert "ccache/0/0/theirs" in left(private_cache)


def test_entries_from_before_marks_are_used_and_pruned(tree, private_cache, progress):
    kernel = build(tree, progress)
    for mark in private_cache.glob("*/*.netvet"):
        mark.unlink()
    made = kernel.image.stat().st_mtime_ns
    assert build(tree, progress).image.stat().st_mtime_ns == made
    older = {
        "sources/debian-6.1.99/Makefile": "",
        "sources/debian-6.1.99.lock": "",
        "git/netdev/refs/fetched/x": "",
        f"series/{'e' * 64}": hashlib.sha256(b"mail").hexdigest() + "\nmail",
    }
    write_tree(private_cache, older)
    pruning.prune(0)
    assert left(private_cache) == set()


@pytest.mark.parametrize("name", [f"kernels/{KEY}/notes", f"kernels/{KEY}.partial/notes"])
def test_a_users_folder_in_an_entrys_place_is_not_replaced(private_cache, progress, name):
    write_tree(private_cache, {name: "precious"})
    for _ in range(2):
        with pytest.raises(MachineError, match=f"{KEY}.* is in the way"):
            entry(private_cache / "kernels" / KEY, lambda _: None, progress)
    assert left(private_cache) == {name}


def test_nor_one_in_a_workshops_place(tree, private_cache, progress):
    name = f"workshops/{open_base(str(tree), progress).family}/notes"
    write_tree(private_cache, {name: "precious"})
    with pytest.raises(MachineError, match="is in the way"):
        build(tree, progress)
    assert name in left(private_cache)
