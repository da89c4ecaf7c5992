"""JUnit and KTAP: what turns a CI job red, and what does not."""

import re
from xml.etree import ElementTree

import pytest

from netvet.model.result import Failure
from netvet.report import junit, ktap
from report import results
from report.results import FLOOD, REORDER, trial

FLOOD_NAME = "tap_flood qdisc=fq_codel threads=1"
REORDER_NAME = "veth_reorder streams=4"


def not_passed(result):
    cases = ElementTree.fromstring(junit.render(result)).iter("testcase")
    return {case.get("name"): tag.tag for case in cases for tag in case if tag.tag != "system-out"}


@pytest.mark.parametrize("shape", results.SHAPES)
def test_only_a_pass_is_green(shape):
    result = shape()
    totals = ElementTree.fromstring(junit.render(result)).attrib
    assert (totals["failures"] != "0") == (result.verdict == "fail")
    assert (totals["errors"] != "0") == (result.verdict == "undecided")
    assert ("\nnot ok " in ktap.render(result)) == (result.verdict != "pass")


@pytest.mark.parametrize(("verdict", "tag"), [("fail", "failure"), ("undecided", "error")])
def test_verdict_is_red_even_if_nothing_else_is(verdict, tag):
    assert not_passed(results.result(verdict)) == {"verdict": tag}


def test_failure_of_the_base_is_a_skip():
    assert not_passed(results.base_stalls()) == {REORDER_NAME: "skipped"}
    line = rf"^ok \d+ scenarios: {REORDER_NAME} # SKIP stall .* the base's own"
    assert re.search(line, ktap.render(results.base_stalls()), re.M)


def test_each_failure_of_the_series_is_one_test():
    assert not_passed(results.failing()) == {
        FLOOD_NAME: "failure",
        f"{FLOOD_NAME}: ring_loss at most 0.001": "failure",
        REORDER_NAME: "skipped",
        "verdict": "failure",
    }
    assert "frame_0+0x10" in junit.render(results.failing())
    assert not_passed(results.conflict()) == {"conflict": "failure", "verdict": "failure"}


def test_failure_of_the_base_does_not_hide_the_series_in_the_same_case():
    failures = [
        Failure(kind="stall", blame=who, **REORDER, message="") for who in ("base", "series")
    ]
    assert not_passed(results.result("fail", failures=failures))[REORDER_NAME] == "failure"


@pytest.mark.parametrize(("verdict", "tag"), [("pass", "skipped"), ("undecided", "error")])
@pytest.mark.parametrize("outcome", ["error", "missed", "stall"])
def test_case_without_an_answer_is_not_a_pass(outcome, verdict, tag):
    trials = (trial(FLOOD, "base"), trial(FLOOD, "patched", outcome))
    assert not_passed(results.result(verdict, trials=trials))[FLOOD_NAME] == tag


def test_case_that_never_ran_patched_is_not_a_pass():
    result = results.result("fail", trials=(trial(FLOOD, "base"),))
    assert not_passed(result)[FLOOD_NAME] == "skipped"


def test_repeated_names_are_told_apart():
    result = results.result("fail", claims=(results.claim("false"),) * 2)
    assert len(not_passed(result)) == 3


@pytest.mark.parametrize("shape", results.SHAPES)
def test_ktap_follows_its_plan(shape):
    version, plan, *lines = ktap.render(shape()).splitlines()
    tests = [line for line in lines if not line.startswith("# ")]
    assert (version, plan) == ("KTAP version 1", f"1..{len(tests)}")
    for number, line in enumerate(tests, start=1):
        assert re.fullmatch(rf"(not )?ok {number} [^#]+(# (SKIP|ERROR)[^#]*)?", line)
    assert not any(re.match(r"#\s+(not )?ok", line) for line in lines)
