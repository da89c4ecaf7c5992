"""Error rates and costs, on seeded made-up histories."""

import pytest

from bisect_simulation import World, grade, random_world, sparse_world, survey
from netvet.model.metrics import RECEIVED_PPS, RING_LOSS


@pytest.mark.parametrize("count", [40, pytest.param(1000, marks=pytest.mark.extended)])
def test_a_failure_in_three_boots_of_ten_is_traced(count):
    grades, _, _ = survey(count, rate=0.3)
    assert grades["right"] >= 0.95 * count
    assert grades["wrong"] <= 0.01 * count


def test_without_the_confirmation_the_same_histories_go_wrong(monkeypatch):
    monkeypatch.setattr("netvet.bisect.hunt.STEERING_RISK", 0.9)
    assert survey(8, rate=0.3)[0]["wrong"] == 0
    monkeypatch.setattr("netvet.bisect.search.Search._witnesses", lambda *_: [])
    assert survey(8, rate=0.3)[0]["wrong"] > 0


@pytest.mark.parametrize(
    "options",
    [
        {"loss": 1.03, "width": 4},
        {"loss": 3, "metric": RECEIVED_PPS},
        {"loss": 2.5, "metric": RING_LOSS},
        {"background": 0.05},
    ],
)
def test_other_symptoms_are_traced(options):
    for seed in range(6):
        world = random_world(seed, **options)
        assert grade(world, world.bisect()) == "right", seed


def test_a_failure_that_both_ends_have_blames_nobody():
    for seed in range(10):
        assert random_world(seed, rate=0.3, background=0.3).bisect().outcome == "stopped"


def test_ten_compiled_commits_of_200_take_8_steps_wherever_they_lie():
    for seed in range(60):
        world = sparse_world(seed)
        result = world.bisect()
        assert (result.first_bad, len(result.steps) <= 8) == (world.culprit, True), seed


def test_a_long_broken_stretch_is_left_in_a_few_steps():
    parents = {"0": ()} | {str(at): (str(at - 1),) for at in range(1, 301)}
    world = World(parents, "0", "40", set(parents), loss=1.03)
    world.obstacles = {world.states[str(at)]: "build" for at in range(90, 230)}
    result = world.bisect()
    assert result.first_bad == "40"
    assert sum(step.mark == "skip" for step in result.steps) <= 4
