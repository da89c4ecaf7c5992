"""clang's line tables and preprocessor differ from gcc's."""

import pytest

from netvet.errors import MachineError

C = "drivers/driver.c"
FUNCTIONS = """\
struct stats stats;

static void help(void)
{
\tnote(sink);
}

void finish(int len)
{
\tif (len > 9000)
\t\tnote(70);
}

"""
GIVEN = [
    (C, "struct stats stats;\n", FUNCTIONS),
    ("drivers/start.c", "\txmit(64);", "\tvoid finish(int len);\n\tfinish(64);"),
]


@pytest.fixture
def llvm():
    return True


@pytest.mark.parametrize(("added", "lines"), [("help();", 1), ("if (!len)\n\t\thelp();", 2)])
def test_a_call_that_is_inlined_has_run_only_if_it_was_made(reach_of, added, lines):
    found = reach_of((C, "note(70);", f"note(70);\n\t{added}"), given=GIVEN)
    assert (found.reach.lines, found.reach.ran, found.untested) == (lines, 1, ())


def test_code_under_an_if_that_is_off_is_not_compiled(reach_of):
    found = reach_of((C, "\tnote(10);\n", "\tnot even C\n"))
    assert [gap.directive for gap in found.untested] == ["#ifdef CONFIG_OFF"]


def test_inlined_calls_do_not_drop_out_unsaid(tracked, refusing):
    refusing("addr2line", "-i")
    with pytest.raises(MachineError, match=r"addr2line .* failed: -i: invalid option"):
        tracked((C, "note(70);", "note(70);\n\thelp();"), given=GIVEN)
