from netvet.net import ktap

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
