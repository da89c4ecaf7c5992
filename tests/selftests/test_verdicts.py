"""What a selftest prints on each kernel, and the verdict that comes of it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from netvet.compare.selftest_cases import line_up
from netvet.validate.selftests import only_skipping
from selftest_bench import Printer, compare, empty_archive, trials_of

KNOWN = "TEST: jumbo   [FAIL]\nTEST: arp   [ OK ]\n"
FAILS = {
    "a heading": (("a runt, bound to fail\ndone\n", 0), ("a runt, bound to fail\n", 1)),
    "other words": (("PASS: up\nPASS: renamed\n", 0), ("PASS: up\nFAIL: no new name\n", 0)),
    "silent unless it fails": (("", 0), ("FAIL: lost @N@ frames\n", 0)),
    "one more line": (("PASS: up\n", 0), ("ERROR: no carrier\nPASS: up\n", 0)),
    "a new skip": (("PASS: gre\nPASS: sit\n", 0), ("SKIP: no such tunnel\nPASS: sit\n", 0)),
    "one skip for many": (("PASS: a\nPASS: b\nPASS: c\n", 0), ("PASS: a\nSKIP: the rest\n", 0)),
    "all skipped": (("PASS: a\nPASS: b\n", 0), ("SKIP: no veth\n", 4)),
    "leaves early": (("PASS: a\n", 0), ("PASS: a\n", 4)),
    "beside a known one": (("FAIL: jumbo\nPASS: arp\n", 1), ("FAIL: jumbo\nFAIL: arp\n", 1)),
    "tdc's skip": (("ok 1 1f - a\nok 2 2f - b\n", 0), ("ok 1 1f - a\nok 2 2f - b # skipped", 0)),
    "its own line": (("gro     note\n ok \n", 0), ("gro     note\n fail - off\n", 0)),
    "status 2": (("", 0), ("refused\n", 2)),
    "status 2 after cases": (("PASS: a\n", 0), ("PASS: a\n", 2)),
    "a signal": ((KNOWN, 1), (KNOWN, 134)),
    "a status that was 0": ((KNOWN, 0), (KNOWN, 1)),
    "another status": ((KNOWN, 1), (KNOWN, 2)),
    "another status and no case": (("", 1), ("", 139)),
    "a counter": (("ok 1 sent @N@ bytes\n", 0), ("not ok 1 sent @N@ bytes\n", 1)),
    "lower case": (("a  [ ok ]\nb  [fail] 1\n", 1), ("a  [fail] 2\nb  [fail] 1\n", 1)),
}
PASSES = {
    "a counter": (("ok 1 sent @N@ bytes\nok 2 sent @N@ bytes\n", 0),) * 2,
    "counters that meet": (("ok 1 5\nnot ok 2 7\n", 1), ("ok 1 7\nnot ok 2 9\n", 1)),
    "another order": (("ok 1 q 5\nnot ok 2 q 7\n", 1), ("not ok 1 q 7\nok 2 q 5\n", 1)),
    "a namespace's name": (("PASS: ping ns1-Xa3bQz\n", 0), ("PASS: ping ns1-kkTmPo\n", 0)),
    "a known failure": (("PASS: a\nFAIL: lost @N@\n", 1),) * 2,
    "a mended case": (("PASS: a\nFAIL: no new name\n", 1), ("PASS: a\nPASS: renamed\n", 0)),
    "one failure fewer": (("FAIL: a\nFAIL: b\n", 2), ("FAIL: a\nPASS: b\n", 1)),
    "a new feature": (("SKIP: no such flag\n", 4), ("PASS: set\nPASS: cleared\n", 0)),
    "an expected failure": (("a  [XFAIL]\n", 2),) * 2,
}
UNDECIDED = {
    "a case goes": (("PASS: a\nPASS: b\n", 0), ("PASS: a\n", 0)),
    "another case": (("PASS: a\nPASS: b\n", 0), ("PASS: a\nPASS: c\n", 0)),
    "another failure": (("PASS: a\nFAIL: b\n", 1), ("PASS: a\nFAIL: c\n", 1)),
    "only a skip": (("ok 1 t # SKIP\n", 4),) * 2,
    "only skips": (("ok 1 a # SKIP\nok 2 b # SKIP\n", 0),) * 2,
}
VERDICTS = {"fail": FAILS, "pass": PASSES, "undecided": UNDECIDED}


@pytest.mark.parametrize(("verdict", "name"), [(v, n) for v in VERDICTS for n in VERDICTS[v]])
def test_the_verdict(tmp_path, verdict, name):
    judged, trials = compare(tmp_path, *VERDICTS[verdict][name])
    assert judged.verdict == verdict, judged.summary
    if verdict != "undecided":
        assert max(trial.round for trial in trials) <= 6


def test_a_heading_is_no_failure_of_the_base(tmp_path):
    judged, _ = compare(tmp_path, *FAILS["a heading"])
    assert [failure.blame for failure in judged.failures] == ["series"]


def test_a_failed_case_is_reported_once_and_under_its_own_label(tmp_path):
    judged, _ = compare(
        tmp_path, ("ok 1 mtu 68\nok 2 mtu 9\n", 0), ("ok 1 mtu 68\nnot ok 2 mtu 9", 1)
    )
    assert [failure.params for failure in judged.failures] == [{"test": "net:t", "case": "mtu 9"}]


def test_a_complaint_that_comes_and_goes_on_both_kernels_is_the_bases(tmp_path):
    def complains(odd):
        return lambda number: ("PASS: a\n" + "FAIL: late\n" * (number % 2 == odd), 0)

    judged, _ = compare(tmp_path, complains(0), complains(1))
    assert (judged.verdict, [failure.blame for failure in judged.failures]) == ("pass", ["base"])


def test_a_test_that_only_skips_is_named(tmp_path):
    _, trials = compare(tmp_path, *UNDECIDED["only skips"])
    trials += trials_of(Printer("ok 1 a\nok 2 b"), empty_archive(tmp_path), "net:other")
    assert only_skipping(trials) == ["selftest test=net:t untested, as it only skips"]


@pytest.mark.parametrize(
    ("base", "patched", "caveats"),
    [
        ("b # SKIP", "b # SKIP", ["selftest test=net:t case=b untested, as it only skips"]),
        (*["b # SKIP\nok 3 c # SKIP"] * 2, ["2 selftest cases untested, as they only skip"]),
        ("b # SKIP", "b", []),
    ],
)
def test_so_are_cases_that_skip_beside_others(tmp_path, base, patched, caveats):
    judged, trials = compare(tmp_path, *((f"ok 1 a\nok 2 {end}\n", 0) for end in (base, patched)))
    assert (judged.verdict, only_skipping(trials)) == ("pass", caveats)


@pytest.mark.parametrize(
    ("accel", "debug", "slow"), [("tcg", False, True), ("kvm", True, True), ("kvm", False, False)]
)
def test_a_slow_machine_says_so(tmp_path, accel, debug, slow):
    guest = Printer(accel=accel, instrumented=debug)
    trials_of(guest, empty_archive(tmp_path), "net:t")
    assert ("KSFT_MACHINE_SLOW=yes" in guest.argv) == slow


lines = st.tuples(
    st.sampled_from(["PASS", "FAIL", "SKIP"]), st.sampled_from(["a", "b", "a 1", "a 2"])
)


@settings(derandomize=True, deadline=None, database=None, max_examples=80)
@given(st.lists(st.lists(lines, max_size=4), min_size=4, max_size=4))
def test_lining_up_loses_no_result_and_doubles_no_label(tmp_path_factory, boots):
    archive, trials = empty_archive(tmp_path_factory.getbasetemp()), []
    for number, printed in enumerate(boots):
        guest = Printer("".join(f"{word}: {name}\n" for word, name in printed))
        side = ("base", "patched")[number % 2]
        trials += trials_of(guest, archive, "net:t", side, number // 2 + 1)
    lined = line_up(line_up(trials))
    assert len({(t.label, t.side, t.round) for t in lined}) == len(lined)
    assert sorted(t.trace for t in lined if t.trace) == sorted(t.trace for t in trials if t.trace)


def test_the_public_reports(shared, tmp_path):
    folder = shared / "faults/reports/inputs/selftests"
    if not folder.is_dir():
        pytest.skip("the reported inputs are not in ../shared")
    for name in {path.name.partition(".")[0] for path in folder.glob("*.base.*")}:
        files = [next(folder.glob(f"{name}.{side}.*")) for side in ("base", "patched")]
        sides = [(file.read_text(), int(file.stem.rpartition("exit")[2])) for file in files]
        assert compare(tmp_path, *sides)[0].verdict == ("pass" if name == "numbers" else "fail"), (
            name
        )
