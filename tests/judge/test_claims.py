"""Claims: quick when clear, and never held without evidence."""

import pytest

from judge.bench import ended, measuring, passed, plan_of, run
from netvet.model.metrics import (
    INSTRUCTIONS_PER_PACKET,
    KICKS_PER_PACKET,
    OUT_OF_ORDER,
    RECEIVED_PPS,
    RETRANSMITS,
    RING_LOSS,
    RTT_P50,
)
from netvet.model.series import Claim

LOSS = [0.64, 0.55, 0.6, 0.68]
RTT = [35, 31, 38, 44]
REORDERED = [49, 161, 90, 120]


def claiming(metric, bounds, **options):
    return plan_of("a", claims=(Claim(scenario="a", metric=metric.name, **bounds),), **options)


@pytest.mark.parametrize(
    ("metric", "base", "patched", "bounds"),
    [
        (RING_LOSS, LOSS, [0], {"at_most": 0.001}),
        (RING_LOSS, LOSS, [0], {"at_most": 0}),
        (RTT_P50, RTT, [4, 5.4, 3.2], {"ratio_at_most": 0.25}),
        (OUT_OF_ORDER, REORDERED, [0], {"at_most": 10}),
        (OUT_OF_ORDER, REORDERED, [0, 2, 0, 1], {"at_most": 10}),
        (OUT_OF_ORDER, REORDERED, [0], {"ratio_at_most": 0.2}),
        (KICKS_PER_PACKET, [0.5, 0.42, 0.56], [0.11, 0.14, 0.09], {"ratio_at_most": 0.6}),
        (RECEIVED_PPS, [1e5], [2e5, 2.3e5], {"at_least": 1e5, "ratio_at_least": 1.3}),
        (RETRANSMITS, [900, 700], [3, 0], {"at_most": 50}),
        (INSTRUCTIONS_PER_PACKET, [3430], [3431], {"ratio_at_most": 1.005}),
    ],
)
def test_a_clear_claim_holds_within_five_rounds(metric, base, patched, bounds):
    done = run(claiming(metric, bounds), measuring(metric, base, patched))
    assert done.judgement.verdict == "pass"
    assert done.judgement.claims[0].status == "holds"
    assert 2 <= done.rounds <= 5


@pytest.mark.parametrize(
    ("metric", "values", "bounds"),
    [
        (RING_LOSS, LOSS, {"at_most": 0.001}),
        (RTT_P50, RTT, {"ratio_at_most": 0.5}),
        (RTT_P50, RTT, {"at_most": 100, "ratio_at_most": 0.5}),
        (OUT_OF_ORDER, REORDERED, {"at_most": 10}),
        (RECEIVED_PPS, [1e5, 1.2e5], {"at_least": 1e6}),
    ],
)
def test_a_patch_that_does_nothing_fails_its_claim(metric, values, bounds):
    done = run(claiming(metric, bounds), measuring(metric, values, values[::-1]))
    assert [(each.kind, each.blame) for each in done.judgement.failures] == [("claim", "series")]
    assert done.rounds <= 7


def test_an_unclear_claim_uses_the_budget_and_is_undecided():
    kernel = measuring(RTT_P50, RTT, [value / 2 for value in reversed(RTT)])
    done = run(claiming(RTT_P50, {"ratio_at_most": 0.5}), kernel)
    assert (done.judgement.verdict, done.rounds) == ("undecided", 16)


def test_a_loss_in_one_boot_of_four_does_not_hold():
    kernel = measuring(RING_LOSS, LOSS, [0, 0, 0, 0.5])
    assert run(claiming(RING_LOSS, {"at_most": 0.001}), kernel).judgement.verdict == "undecided"


@pytest.mark.parametrize(("rounds", "verdict"), [(1, "undecided"), (2, "undecided"), (3, "pass")])
def test_zeros_in_fixed_rounds(rounds, verdict):
    plan = claiming(RING_LOSS, {"at_most": 0.001}, rounds=rounds)
    assert run(plan, measuring(RING_LOSS, LOSS, [0])).judgement.verdict == verdict


def test_zero_over_zero_is_no_ratio():
    plan = claiming(OUT_OF_ORDER, {"ratio_at_most": 0.5})
    assert run(plan, measuring(OUT_OF_ORDER, [0], [0])).judgement.verdict == "undecided"


@pytest.mark.parametrize(
    ("trial", "rounds"), [(ended("skipped"), 1), (passed(), 1), (ended("stall", "stuck"), 6)]
)
def test_a_claim_without_numbers_is_undecided(trial, rounds):
    done = run(claiming(RING_LOSS, {"at_most": 0.001}), lambda *_: trial)
    assert done.judgement.claims[0].status == "inconclusive"
    assert (done.judgement.verdict, done.rounds) == ("undecided", rounds)


@pytest.mark.parametrize(
    ("bounds", "verdict"), [({"at_most": 10}, "pass"), ({"ratio_at_most": 0.5}, "undecided")]
)
def test_a_failing_base_blocks_only_a_comparative_claim(bounds, verdict):
    def kernel(case, side, number):
        return ended("stall", "stuck") if side == "base" else passed((RTT_P50, 4 + number % 2 / 2))

    assert run(claiming(RTT_P50, bounds), kernel).judgement.verdict == verdict


def test_a_claim_outlasts_a_base_that_fails_now_and_then():
    def kernel(case, side, number):
        if side == "base" and number % 2:
            return ended("stall", "stuck")
        return measuring(RTT_P50, RTT, [4, 5, 4.4])(case, side, number)

    assert run(claiming(RTT_P50, {"ratio_at_most": 0.5}), kernel).judgement.verdict == "pass"


def test_a_claim_on_no_case_is_undecided():
    plan = plan_of("a", claims=(Claim(scenario="b", metric="rtt_p50", at_most=1),))
    assert run(plan, lambda *_: passed()).judgement.verdict == "undecided"
