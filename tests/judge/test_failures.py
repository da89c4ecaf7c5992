"""Blame, and trials from which nothing was learnt."""

import pytest

from judge.bench import ended, passed, plan_of, run
from netvet.judge.blame import Tally, fisher
from netvet.judge.verdict import judge
from netvet.model.metrics import RECEIVED_PPS
from netvet.model.result import Failure

STALL = ended("stall", "queue stopped")
NO_BOOT = ended("kernel-fault", "panic in init", booted=False)
MANY = "abcdefgh"


def failing(trial, base=(), patched=(), only=None):
    """Kernels that end in `trial` in the given rounds."""

    def kernel(case, side, number):
        hit = number in (base if side == "base" else patched) and only in (None, case.scenario)
        return trial if hit else passed()

    return kernel


ALWAYS = range(1000)


def blames(done):
    return [failure.blame for failure in done.judgement.failures]


@pytest.mark.parametrize("counts", [(4, 4, 0, 4), (6, 16, 1, 15), (0, 3, 2, 3), (2, 2, 2, 2)])
def test_fisher_agrees_with_scipy(counts):
    from scipy.stats import fisher_exact

    patched, base = Tally(*counts[:2]), Tally(*counts[2:])
    table = [[each.failed, each.boots - each.failed] for each in (patched, base)]
    assert fisher(patched, base) == pytest.approx(fisher_exact(table, "greater").pvalue)


@pytest.mark.parametrize(("full", "rounds"), [(False, 1), (True, 3)])
def test_a_case_without_metrics(full, rounds):
    done = run(plan_of("a", full=full), lambda *_: passed())
    assert (done.judgement.verdict, done.rounds) == ("pass", rounds)


@pytest.mark.parametrize("rounds", [None, 1])
def test_a_deterministic_failure_is_blamed_in_four_rounds(rounds):
    done = run(plan_of("a", "b", rounds=rounds), failing(STALL, patched=ALWAYS, only="a"))
    assert done.judgement.verdict == "fail"
    assert done.rounds_by_case == {"a": 4, "b": 1}
    assert done.judgement.failures[0].message == (
        "queue stopped (failed 4 of 4 boots patched, 0 of 4 on the base, p = 0.014)"
    )


@pytest.mark.parametrize("full", [False, True])
def test_one_failure_in_many_cases_is_repeated_and_reported_once(full):
    done = run(plan_of(*MANY, full=full), failing(STALL, patched=ALWAYS))
    assert blames(done) == ["series"]
    assert sorted(done.rounds_by_case.values()) == [1] * 6 + [2, 4]


def test_a_failure_seen_once_is_unclear():
    done = run(plan_of("a"), failing(STALL, patched=[1]))
    assert (done.judgement.verdict, blames(done), done.rounds) == ("undecided", ["unclear"], 16)


def test_an_intermittent_failure_is_blamed():
    assert blames(run(plan_of("a"), failing(STALL, patched=range(1, 99, 2)))) == ["series"]


def test_a_failure_that_turns_up_on_the_base_is_the_bases():
    done = run(plan_of("a"), failing(STALL, base=[3], patched=[1, 3]))
    assert (done.judgement.verdict, blames(done), done.rounds) == ("pass", ["base"], 3)


def test_a_failure_of_the_base_alone_is_not_repeated():
    done = run(plan_of("a"), failing(STALL, base=ALWAYS))
    assert (done.judgement.verdict, blames(done), done.rounds) == ("pass", ["base"], 1)


@pytest.mark.parametrize("trial", [STALL, NO_BOOT])
@pytest.mark.parametrize("rounds", [None, 10])
def test_failing_much_more_than_the_base_is_the_series(rounds, trial):
    done = run(plan_of("a", rounds=rounds), failing(trial, base=[1], patched=ALWAYS))
    assert blames(done) == ["series"]


def test_the_bases_failure_in_one_case_does_not_excuse_another():
    def kernel(case, side, number):
        return STALL if case.scenario == "a" or side == "patched" else passed()

    assert blames(run(plan_of("a", "b"), kernel)) == ["base", "series"]


def test_the_bases_failure_does_not_excuse_a_different_one():
    def kernel(case, side, number):
        return STALL if side == "base" else ended("kernel-fault", "BUG in veth_xmit")

    assert sorted(blames(run(plan_of("a"), kernel))) == ["base", "series"]


def test_a_case_that_the_base_blocks_is_called_untested():
    done = run(plan_of("a", "b"), failing(STALL, base=ALWAYS, patched=ALWAYS, only="a"))
    assert done.judgement.verdict == "pass"
    assert "Untested, because the base's failure is in the way: a." in done.judgement.summary


def test_a_patched_kernel_that_does_not_boot_is_one_failure():
    done = run(plan_of(*MANY, full=True), failing(NO_BOOT, patched=ALWAYS))
    (failure,) = done.judgement.failures
    assert (failure.blame, failure.scenario) == ("series", None)
    assert "4 of 4 boots" in failure.message
    assert sorted(done.rounds_by_case.values()) == [1] * 7 + [4]


