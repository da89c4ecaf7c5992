"""How often the verdict is wrong, on seeded noise."""

import itertools
from collections import Counter

import pytest

from judge import simulation
from netvet.judge.blame import KNOWN_ON_BASE, Tally, fisher
from netvet.judge.budget import BLAME_ALARMS, MAX_ROUNDS, MIN_ROUNDS, risk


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


@pytest.mark.parametrize("rate", [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9])
def test_blame_stays_within_its_budget_when_tested_after_every_round(rate):
    """Exact, over every way in which equally flaky kernels can fail."""
    unblamed = {(0, 0): 1.0}
    for boots in range(1, MAX_ROUNDS + 1):
        following = Counter()
        for counts, new, old in itertools.product(unblamed, (0, 1), (0, 1)):
            patched, base = counts[0] + new, counts[1] + old
            threshold = BLAME_ALARMS / (KNOWN_ON_BASE if base else 1)
            if fisher(Tally(patched, boots), Tally(base, boots)) > threshold:
                chance = rate ** (new + old) * (1 - rate) ** (2 - new - old)
                following[patched, base] += unblamed[counts] * chance
        unblamed = following
    assert 1 - sum(unblamed.values()) <= BLAME_ALARMS
