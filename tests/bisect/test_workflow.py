"""Whole bisects of real repositories, in a lab with made-up guests."""

import json
import multiprocessing
import os
import signal
import threading

import pytest

from bisect_runner import HIDDEN, VETH, MadeUpRunner, source
from netvet.errors import InputError, MachineError
from netvet.model.base import Case
from netvet.runner.protocol import StartOver
from standin import diff, git, snapshot

COST = "instructions_per_packet"
FLOOD = "tap_flood and noqueue and threads1"


def growing(places, culprit=None, word="cost_90"):
    """Each place changes the kernel; from `culprit` on it has `word`."""
    return {at: source(f"v{at}", *[word] * (at >= (culprit or 1000))) for at in places}


def marks(bench, result):
    return {bench.ids.index(step.commit): step.mark for step in result.steps}


def test_three_percent_among_200_commits_takes_at_most_8_steps(bench, tmp_path, progress):
    changes = growing([9, 41, 58, 90, 117, 133, 161, 188], culprit=117)
    changes |= {89: source("error_a"), 132: source("error_b")}
    ids = bench.line(200, changes)
    bench.runner = MadeUpRunner(tmp_path, progress, compiles=True)
    git(bench.folder, "reset", "-q", "--hard")
    git(bench.folder, "bisect", "start", ids[50], ids[20])
    (bench.folder / VETH).write_text("work in progress")
    before = snapshot(bench.folder)

    result = bench.bisect(metric=COST)

    assert snapshot(bench.folder) == before
    stored = json.loads((bench.out / "bisect.json").read_text())
    assert (stored["first_bad"], stored["candidates"]) == (ids[117], [ids[117]])
    assert len(stored["steps"]) == len(set(bench.runner.built)) <= 8
    assert (marks(bench, result)[116], marks(bench, result)[117]) == ("good", "bad")
    assert (result.relevant, result.symptom.bad_level) == (10, pytest.approx(3090))
    assert result.fixes == f'Fixes: {ids[117][:12]} ("change 117")'
    # Two rounds for the ends, and then one boot for each kernel that is new.
    assert len(bench.runner.boots) == len(set(bench.runner.boots)) + 2
    assert all((bench.out / step.log / "build.log").exists() for step in result.steps)


def test_a_file_that_the_records_miss_costs_steps_but_not_the_answer(bench):
    ids = bench.line(12, growing([2, 9]) | {5: source("stall", path=HIDDEN)})
    result = bench.bisect()
    assert (result.first_bad, result.likely) == (ids[5], ())
    assert "searched too" in result.notes[0]
    assert f"{ids[5]} is the first bad commit" in bench.replay()


def test_other_failures_are_skipped_and_all_candidates_listed(bench):
    changes = {3: source("error_a"), 5: source("noboot"), 6: source("warn"), 7: source("stall")}
    ids = bench.line(9, changes)
    result = bench.bisect()
    assert (result.outcome, result.first_bad, result.fixes) == ("several", None, None)
    assert result.candidates == tuple(ids[3:8])
    assert result.likely == tuple(ids[at] for at in (3, 5, 6, 7))
    assert [marks(bench, result)[at] for at in (2, 5, 6, 7)] == ["good", "skip", "skip", "bad"]


@pytest.mark.parametrize(("word", "other"), [("error_b", "error_a"), ("noboot", "error_a")])
def test_a_bad_end_that_does_not_build_or_boot_is_what_is_hunted(bench, word, other):
    changes = {1: source(other), 2: source("stall")} | growing([4, 5, 6], 5, word)
    ids = bench.line(7, changes)
    result = bench.bisect(metric=COST)
    assert result.first_bad == ids[5]
    assert word in result.summary
    assert bool(bench.runner.boots) == result.symptom.at_boot == (word == "noboot")


def test_a_timed_metric_is_judged_against_an_end_in_the_same_stand(bench):
    ids = bench.line(9, growing(range(1, 10), 4, "slow_2"))
    result = bench.bisect(FLOOD)
    assert (result.first_bad, result.symptom.metric.name) == (ids[4], "received_pps")
    ratios = {round(step.level / result.symptom.good_level, 3) for step in result.steps}
    assert ratios == {1, 0.5}


def test_the_row_that_moved_most_is_hunted(bench):
    ids = bench.line(4, {2: source("cost_60"), 3: source("cost_60", "tapcost_200")})
    result = bench.bisect("packet_cost")
    assert (result.first_bad, result.symptom.case.params) == (ids[3], {"path": "tap"})
    veth = Case(scenario="packet_cost", params={"path": "veth"})
    assert bench.bisect("tap", cases=[veth]).first_bad == ids[2]


