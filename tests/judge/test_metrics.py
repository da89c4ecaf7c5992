"""Comparisons, accepts and the rounds that they take."""

from dataclasses import replace

import pytest

from judge.bench import measuring, passed, plan_of, run
from netvet.judge.schedule import next_cases
from netvet.judge.verdict import judge
from netvet.model.base import Case
from netvet.model.metrics import (
    INSTRUCTIONS_PER_PACKET,
    KICKS_PER_PACKET,
    LINE_TRANSFERS_PER_PACKET,
    OUT_OF_ORDER,
    RECEIVED_PPS,
    RETRANSMITS,
    RING_LOSS,
)
from netvet.model.plan import Plan, PlannedCase
from netvet.model.series import Accept, Claim

PPS = [100e3, 120e3, 90e3, 105e3, 80e3]


def cost(ratio, **options):
    base = [3430.5, 3430.7]
    kernel = measuring(INSTRUCTIONS_PER_PACKET, base, [value * ratio for value in base])
    return run(plan_of("cost", **options), kernel)


def accept(ratio, **fields):
    return Accept(scenario="cost", metric="instructions_per_packet", ratio_at_most=ratio, **fields)


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize(
    ("ratio", "change", "verdict"),
    [(1, "same", "pass"), (1.0146, "worse", "fail"), (0.95, "better", "pass")],
)
def test_an_exact_metric_takes_two_rounds(ratio, change, verdict, full):
    done = cost(ratio, full=full)
    assert done.rounds == 2
    assert done.judgement.verdict == verdict
    assert done.judgement.comparisons[0].change == change
    assert done.judgement.comparisons[0].estimate == pytest.approx(ratio)


def test_a_series_that_has_failed_elsewhere_gets_no_rounds_for_a_doubtful_loss():
    plan = plan_of("flood", full=False)
    kernel = measuring(RECEIVED_PPS, PPS, [value / 3 for value in PPS])
    first = [trial for trial in run(plan, kernel).trials if trial.round == 1]
    assert next_cases(plan, first) and not next_cases(plan, first, failed=True)
    assert next_cases(plan, [], failed=True)
    assert not next_cases(replace(plan, fail_fast=True), [], failed=True)


@pytest.mark.parametrize(("ratio", "accepts"), [(1.01, ()), (1.05, ((accept(1.05),),))])
def test_an_exact_row_on_its_limit_is_undecided(ratio, accepts):
    done = cost(ratio, accepts=accepts)
    assert (done.judgement.verdict, done.rounds) == ("undecided", 3)
    assert "cannot be told from its limit" in done.judgement.summary


def test_rounds_too_few_for_an_interval_are_said_to_give_none():
    plan = plan_of("cost")
    kernel = measuring(INSTRUCTIONS_PER_PACKET, [3400, 3600, 3300], [3600, 3350, 3450])
    first = [trial for trial in run(plan, kernel).trials if trial.round <= 2]
    assert "instructions (no interval in 2 rounds; " in judge(plan, first).summary


def test_an_exact_metric_that_does_not_repeat_is_not_trusted():
    kernel = measuring(INSTRUCTIONS_PER_PACKET, [3400, 3600, 3300], [3600, 3350, 3450])
    assert run(plan_of("cost"), kernel).judgement.verdict == "undecided"


def test_a_count_that_stops_repeating_gets_rounds_until_its_loss_shows():
    """Counts of vhost_rx with 109 planted instructions, on a busy host."""
    plan = plan_of("cost")
    metric = INSTRUCTIONS_PER_PACKET.model_copy(update={"tolerance": 0.02})
    done = run(plan, measuring(metric, [3642.6, 3645.2], [3761.6, 3753.7, 3755.2]))
    first = [trial for trial in done.trials if trial.round <= 2]
    assert judge(plan, first).verdict == "undecided"
    assert not next_cases(plan, first, failed=True)
    assert done.judgement.verdict == "fail"


@pytest.mark.parametrize(
    ("patched", "change", "rounds"),
    [
        ([9.65, 9.62], "same", 2),
        ([11.6, 11.65], "worse", 2),
        ([9.2, 9.9], "inconclusive", 2),
        ([9.0, 14.0, 10.0], "inconclusive", 8),
    ],
)
def test_a_model_never_keeps_a_series_from_passing(patched, change, rounds):
    done = run(plan_of("sharing"), measuring(LINE_TRANSFERS_PER_PACKET, [9.6, 9.64], patched))
    found = done.judgement.verdict, done.judgement.comparisons[0].change, done.rounds
    assert found == ("pass", change, rounds)


