from dataclasses import replace

import pytest

from netvet.errors import InputError
from netvet.kernel.apply import apply_patches
from netvet.kernel.tree import FolderTree
from standin import TUN, patch, snapshot

ONE = TUN.replace("= 5;", "= 500;")
TWO = ONE.replace("= 30;", "= 3000;")


def test_patches_stack_and_leave_the_tree_alone(tree):
    before = snapshot(tree)
    applied = apply_patches(
        FolderTree(tree),
        [
            patch("drivers/tun.c", TUN, ONE),
            patch("drivers/tun.c", ONE, TWO),
            patch("drivers/new.c", None, "int new;\n"),
            patch("drivers/veth.c", "int veth;\n", None),
        ],
    )
    assert applied.conflict is None
    assert {path: blob and blob.data.decode() for path, blob in applied.overlay.items()} == {
        "drivers/tun.c": TWO,
        "drivers/new.c": "int new;\n",
        "drivers/veth.c": None,
    }
    assert snapshot(tree) == before


def test_a_conflict_names_patch_file_and_hunk(tree):
    drifted = TUN.replace("= 30;", "= 31;")
    patches = [
        patch("drivers/new.c", None, "int new;\n"),
        patch("drivers/tun.c", drifted, TWO, "the second"),
        patch("drivers/veth.c", "int veth;\n", None),
    ]
    applied = apply_patches(FolderTree(tree), patches)
    assert (applied.conflict.kind, applied.conflict.patch) == ("conflict", 2)
    assert (
        '"the second" does not apply: drivers/tun.c, hunk 2 at line 27' in applied.conflict.message
    )
    assert "--fuzz" not in applied.conflict.message
    assert [info.status for info in applied.patches] == ["applied", "conflict", "not tried"]


def test_fuzz_is_offered_but_off_and_lists_each_hunk(tree):
    drifted = TUN.replace("= 27;", "= 0;")
    patches = [patch("drivers/tun.c", drifted, drifted.replace("= 30;", "= 3000;"))]
    assert "--fuzz" in apply_patches(FolderTree(tree), patches).conflict.message
    applied = apply_patches(FolderTree(tree), patches, fuzz=True)
    assert applied.overlay["drivers/tun.c"].data.decode() == TUN.replace("= 30;", "= 3000;")
    assert applied.patches[0].fuzzed == ("drivers/tun.c:28 (context 2 before, 2 after)",)


def test_a_patch_that_the_base_has_is_no_conflict(tree):
    applied = apply_patches(FolderTree(tree), [patch("drivers/tun.c", ONE, TUN)])
    assert (applied.conflict, applied.overlay) == (None, {})
    assert applied.patches[0].status == "already applied"


def test_a_patch_and_its_revert_change_nothing(tree):
    patches = [patch("drivers/tun.c", TUN, ONE), patch("drivers/tun.c", ONE, TUN)]
    assert apply_patches(FolderTree(tree), patches).overlay == {}


@pytest.mark.parametrize("path", ["../outside.c", "drivers/../../outside.c", ".git/config"])
def test_a_patch_cannot_leave_the_tree(tree, path):
    with pytest.raises(InputError, match="outside the kernel tree"):
        apply_patches(FolderTree(tree), [patch(path, None, "x\n")])


@pytest.mark.parametrize("hunk", ["@@ -0,0 +1 @@\n+int a;\n", "@@ -1 +0,0 @@\n-int tun_1 = 1;\n"])
def test_a_hunk_without_context_at_the_top_of_a_file(tree, hunk):
    text = f"--- a/drivers/tun.c\n+++ b/drivers/tun.c\n{hunk}".encode()
    with pytest.raises(InputError, match="without -U0"):
        apply_patches(FolderTree(tree), [replace(patch("drivers/tun.c", TUN, ONE), diff=text)])


@pytest.mark.parametrize("fuzz", [False, True])
@pytest.mark.parametrize("line", [b"tun_2 = 2", b"tun_5 = 5;"], ids=["context", "removed"])
@pytest.mark.parametrize("space", ["\xa0".encode(), b"\xa0", "\u202f".encode()])
def test_a_no_break_space_is_damage_and_no_conflict(tree, line, space, fuzz):
    whole = patch("drivers/tun.c", TUN, ONE)
    pasted = replace(whole, diff=whole.diff.replace(line, line.replace(b" ", space)))
    with pytest.raises(InputError, match=r"whitespace is damaged.*no-break space"):
        apply_patches(FolderTree(tree), [pasted], fuzz=fuzz)