def test_a_commit_that_makes_only_part_of_the_change_says_so(bench):
    ids = bench.line(3, {1: source("cost_30"), 2: source("cost_70"), 3: source("cost_100")})
    result = bench.bisect(metric=COST)
    assert result.first_bad == ids[2]
    assert "40% of the change" in result.summary


def test_a_fix_is_found_from_either_naming_of_the_ends(bench):
    ids = bench.line(6, {1: source("stall"), 4: source("mended")})
    backwards = {"good": ids[1], "bad": ids[6]}
    assert bench.bisect(**backwards).outcome == "stopped"
    for options in (backwards | {"either_way": True}, {"good": ids[6], "bad": ids[1]}):
        result = bench.bisect(**options)
        assert (result.first_bad, result.fix, result.fixes) == (ids[4], True, None)
    assert f"{ids[4]} is the first fixed commit" in bench.replay()


@pytest.mark.parametrize(
    ("changes", "said", "booted"),
    [
        ({}, "the same kernel", False),
        ({2: source("cost_10")}, "do not differ", True),
        ({1: source("stall"), 2: source("stall", "more")}, "no case passes on both", True),
        ({1: source("error_a"), 2: source("stall")}, "good end cannot be tested", False),
    ],
)
def test_ends_that_do_not_differ_stop_it(bench, changes, said, booted):
    result = bench.bisect(good=bench.line(3, changes)[1], metric=COST, either_way=True)
    assert (result.outcome, result.candidates, len(result.steps)) == ("stopped", (), 2)
    assert said in result.summary
    assert bool(bench.runner.boots) == booted


def test_a_culprit_on_a_branch_from_before_the_good_end(bench):
    ids = bench.line(4, {3: source("v3")})
    stall = source("stall", path=HIDDEN)
    side = bench.history.line(ids[1], [("a", {"a": ""}), ("b", stall), ("c", {"c": ""})])
    merge = bench.history.commit(ids[4], "merge", stall, merge=side[-1])
    assert bench.bisect(good=ids[2], bad=merge).first_bad == side[1]
    assert f"{side[1]} is the first bad commit" in bench.replay()


def test_ends_that_parted_after_the_failure_came_name_no_commit(bench):
    ids = bench.line(3, {1: source("stall")})
    mended = bench.history.commit(ids[1], "mend", source("mended"))
    result = bench.bisect(good=mended)
    assert (result.outcome, result.first_bad) == ("stopped", None)
    assert result.summary.startswith(ids[1][:12])


def test_a_series_goes_on_every_step_even_where_it_mends_the_build(bench, tmp_path, progress):
    broken = source("error_a", path=HIDDEN)
    ids = bench.line(4, {1: broken, 3: source("stall")})
    (tmp_path / "mend.patch").write_text(diff(HIDDEN, broken[HIDDEN], "int mended;\n"))
    bench.runner = MadeUpRunner(tmp_path, progress, compiles=True)
    assert bench.bisect(series=[str(tmp_path / "mend.patch")], good=ids[1]).first_bad == ids[3]


def test_a_commit_that_the_series_does_not_fit_is_skipped(bench, tmp_path):
    hidden = {HIDDEN: "int hidden;\n"}
    ids = bench.line(3, {1: source("x", path=HIDDEN), 2: hidden | source("stall")})
    (tmp_path / "own.patch").write_text(diff(HIDDEN, hidden[HIDDEN], "int own;\n"))
    result = bench.bisect(series=[str(tmp_path / "own.patch")])
    assert result.candidates == (ids[1], ids[2])
    assert any("does not apply" in step.reason for step in result.steps)


def test_a_wide_lab_tests_commits_at_once(bench):
    ids = bench.line(16, growing(range(1, 17), 7))
    bench.runner.width = 3
    together = threading.Barrier(3, timeout=60)

    def meet():
        if threading.current_thread() is not threading.main_thread():
            together.wait()

    bench.runner.before_round = meet
    result = bench.bisect(metric=COST)
    assert result.first_bad == ids[7]
    assert sorted(marks(bench, result)) == [0, 4, 5, 6, 7, 8, 12, 16]


