"""A run never compares the base with itself."""

from dataclasses import replace

import pytest

from netvet.compare.prepare import prepare
from netvet.errors import InputError
from netvet.model.request import KernelRequest
from netvet.model.series import Series
from netvet.runner.local import LocalRunner
from standin import TUN, commit, patch

FILE = "drivers/tun.c"
EARLY, EARLIER = (TUN.replace("= 9;", f"= {value};") for value in (8, 7))
NEW = patch("drivers/veth.c", "int veth;\n", "int more;\n")
REMOVAL = patch(FILE, TUN.replace("int tun_9", "int slow;\nint tun_9"), TUN)


@pytest.fixture
def source(tree, progress):
    commit(tree, {})

    def source(*patches, ref="", **options):
        runner, request = LocalRunner("qemu", "tcg", progress), KernelRequest(base=f"{tree}{ref}")
        return prepare(request, [Series("s", "", patches)], runner, progress, **options)

    return source


@pytest.mark.parametrize(("ref", "cure"), [("", "@HEAD~2"), ("@main", "@main~2")])
def test_a_base_that_has_every_patch(source, ref, cure):
    with pytest.raises(InputError, match=f"already has all 2 patches. .*--base .*{cure}$"):
        source(patch(FILE, EARLIER, EARLY), patch(FILE, EARLY, TUN), ref=ref)


def test_patches_that_cancel_out(source):
    with pytest.raises(InputError, match="cancel out"):
        source(patch(FILE, TUN, EARLY), patch(FILE, EARLY, TUN))


@pytest.mark.parametrize("others", [(), (NEW,)], ids=["alone", "stacked"])
def test_a_reversed_diff(source, others):
    with pytest.raises(InputError, match="the diff is reversed"):
        source(*others, replace(REMOVAL, author=""))


def test_a_stack_of_which_the_base_has_part(source):
    assert list(source(REMOVAL, NEW).applied.overlay) == ["drivers/veth.c"]


def test_a_shell_may_boot_a_base_that_has_the_series(source, progress):
    assert source(REMOVAL, to_compare=False).applied.overlay == {}
    assert "the base already has the patch" in progress.notes[-1]
