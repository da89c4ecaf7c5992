from subprocess import CompletedProcess

import pytest

from netvet.errors import MachineError
from netvet.model.series import Unrun
from netvet.reach import wording
from netvet.series.manifest import load_claims

C, H = "drivers/driver.c", "include/ring.h"
HOT = (C, "\tnote(2);\n", "\tnote(2);\n\tnote(200);\n")
COLD = (C, "\tnote(20);\n", "\tnote(2000);\n")
OFF = (C, "\tnote(10);\n", "\tnot even C\n")
CHECK = "\tif (len > 9000) {\n\t\tnote(len + 1);\n\t\terr = -22;\n\t\tgoto drop;\n\t}\n"


def untested(found):
    return [(gap.places[0].function, gap.directive) for gap in found.untested]


@pytest.mark.parametrize(
    "edit",
    [
        HOT,
        pytest.param((C, "note(3);", "note(33);"), id="an edit counts once"),
        pytest.param((C, "\tnote(4);\n", ""), id="a removed line"),
        pytest.param((C, "\t     7);", "\t     70);"), id="a statement's second line"),
        pytest.param((H, "ring->head - ring->tail", "ring->head + ring->tail"), id="inlined"),
        pytest.param((C, "HOT_STEP 5", "HOT_STEP 6"), id="a macro"),
        pytest.param((H, "RING_SIZE 16", "RING_SIZE 24"), id="a header's macro"),
        pytest.param((H, "\tint head;\n", "\tlong head;\n"), id="a type"),
    ],
)
def test_one_line_that_runs(reach_of, edit):
    found = reach_of(edit)
    assert (found.reach.lines, found.reach.ran, found.untested) == (1, 1, ())
    [line] = [line for hunk in found.reach.diff for line in hunk.lines if line.state]
    assert (line.state, line.cases) == ("ran", ("send",))


@pytest.mark.parametrize(
    ("edit", "function"),
    [
        (COLD, "reset"),
        pytest.param((C, "err = -22", "err = -12"), "xmit", id="an error path"),
        pytest.param((C, "\t\tnote(len + 1);\n", ""), "xmit", id="removed from an error path"),
        pytest.param((C, CHECK, ""), "xmit", id="a check removed whole"),
        pytest.param((C, "\tif (sink == 123456)\n\t\tgoto out;\n", ""), "xmit", id="a bare goto"),
        pytest.param((C, "\t\tgoto drop;", "\t\tgoto out;"), "xmit", id="another label"),
        pytest.param((C, "\tint wide;", "\tchar wide;"), "reset", id="a local's type"),
        pytest.param((C, "COLD_STEP 9", "COLD_STEP 10"), "reset", id="a macro"),
        pytest.param((H, "COLD_WEIGHT 3", "COLD_WEIGHT 4"), "reset", id="a macro in a macro"),
        pytest.param((H, "\tint errors;", "\tlong errors;"), "reset", id="a type"),
        pytest.param((C, "cold_budget = 64", "cold_budget = 8"), "reset", id="a variable"),
        pytest.param((C, "\t0,\n", "\treset,\n\t0,\n"), "reset", id="a hook"),
        pytest.param((H, "sink = 77", "sink = 78"), "ring_unused_helper", id="inlined nowhere"),
    ],
)
def test_code_that_does_not_run_is_named_even_beside_a_change_that_does(reach_of, edit, function):
    found = reach_of(edit, ("drivers/start.c", "xmit(64)", "xmit(65)"))
    assert untested(found) == [(function, "")]
    assert {place.function for place in found.reach.not_run} == {function}
    assert found.reach.ran >= 1


@pytest.mark.parametrize(
    "edit",
    [
        (C, "/* Nothing calls this */", "/* Nobody does */"),
        (C, "\tnote(20);", "\tnote( 20 );"),
        (C, "\tint unused;\n", ""),
        (C, "COLD_STEP 9", "COLD_STEP (9)"),
        (H, "void note(int value);", "void note(int);"),
        (H, "#define RING_SIZE", "#define NEW_AND_UNUSED 1\n#define RING_SIZE"),
    ],
)
def test_what_changes_no_machine_code_is_in_neither_count(reach_of, edit):
    found = reach_of(edit)
    assert (found.reach.lines, found.untested) == (0, ())