def test_killed_midway_it_repeats_no_finished_step(bench):
    ids = bench.line(32, growing(range(1, 33), 21, "stall"))
    whole = bench.bisect()
    all_boots, bench.runner.boots, bench.runner.built = bench.runner.boots, [], []
    third_step = len(all_boots) - sum(step.boots for step in whole.steps[4:]) + 1

    def killed():
        def die():
            if len(bench.runner.boots) == third_step:
                os.kill(os.getpid(), signal.SIGKILL)

        bench.runner.before_round = die
        bench.bisect()

    child = multiprocessing.get_context("fork").Process(target=killed)
    child.start()
    child.join()
    assert child.exitcode == -signal.SIGKILL

    result = bench.bisect()
    assert (result.first_bad, result.steps) == (ids[21], whole.steps)
    assert bench.runner.boots == all_boots[third_step:]
    assert not {step.commit for step in whole.steps[2:4]} & set(bench.runner.built)


def test_when_the_time_runs_out_the_candidates_are_listed(bench, monkeypatch):
    ids = bench.line(16, growing(range(1, 17), 11))
    clock = type("Clock", (), {"monotonic": staticmethod(lambda: len(bench.runner.boots))})
    for module in ("commits", "setup"):
        monkeypatch.setattr(f"netvet.bisect.{module}.time", clock)
    result = bench.bisect(metric=COST, budget_seconds=5)
    assert (result.outcome, result.first_bad) == ("unfinished", None)
    assert result.candidates == tuple(ids[9:])
    assert bench.bisect(metric=COST).first_bad == ids[11]
    assert len(bench.runner.boots) == 8


def test_a_failing_machine_marks_no_commit(bench):
    ids = bench.line(8, growing(range(1, 9), 3))
    troubles = {2: StartOver("another machine"), 6: MachineError("QEMU is gone")}

    def fail():
        if trouble := troubles.pop(len(bench.runner.boots), None):
            raise trouble

    bench.runner.before_round = fail
    with pytest.raises(MachineError, match="QEMU is gone"):
        bench.bisect(metric=COST)
    result = bench.bisect(metric=COST)
    assert (result.first_bad, result.steps[0].boots) == (ids[3], 2)
    assert "skip" not in marks(bench, result).values()


def test_a_shallow_clone_is_refused_only_if_the_range_is_cut(bench, tmp_path):
    ids = bench.line(6, {5: source("stall")})
    clone = tmp_path / "clone"
    git(tmp_path, "clone", "-q", "--bare", "--depth=3", bench.folder.as_uri(), clone)
    assert bench.bisect(tree=clone, good=ids[4]).first_bad == ids[5]
    with pytest.raises(InputError, match=r"no commit named .* --unshallow"):
        bench.bisect(tree=clone)
    git(bench.folder, "tag", "old", ids[1])
    git(clone, "fetch", "-q", "--depth=1", "origin", "tag", "old")
    with pytest.raises(InputError, match=r"lacks the commits before .* --unshallow"):
        bench.bisect(tree=clone, good="old")


def test_a_range_may_cross_an_edge_whose_parents_the_clone_has(bench, tmp_path):
    ids = bench.line(6, {4: source("stall")})
    clone = tmp_path / "clone"
    git(tmp_path, "clone", "-q", "--bare", "--depth=3", bench.folder.as_uri(), clone)
    git(bench.folder, "tag", "old", ids[3])
    git(clone, "fetch", "-q", "--depth=1", "origin", "tag", "old")
    assert ids[4] in (clone / "shallow").read_text()
    before = snapshot(clone)
    assert bench.bisect(tree=clone, good="old").first_bad == ids[4]
    assert snapshot(clone) == before


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"good": "--all"}, "no commit named '--all'"),
        ({"good": "made"}, "the same commit"),
        ({"confidence": 99}, "--confidence"),
        ({"metric": "instructions"}, f"did you mean {COST}"),
        ({"metric": "rtt_p50"}, f"do not record rtt_p50; they record: {COST}"),
        ({"cases": [Case(scenario="absent")]}, "no case `absent`"),
    ],
)
def test_bad_input(bench, options, said):
    bench.line(2, {1: source("cost_90")})
    with pytest.raises(InputError, match=said):
        bench.bisect(**options)


def test_a_subject_stays_text(bench):
    subject = '<script>"$(x)"\x1b[2J é'
    bench.ids.append(bench.history.commit(bench.ids[0], subject, source("stall")))
    result = bench.bisect()
    page = (bench.out / "bisect.html").read_text()
    assert subject in result.fixes
    assert "&lt;script&gt;" in page and "&lt;stall&gt;" in page and page.count("<circle") == 2
    assert "<script" not in page and "\x1b" not in page + (bench.out / "bisect.log").read_text()