def test_a_claim_holds_a_series_to_the_model():
    claim = Claim(scenario="sharing", metric="line_transfers_per_packet", ratio_at_most=1.05)
    kernel = measuring(LINE_TRANSFERS_PER_PACKET, [9.6, 9.64], [11.6, 11.65])
    assert run(plan_of("sharing", claims=(claim,)), kernel).judgement.verdict == "fail"


@pytest.mark.parametrize("stopping", ["base", "patched"])
def test_a_cost_that_only_one_kernel_has_is_shown_and_not_judged(stopping):
    shown = INSTRUCTIONS_PER_PACKET.model_copy(update={"tolerance": None})

    def kernel(case, side, number):
        metric = INSTRUCTIONS_PER_PACKET if side == stopping else shown
        return passed((metric, 3000 if side == "base" else 4000))

    judgement = run(plan_of("cost"), kernel).judgement
    assert (judgement.verdict, judgement.comparisons[0].tolerance) == ("pass", None)


def test_a_single_fixed_round_still_catches_an_exact_loss():
    done = cost(1.15, rounds=1)
    assert (done.judgement.verdict, done.rounds) == ("fail", 1)


@pytest.mark.parametrize(("ratio", "verdict"), [(1.07, "pass"), (1.09, "fail")])
def test_accepts_of_stacked_series_multiply(ratio, verdict):
    judgement = cost(ratio, accepts=((accept(1.05),), (accept(1.03),))).judgement
    assert judgement.verdict == verdict
    assert judgement.comparisons[0].change == "worse"
    assert judgement.comparisons[0].accepted == pytest.approx(1.05 * 1.03)


def test_accepts_of_one_series_do_not_multiply():
    assert cost(1.07, accepts=((accept(1.05), accept(1.05)),)).judgement.verdict == "fail"


def test_an_accept_for_another_case_covers_nothing():
    accepts = ((accept(1.5, where={"path": "tap"}),),)
    assert cost(1.07, accepts=accepts).judgement.verdict == "fail"


@pytest.mark.parametrize(("floor", "verdict"), [(0.2, "pass"), (0.8, "fail")])
def test_an_accepted_loss_of_rate(floor, verdict):
    accepts = ((Accept(scenario="a", metric="received_pps", ratio_at_least=floor),),)
    kernel = measuring(RECEIVED_PPS, PPS, [value / 3 for value in reversed(PPS)])
    assert run(plan_of("a", accepts=accepts), kernel).judgement.verdict == verdict


@pytest.mark.parametrize(
    ("accepts", "said"),
    [
        (((accept(1.08),),), "found. veth costs 6.5% more a packet; the series accepts 8%. "),
        (((accept(1.03),),), "fails: veth costs 6.5% more a packet; the series accepts 3%."),
        ((), "The series fails: veth costs 6.5% more a packet; the tolerance is 1%."),
    ],
)
def test_the_summary_gives_a_cost_beside_its_limit(accepts, said):
    accepts = [[each.model_copy(update={"scenario": "packet_cost"}) for each in g] for g in accepts]
    case = PlannedCase(Case(scenario="packet_cost", params={"path": "veth"}), False)
    kernel = measuring(INSTRUCTIONS_PER_PACKET, [3000], [3195])
    assert said in run(Plan((case,), accepts=accepts), kernel).judgement.summary


@pytest.mark.parametrize(
    ("metric", "base", "patched", "said"),
    [
        (RECEIVED_PPS, [1e5], [4e4], "received_pps in a is 60% lower; the tolerance is 10%"),
        (RECEIVED_PPS, [1e5], [1], "is 99.9% lower"),
        (RING_LOSS, [0], [0.5], "ring_loss in a is 50pp higher; the tolerance is 1pp"),
        (OUT_OF_ORDER, [0], [90], "is 90 segments higher; the tolerance is 10 segments"),
        (KICKS_PER_PACKET, [0], [0.5], "kicks_per_packet in a rises from 0 to 0.5"),
    ],
)
def test_the_summary_words_a_loss_on_each_scale(metric, base, patched, said):
    assert said in run(plan_of("a"), measuring(metric, base, patched)).judgement.summary