@pytest.mark.parametrize(
    ("sides", "verdict"), [(("base",), "fail"), (("base", "patched"), "undecided")]
)
def test_a_base_that_does_not_boot(sides, verdict):
    done = run(plan_of(*MANY, sides=sides), failing(NO_BOOT, base=ALWAYS))
    assert (done.judgement.verdict, blames(done), done.rounds) == (verdict, ["base"], 3)


def test_cases_are_made_up_after_one_bad_boot_of_the_base():
    done = run(plan_of(*MANY), failing(NO_BOOT, base=[1]))
    assert done.judgement.verdict == "pass"
    assert set(done.rounds_by_case.values()) == {2}


@pytest.mark.parametrize("outcome", ["error", "missed"])
@pytest.mark.parametrize("rounds", [[1], ALWAYS])
def test_a_lost_trial_is_undecided_and_not_run_for_ever(outcome, rounds):
    done = run(plan_of("a", full=True), failing(ended(outcome, "no reply"), base=rounds))
    assert done.judgement.verdict == "undecided"
    assert "no reply" in done.judgement.undecided[0]
    assert done.rounds <= 3


def test_errors_on_the_base_are_no_evidence_against_the_series():
    done = run(plan_of("a"), lambda _, side, __: ended("error") if side == "base" else STALL)
    assert (done.judgement.verdict, blames(done)) == ("undecided", ["unclear"])


@pytest.mark.parametrize(
    ("base", "only", "verdict"),
    [(ALWAYS, "a", "pass"), (ALWAYS, None, "undecided"), ((), "a", "undecided")],
)
def test_skips(base, only, verdict):
    kernel = failing(ended("skipped"), base=base, patched=ALWAYS, only=only)
    assert run(plan_of("a", "b"), kernel).judgement.verdict == verdict


@pytest.mark.parametrize(("full", "rounds"), [(False, 1), (True, 3)])
def test_the_base_alone(full, rounds):
    def kernel(case, side, number):
        return STALL if case.scenario == "a" else passed((RECEIVED_PPS, 1e5))

    done = run(plan_of("a", "b", full=full, sides=("base",)), kernel)
    assert (done.judgement.verdict, done.rounds) == ("fail", rounds)
    assert done.judgement.summary.startswith("THE BASE FAILS: stall in a")
    (row,) = done.judgement.comparisons
    assert (row.base.median, row.patched.median) == (1e5, None)


def test_the_base_alone_has_one_verdict():
    plan = plan_of("a", "b", sides=("base",))
    assert run(plan, lambda *_: passed()).judgement.verdict == "pass"
    mixed = run(plan, lambda case, *_: STALL if case.scenario == "a" else ended("error")).judgement
    assert mixed.verdict == "fail" and mixed.undecided and "Undecided" not in mixed.summary
    assert judge(plan, [], [Failure(kind="build", blame="base", message="x")]).verdict == "fail"


@pytest.mark.parametrize(
    ("broken", "caveats"),
    [
        ("", []),
        ("a", ["a untested, as the base fails it"]),
        ("ab", ["2 cases untested, as the base fails them"]),
    ],
)
def test_a_case_that_the_base_leaves_untested_is_a_caveat(broken, caveats):
    plan = plan_of("a", "b", "c", caveats=("its own",))
    judgement = run(plan, lambda case, *_: STALL if case.scenario in broken else passed()).judgement
    assert (judgement.verdict, judgement.caveats) == ("pass", ("its own", *caveats))


def test_a_case_that_the_series_mends_is_no_caveat():
    done = run(plan_of("a"), lambda _, side, __: STALL if side == "base" else passed())
    assert (done.judgement.verdict, done.judgement.caveats) == ("pass", ())


@pytest.mark.parametrize(("blame", "verdict"), [("series", "fail"), ("base", "undecided")])
def test_a_build_error(blame, verdict):
    failure = Failure(kind="build", blame=blame, message="tun.c:12: error")
    judgement = judge(plan_of("a"), [], [failure])
    assert (judgement.verdict, judgement.failures) == (verdict, (failure,))
    assert "tun.c:12" in judgement.summary


def test_no_trials_are_no_pass():
    assert judge(plan_of("a"), []).verdict == "undecided"


def test_the_callers_reasons_stand():
    trials = run(plan_of("a"), lambda *_: passed()).trials
    judgement = judge(plan_of("a"), trials, undecided=["tun.c was not compiled"])
    assert (judgement.verdict, judgement.undecided) == ("undecided", ("tun.c was not compiled",))


def test_damaged_memory_fails_though_no_two_of_its_faults_are_alike():
    def damaged(*sides):
        return lambda case, side, number: (
            ended("kernel-fault", f"Oops in {side}_{number}") if side in sides else passed()
        )

    done = run(plan_of("a"), damaged("patched"))
    assert (blames(done), done.rounds) == (["series"], 4)
    assert "series" not in blames(run(plan_of("a"), damaged("patched", "base")))
