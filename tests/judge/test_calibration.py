"""How often the verdict is wrong, on seeded noise."""

import functools
import itertools
from collections import Counter

import pytest

from judge import simulation
from judge.bench import ended, passed, plan_of
from netvet.judge.budget import BLAME_ALARMS, MAX_ROUNDS, MIN_ROUNDS, risk
from netvet.judge.verdict import judge
from netvet.model.trial import Trial


def share(event, count, scenario, *arguments, **options):
    return sum(event(scenario(seed, *arguments, **options)) for seed in range(count)) / count


@pytest.mark.parametrize(("rows", "full", "count"), [(10, True, 60), (90, False, 20)])
def test_identical_kernels_raise_few_alarms(rows, full, count):
    assert share(simulation.alarmed, count, simulation.simulate, rows, full=full) <= 0.05


@pytest.mark.parametrize(("rows", "full"), [(10, True), (40, False)])
def test_a_threefold_loss_is_found(rows, full):
    assert share(simulation.detected, 25, simulation.simulate, rows, loss=3, full=full) >= 0.8


def test_a_claim_on_the_edge_seldom_holds():
    assert share(simulation.held, 60, simulation.simulate_claim, 0.5, 0.5) <= 0.05


@pytest.mark.parametrize("rate", [0.5, 0.8])
def test_the_bases_stall_is_not_laid_on_the_series(rate):
    assert share(simulation.failed, 200, simulation.simulate_stall, rate, rate) <= BLAME_ALARMS


def test_the_rounds_share_the_risk():
    rounds = range(MIN_ROUNDS, MAX_ROUNDS + 1)
    assert sum(risk(each, False, 1).run for each in rounds) == pytest.approx(risk(3, True, 1).run)


@functools.cache
def blamed(patched, base, boots):
    """Whether the verdict is `fail` when each kernel has stalled in so many of its boots."""
    stalled = ended("stall", "queue stopped")
    trials = [
        Trial(scenario="a", side=side, round=number, **(stalled if number <= stalls else passed()))
        for number in range(1, boots + 1)
        for side, stalls in (("base", base), ("patched", patched))
    ]
    return judge(plan_of("a", full=True), trials).verdict == "fail"


def chance_of_blame(patched_rate, base_rate):
    """Exact, over every way in which the kernels can stall, with a verdict after every round."""
    unblamed = {(0, 0): 1.0}
    for boots in range(1, MAX_ROUNDS + 1):
        following = Counter()
        for counts, new, old in itertools.product(unblamed, (0, 1), (0, 1)):
            patched, base = counts[0] + new, counts[1] + old
            if not blamed(patched, base, boots):
                chance = (1 - patched_rate, patched_rate)[new] * (1 - base_rate, base_rate)[old]
                following[patched, base] += unblamed[counts] * chance
        unblamed = following
    return 1 - sum(unblamed.values())


@pytest.mark.parametrize("rate", [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9])
def test_blame_stays_within_its_budget_when_tested_after_every_round(rate):
    """docs/verdicts.md gives 1.1%."""
    assert chance_of_blame(rate, rate) <= 0.011 < BLAME_ALARMS


@pytest.mark.parametrize(("patched", "base"), [(0.5, 0), (1, 0.1)])
def test_the_same_rule_blames_a_series_that_stalls_more(patched, base):
    assert chance_of_blame(patched, base) >= 0.75
