"""--thorough, --against, --fail-fast and --dry-run, on the stand-in tree."""

import os
import threading
from collections import Counter
from dataclasses import replace

import pytest

from netvet.cli.watch import Watcher
from netvet.compare.planning import make_plan
from netvet.errors import InputError
from netvet.judge.verdict import judge
from netvet.model.base import Case
from netvet.model.plan import Plan, PlannedCase
from netvet.model.request import KernelRequest, RunRequest
from netvet.model.trial import Trial
from netvet.report.store import read_result
from netvet.validate.command import validate
from netvet.validate.preview import preview
from standin import commit, diff, snapshot

SCENARIO = """
import pytest

@pytest.mark.parametrize("n", [1, 2, 3])
def test_own(netvet_bench, n, *, size=64):
    kernel = netvet_bench.subject.kernel
    assert b"broken" not in kernel.image.read_bytes() or n != 2
    assert b"overrun" not in kernel.image.read_bytes() or not kernel.has("CONFIG_KASAN")
    assert b"small" not in kernel.image.read_bytes() or size < 100
"""
WHERE = """
import os

def test_mine(netvet_bench, record):
    record.fact("pid", os.getpid())

test_selftest = test_mine
"""


@pytest.fixture
def patch(tmp_path):
    def patch(name):
        file = tmp_path / f"{name}.patch"
        file.write_text(diff("drivers/veth.c", "int veth;\n", f"int {name};\n"))
        return str(file)

    return patch


@pytest.fixture
def asking(tree, tmp_path, patch):
    def asking(name, expression="test_own", **asked):
        (scenario := tmp_path / f"test_{tmp_path.name}.py").write_text(SCENARIO)
        kernels = KernelRequest([patch(name)], str(tree), accel="tcg")
        return RunRequest(kernels, expression, [scenario], out=tmp_path / "out", **asked)

    return asking


def test_thorough_fails_for_what_only_the_debug_kernel_shows(asking, progress):
    request = asking("overrun", argv=["run", "x", "--thorough", "-k", "test_own"])
    assert validate(request, progress)[0].verdict == "pass"
    result, out = validate(replace(request, thorough=True), progress)
    [failure] = result.failures
    assert (result.verdict, failure.blame) == ("fail", "series")
    assert failure.message.startswith("The debug profile: ")
    assert failure.log.startswith("logs/debug/")
    assert failure.repeat.endswith(" x --profile debug --case 'own n=1'")
    assert read_result(out / "logs/debug").verdict == "fail"
    assert "The selftests: not run, as the series has failed already." in result.notes


def test_thorough_passes_a_harmless_patch_and_its_folder_can_be_used_again(asking, progress):
    result, out = validate(asking("fine", thorough=True), progress)
    assert result.verdict == read_result(out / "logs/debug").verdict == "pass"
    validate(asking("fine"), progress)
    assert not (out / "logs/debug").exists()


def test_selftests_run_side_by_side_but_a_users_scenario_does_not(asking, tmp_path, progress):
    (tmp_path / "test_both.py").write_text(WHERE)
    request = replace(asking("fine", "selftest or mine"), scenarios=[tmp_path / "test_both.py"])
    trials = validate(replace(request, rounds=1), progress)[0].trials
    processes = Counter(scenario for scenario, _ in {(t.scenario, t.facts["pid"]) for t in trials})
    assert processes == {"mine": 1, "selftest": min(len(os.sched_getaffinity(0)), 2)}


def test_against_takes_the_older_revision_for_the_base(asking, patch, progress):
    result = validate(asking("broken_still", against=[patch("broken")]), progress)[0]
    assert (result.verdict, [failure.blame for failure in result.failures]) == ("pass", ["base"])
    assert any("not with the base" in caveat for caveat in result.caveats)
    assert validate(asking("broken", against=[patch("fine")]), progress)[0].verdict == "fail"
    with pytest.raises(InputError, match="same source"):
        validate(asking("fine", against=[patch("fine")]), progress)


def test_fail_fast_runs_nothing_after_the_failure(asking, progress):
    result = validate(asking("broken", fail_fast=True), progress)[0]
    assert (result.verdict, result.undecided) == ("fail", ())
    assert {trial.params["n"] for trial in result.trials} == {1, 2}


def test_fail_fast_goes_on_after_a_failure_of_the_base(asking, patch, progress):
    request = asking("broken_still", against=[patch("broken")], fail_fast=True)
    result = validate(request, progress)[0]
    assert result.verdict == "pass"
    assert {t.side for t in result.trials if t.params["n"] == 3} == {"base", "patched"}