def test_the_summary_owns_up_to_a_loss_that_may_exceed_the_accepted_one():
    accepts = ((Accept(scenario="a", metric="received_pps", ratio_at_least=0.5),),)
    done = run(plan_of("a", rounds=4, accepts=accepts), measuring(RECEIVED_PPS, [1e5], [49e3]))
    assert done.judgement.verdict == "pass"
    assert "51% lower; the series accepts 50%, and noise may" in done.judgement.summary


def test_a_wobble_gets_one_pass_and_rules_out_nothing():
    done = run(plan_of("a"), measuring(RECEIVED_PPS, [100e3], [70e3]))
    assert (done.judgement.verdict, done.rounds) == ("pass", 1)
    assert done.judgement.comparisons[0].change == "inconclusive"
    assert "No loss is ruled out in 1 row" in done.judgement.summary


def test_a_bad_first_pass_is_followed_up_and_dropped():
    done = run(plan_of("a"), measuring(RECEIVED_PPS, [100e3], [50e3, 110e3, 100e3]))
    assert done.judgement.verdict == "pass"
    assert 2 <= done.rounds <= 3


def test_a_pass_states_the_largest_loss_left_open():
    done = run(plan_of("a", full=True), measuring(RECEIVED_PPS, PPS, PPS[::-1]))
    row = done.judgement.comparisons[0]
    assert (row.change, done.rounds) == ("inconclusive", 6)
    assert row.run_interval.low <= row.interval.low < row.estimate < row.interval.high
    assert f"{(1 - row.interval.low) * 100:.3g}% less received_pps in a" in done.judgement.summary


def test_strict_makes_an_inconclusive_row_undecided():
    done = run(plan_of("a", strict=True), measuring(RECEIVED_PPS, PPS, PPS[::-1]))
    assert done.judgement.verdict == "undecided"


def test_identical_samples_are_not_infinite_precision():
    done = run(plan_of("a", rounds=3), measuring(RECEIVED_PPS, [100e3], [89e3]))
    assert done.judgement.comparisons[0].change == "inconclusive"


@pytest.mark.parametrize(
    ("metric", "base", "patched", "change"),
    [
        (RING_LOSS, [0], [0], "same"),
        (RING_LOSS, [0], [0.6, 0.5, 0.65], "worse"),
        (RING_LOSS, [0.6, 0.5, 0.65], [0], "better"),
        (OUT_OF_ORDER, [0, 1, 0], [90, 160, 70, 120], "worse"),
        (KICKS_PER_PACKET, [0], [0], "same"),
        (KICKS_PER_PACKET, [0], [0.5, 0.4], "worse"),
        (KICKS_PER_PACKET, [0.5, 0.4], [0], "better"),
        (RECEIVED_PPS, PPS, [0], "worse"),
        (RETRANSMITS, [0], [900, 1000], "inconclusive"),
    ],
)
def test_zeros(metric, base, patched, change):
    judgement = run(plan_of("a", full=True), measuring(metric, base, patched)).judgement
    assert judgement.comparisons[0].change == change
    assert judgement.verdict == ("fail" if change == "worse" else "pass")


def test_fixed_rounds_apply_to_every_case():
    done = run(plan_of("a", "b", rounds=20), measuring(RECEIVED_PPS, PPS, PPS))
    assert done.rounds_by_case == {"a": 20, "b": 20}


def test_a_failed_series_leaves_full_rows_their_minimum():
    def kernel(case, side, number):
        if case.scenario == "cost":
            return passed((INSTRUCTIONS_PER_PACKET, 3000 if side == "base" else 3500))
        return measuring(RECEIVED_PPS, PPS, PPS[::-1])(case, side, number)

    assert run(plan_of("cost", "a", full=True), kernel).rounds_by_case == {"cost": 2, "a": 3}


def test_a_metric_that_the_patched_kernel_stops_recording_is_undecided():
    def kernel(case, side, number):
        return passed((RECEIVED_PPS, 1e5)) if side == "base" else passed()

    assert run(plan_of("a"), kernel).judgement.verdict == "undecided"
