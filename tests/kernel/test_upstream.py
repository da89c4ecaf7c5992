"""A patch is skipped only if the base is sure to have it."""

import re
from dataclasses import replace

import pytest

from netvet.errors import InputError
from netvet.kernel.apply import apply_patches
from netvet.kernel.tree import FolderTree
from standin import TUN, commit, git, patch

FILE = "drivers/ring.c"
PADDING = "/* moved */\n" * 14
SLOW, FAST = "\tpoll(r);\n", "\tpoll_fast(r);\n"


def function(name, step, first="\tint n;\n"):
    head = f"static void {name}(struct ring *r)\n{{\n\tcheck(r);\n"
    return f"{head}{first}\tlock(r);\n\tn = 0;\n{step}\tcount(n);\n\tunlock(r);\n\twake(r);\n}}\n\n"


@pytest.fixture
def made(tmp_path):
    """As git makes it, with the function's name in each hunk's heading."""

    def made(before, after, *, headings=True):
        commit(tmp_path / "author", {FILE: before})
        (tmp_path / "author" / FILE).write_text(after)
        text = git(tmp_path / "author", "diff") + "\n"
        text = text if headings else re.sub(r"(?m)^(@@ .* @@).*", r"\1", text)
        return replace(patch(FILE, before, after), diff=text.encode())

    return made


@pytest.fixture
def statuses(tree):
    def statuses(text, *patches):
        (tree / FILE).write_text(text)
        return [info.status for info in apply_patches(FolderTree(tree), patches).patches]

    return statuses


CHANGES = pytest.mark.parametrize(
    ("old", "new"), [(SLOW, FAST), (SLOW, ""), ("", FAST)], ids=["edit", "removal", "addition"]
)


@CHANGES
@pytest.mark.parametrize("headings", [True, False])
def test_a_result_in_a_twin_function_is_no_evidence(made, statuses, old, new, headings):
    twin = function("drain", new)
    change = made(twin + function("fill", old), twin + function("fill", new), headings=headings)
    base = twin + function("fill", old, first="\tlong n;\n")
    other = patch("drivers/veth.c", "int veth;\n", "int more;\n")
    assert statuses(base, other, change) == ["applied", "conflict"]


@CHANGES
def test_nor_when_the_named_function_is_gone(made, statuses, old, new):
    twin = function("drain", new)
    change = made(twin + function("fill", old), twin + function("fill", new))
    assert statuses(PADDING + twin, change) == ["conflict"]


@CHANGES
@pytest.mark.parametrize("padding", ["", PADDING], ids=["in place", "moved"])
def test_a_merged_patch_is_not_applied_again_to_a_twin(made, statuses, old, new, padding):
    twin = function("drain", old)
    merged = twin + function("fill", new)
    change = made(twin + function("fill", old), merged)
    assert statuses(padding + merged, change) == ["already applied"]


def test_a_merged_patch_that_renames_its_function(made, statuses):
    def source(name, step):
        return PADDING + function(name, step, first="".join(f"\tint a{n};\n" for n in range(9)))

    change = made(source("fill", SLOW), source("refill", FAST))
    assert statuses(PADDING + source("refill", FAST), change) == ["already applied"]


def test_a_merged_patch_at_the_start_of_a_function_that_starts_like_the_one_before(made, statuses):
    before = function("drain", SLOW) + function("fill", SLOW)
    after = before.replace("fill(struct ring *r)\n{\n", "fill(struct ring *r)\n{\n\tint more;\n")
    assert statuses(PADDING + after, made(before, after)) == ["already applied"]


@pytest.mark.parametrize("after", [f"int top;\n{TUN}", f"{TUN}int end;\n"], ids=["top", "end"])
def test_a_merged_addition_at_the_edge_of_a_file(statuses, after):
    assert statuses(after, patch(FILE, TUN, after)) == ["already applied"]
    assert statuses(after, patch(FILE, after, TUN)) == ["applied"]


def test_merged_patches_that_change_the_same_lines_and_one_that_is_new(statuses):
    steps = [TUN.replace("= 5;", f"= {value};") for value in (5, 50, 500, 5000)]
    patches = [patch(FILE, *steps[n : n + 2]) for n in range(3)]
    assert statuses(PADDING + steps[2], *patches) == [*["already applied"] * 2, "applied"]


def test_a_patch_given_twice_is_not_the_bases(statuses):
    change = patch(FILE, TUN, TUN.replace("= 5;", "= 6;"))
    with pytest.raises(InputError, match=r"patch 2 .* repeats patch 1"):
        statuses(TUN, change, change)