def test_fail_fast_tests_all_of_an_earlier_patch_after_a_failure_of_the_base(
    asking, tree, tmp_path, progress
):
    (tree / "drivers/base.c").write_text("int broken;\n")
    (tmp_path / "series").mkdir()
    (tmp_path / "series/1.patch").write_text(diff("drivers/veth.c", "int veth;\n", "int small;\n"))
    (tmp_path / "series/2.patch").write_text(diff("drivers/veth.c", "int small;\n", "int ok;\n"))
    request = asking("unused", "own n=2 or own n=3 size=200", each_patch=True, fail_fast=True)
    kernels = replace(request.kernels, series=[str(tmp_path / "series")])
    result = validate(replace(request, kernels=kernels), progress)[0]
    assert [(f.patch, f.params["n"]) for f in result.failures if f.blame == "series"] == [(1, 3)]


@pytest.mark.parametrize(
    ("scenario", "later", "verdict"),
    [("selftest", True, "pass"), ("selftest", False, "undecided"), ("races", True, "undecided")],
)
def test_only_a_later_stage_of_selftests_may_skip_everything(scenario, later, verdict):
    plan = Plan((PlannedCase(Case(scenario=scenario), full=False),), later_stage=later)
    trials = [Trial(scenario=scenario, side=s, round=1, outcome="skipped") for s in plan.sides]
    assert judge(plan, trials).verdict == verdict


@pytest.mark.parametrize(
    ("name", "labels", "verdict"),
    [
        ("own n=1", ["own n=1"], "pass"),
        ("own n=1 size=64", ["own n=1"], "pass"),
        ("own n=7 size=1500", ["own n=7 size=1500"], "fail"),
        ("own n=1 or own n=3 size=80", ["own n=1", "own n=3 size=80"], "pass"),
        ("own size=80", [f"own n={n} size=80" for n in (1, 2, 3)], "pass"),
    ],
)
def test_a_case_is_chosen_by_the_name_that_reports_print(asking, progress, name, labels, verdict):
    result = validate(asking("small", name, rounds=None), progress)[0]
    assert (sorted({t.label for t in result.trials}), result.verdict) == (labels, verdict)


@pytest.mark.parametrize(
    ("name", "said"),
    [("own sise=1", "did you mean size"), ("own size=big", "takes values like 64")],
)
def test_a_name_with_a_mistake(asking, progress, name, said):
    with pytest.raises(InputError, match=said):
        validate(asking("fine", name), progress)


def test_each_of_several_names_must_exist(asking, progress):
    with pytest.raises(InputError, match="did you mean veth_drain"):
        validate(asking("fine", cases=("own", "veth_drian")), progress)


def test_a_scenarios_name_is_not_taken_for_a_part_of_another_cases(asking, progress):
    plan = make_plan(asking("fine", cases=("vhost_tx",)), (), progress).plan
    assert {one.case.scenario for one in plan.cases} == {"vhost_tx"}


def test_options_that_contradict_each_other(asking, progress):
    with pytest.raises(InputError, match="--thorough cannot go with --quick"):
        validate(asking("fine", thorough=True, quick=True), progress)
    with pytest.raises(InputError, match="--quick cannot go with --selftests"):
        validate(asking("fine", quick=True, selftests=["net:veth.sh"]), progress)


def test_a_dry_run_knows_what_is_built_and_writes_no_result(asking, progress, tmp_path):
    lines = list(preview(asking("fine"), progress))
    assert {"    own n=2", "The base kernel: needs building"} <= set(lines)
    assert not (tmp_path / "out").exists()
    before = snapshot(validate(asking("fine"), progress)[1])
    lines = list(preview(asking("other"), progress))
    assert {"The base kernel: in the cache", "The patched kernel: needs building"} <= set(lines)
    assert snapshot(tmp_path / "out") == before


def test_watching_ends_with_an_edit_to_a_tracked_file_and_no_other(tmp_path):
    commit(tmp_path / "linux", {"veth.c": "int a;\n"})
    waiting = threading.Thread(target=Watcher([str(tmp_path / "linux")]).wait, daemon=True)
    waiting.start()
    (tmp_path / "linux/veth.o").write_text("built")
    waiting.join(1.5)
    assert waiting.is_alive()
    (tmp_path / "linux/veth.c").write_text("int b;\n")
    waiting.join(60)
    assert not waiting.is_alive()


def test_there_is_nothing_to_watch_in_a_link():
    with pytest.raises(InputError, match="--watch needs"):
        Watcher(["https://lore.example.org/netdev/1@example.org"])
