import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from netvet.net import ktap

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)

KTAP = """\
TAP version 13
1..6
# RUN one
ok 1 one
# two.c:9: expected 1
not ok 2 two # exit=1
ok 3 three # SKIP no device
not ok 4 four # SKIP
ok 5 five # XFAIL known
  KTAP version 1
  1..1
  ok 1 - one
ok 6 six # TIMEOUT
"""


def statuses(output):
    return {subtest.name: subtest.status for subtest in ktap.parse(output)}


def test_ktap():
    assert statuses(KTAP.replace("\n", "\r\n")) == {
        "one": "passed",
        "two": "assertion",
        "three": "skipped",
        "four": "skipped",
        "five": "passed",
        "one (2)": "passed",
        "six": "assertion",
    }
    assert "expected 1" in ktap.parse(KTAP)[1].output


def test_a_plan_that_is_not_kept():
    assert not ktap.cut_short(KTAP)
    assert ktap.cut_short(KTAP.rpartition("ok 6")[0])


def test_scripts_that_print_no_ktap():
    output = (
        "default - gro flag      ok \n"
        "    - peer flag         fail - expected on found off\n"
        "    - peer flag         ok \n"
        "bad setting: a long name that leaves no gapfail - set operation successful ?!?\n"
        "TEST: ping      [ OK ]\nTEST: bond      [SKIP]\nTEST: vlan      [FAIL]\n"
        "nothing failed so far\n"
    )
    assert statuses(output) == {
        "default - gro flag": "passed",
        "peer flag": "assertion",
        "peer flag (2)": "passed",
        "bad setting: a long name that leaves no gap": "assertion",
        "TEST: ping": "passed",
        "TEST: bond": "skipped",
        "TEST: vlan": "assertion",
    }


@pytest.mark.parametrize(
    "line",
    [
        "a runt (meant to fail)",
        "a runt (meant to fail: EINVAL)",
        "the next send must fail",
        "fail over to the second port",
        "Tests failed:   0",
        "t.sh: PASS=3 SKIP=0 FAIL=0",
        "Error: no such qdisc.",
    ],
)
def test_other_talk_of_failing_is_no_case(line):
    assert ktap.parse(line) == []


@pytest.mark.parametrize("directive", ["SKIP", "skipped - no probe", "Skipping", "2 # skipped"])
def test_any_word_that_starts_with_skip(directive):
    assert statuses(f"ok 1 queue # {directive}") == {"queue": "skipped"}


FORMS = {
    "PASS: {}": "passed",
    "XFAIL: {}": "passed",
    "FAIL: {}": "assertion",
    "ERROR: {}": "assertion",
    "SKIP: {}": "skipped",
    "{}   [ ok ]": "passed",
    "{}   [fail] saw 2": "assertion",
    "{}   [\x1b[31mFAIL\x1b[0m]": "assertion",
    "{} [skip]": "skipped",
    "{}   FAIL": "assertion",
    "{}   fail tx:1:2": "assertion",
    "{}     tool: a remark\nand another\n ok ": "passed",
    "{}     tool: a remark\n fail tx:1:2": "assertion",
    "{}\n[FAIL]": "assertion",
    "[FAIL] {}": "assertion",
}
names = st.from_regex(r"[b-e]{1,6}( [b-e0-9]{1,6}){0,3}", fullmatch=True)


@seeded
@given(st.dictionaries(names, st.sampled_from(sorted(FORMS)), max_size=8))
def test_any_mix_of_forms_is_read_back(cases):
    output = "\n".join(form.format(name) for name, form in cases.items())
    assert statuses(output) == {name: FORMS[form] for name, form in cases.items()}


pieces = ["ok", "not ok 1", " ", "  ", "\n", "fail", "PASS:", "[ OK ]", "#", "a", "a (2)", "1..2"]


@seeded
@given(st.lists(st.sampled_from(pieces) | st.text(max_size=3), max_size=40).map("".join))
def test_any_output_gives_unique_names(output):
    found = [subtest.name for subtest in ktap.parse(output)]
    assert all(found) and len(set(found)) == len(found)
    ktap.cut_short(output)


def test_a_name_that_looks_like_a_repeat():
    assert list(statuses("PASS: a (2)\nPASS: a\nPASS: a")) == ["a (2)", "a", "a (3)"]