def test_a_removed_line_has_the_number_that_it_had_on_the_base(reach_of):
    found = reach_of((C, "#define HOT", "\n\n#define HOT"), (C, "\tnote(21);\n", ""))
    [place] = found.reach.not_run
    assert place.model_dump() == {"file": C, "line": 60, "function": "reset", "side": "base"}


def test_a_new_check_that_is_never_met_leaves_its_hunk_tested(reach_of):
    found = reach_of((C, "\tnote(2);\n", "\tnote(2);\n\tif (len == 1)\n\t\tnote(300);\n"))
    assert (found.reach.lines, found.reach.ran, found.untested) == (2, 1, ())


def test_a_function_is_not_tested_by_its_neighbour_in_one_hunk(reach_of):
    new = "void spare(void)\n{\n\tnote(400);\n}\n\n__attribute__((noipa)) int xmit(int len)\n{\n"
    head = "__attribute__((noipa)) int xmit(int len)\n{\n\tint err;\n"
    found = reach_of((C, head, new + "\tint err;\n\tnote(401);\n"))
    assert len(found.reach.diff) == 1
    assert untested(found) == [("spare", "")]


@pytest.mark.parametrize(
    ("edit", "directive"),
    [
        (OFF, "#ifdef CONFIG_OFF"),
        ((C, "\tnote(10);\n", "\tnote(10);\n\tnote(100);\n"), "#ifdef CONFIG_OFF"),
        ((C, "#ifdef CONFIG_OFF\n\tnote(10);\n#endif\n", ""), "#ifdef CONFIG_OFF"),
        ((H, "\treturn 0;", "\treturn 1;"), "#else"),
    ],
)
def test_code_under_an_if_that_is_off_is_not_compiled_whatever_is_required(
    reach_of, edit, directive
):
    found = reach_of(edit, required=False)
    assert [gap.directive for gap in found.untested] == [directive]
    [reason] = wording.reasons(found)
    assert "not compiled" in reason
    assert "--kconfig" in reason


def test_the_stub_of_changed_code_is_only_noted(reach_of):
    found = reach_of((H, "sink + 40", "sink + 41"), (H, "\treturn 0;", "\treturn 1;"))
    assert (found.reach.ran, found.untested) == (1, ())
    assert list(map(str, wording.notes(found))) == [
        "Only stubs for other configs are not compiled, in ring_limit."
    ]


def test_the_entry_that_is_offered_accepts_the_function(reach_of, tmp_path):
    [reason] = wording.reasons(reach_of(COLD))
    (tmp_path / "claims.yaml").write_text(reason.split("`")[-2])
    entries = load_claims(tmp_path / "claims.yaml").unrun
    found = reach_of(COLD, entries=entries)
    assert (found.untested, found.reach.accepted, found.reach.ran) == ((), entries, 0)


def test_an_entry_accepts_no_other_function_or_file(reach_of):
    entries = (Unrun(function="xmit", reason="x"), Unrun(function="reset", reason="x", file=H))
    found = reach_of(COLD, entries=entries)
    assert (untested(found), found.unused) == ([("reset", "")], entries)


def test_reach_that_is_not_required_is_still_reported(reach_of):
    found = reach_of(COLD, required=False)
    assert (found.reach.lines, found.reach.ran, found.untested) == (1, 0, ())


def test_unknown_reach_counts_as_not_run(reach_of):
    found = reach_of(HOT, obstacle="no plugins")
    assert (found.reach.ran, found.reach.unknown) == (0, "no plugins")
    [reason] = wording.reasons(found)
    assert "no plugins" in reason


def test_no_ifdef_is_taken_to_be_on_when_the_preprocessor_fails(tracked, monkeypatch):
    failed = CompletedProcess([], 1, b"", b"cc1: out of memory")
    monkeypatch.setattr("netvet.kernel.conditionals.attempt", lambda *_, **__: failed)
    with pytest.raises(MachineError, match=r"could not preprocess \S+driver.c: cc1: out of memory"):
        tracked((C, "note(10);", "note(1010);"))
