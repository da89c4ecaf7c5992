from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from netvet.compare import routes
from netvet.compare.routes import Routes
from netvet.model.base import Case
from netvet.model.footprint import Footprint
from netvet.model.kernel import Kernel
from netvet.model.trial import Trial
from netvet.runner.collect import Available

BASE = Kernel(Path(), "7.2", "b1d", "gcc", {})
FUNCTIONS = {1: "at_boot", 2: "xmit", 3: "detach", 4: "vhost_open"}
FLOOD, STALLS, FIRST, SECOND, USERS = (Case(scenario=name) for name in "abcde")
AVAILABLE = [
    Available(case, (), False, True, bundled=case != USERS, nested=case in (FIRST, SECOND))
    for case in (FLOOD, STALLS, FIRST, SECOND, USERS, Case(scenario="a", params={"size": 9}))
]


def trial(case, ran, outcome="passed", at_boot=(), obstacle=""):
    footprint = Footprint(frozenset(ran), frozenset(at_boot), obstacle)
    return Trial(**dict(case), side="base", round=1, outcome=outcome, footprint=footprint)


@pytest.fixture
def known(private_cache, progress, monkeypatch):
    monkeypatch.setattr(routes, "guest_files", lambda: Path("tools"))
    return lambda base=BASE: Routes(base, AVAILABLE, progress)


def test_only_what_is_known_to_miss_the_change_avoids_it(known):
    trials = [trial(FLOOD, [2], at_boot=[1]), trial(STALLS, [2], "stall"), trial(USERS, [2])]
    known().learn([*trials, trial(FIRST, [4]), trial(SECOND, [2])], FUNCTIONS)
    cases = [one.case for one in AVAILABLE]
    avoiding = {
        name: [case for case in cases if known().avoids(case, {name})]
        for name in FUNCTIONS.values()
    }
    assert avoiding == {
        "at_boot": [],
        "xmit": [],
        "detach": [FLOOD, FIRST, SECOND],
        "vhost_open": [FLOOD],
    }


@pytest.mark.parametrize("how", [{"outcome": "missed"}, {"obstacle": "no plugins"}])
def test_a_trial_that_showed_nothing_teaches_nothing(known, how):
    known().learn([trial(FLOOD, [], **how)], FUNCTIONS)
    assert known().lacks(FLOOD)


@pytest.mark.parametrize(
    "other",
    [
        {},
        {"_source": lambda: "edited"},
        {"guest_files": lambda: Path("other tools")},
        {"describe_host": lambda: SimpleNamespace(qemu="99.0")},
        {"guest_cpus": lambda: 99},
    ],
    ids=lambda other: next(iter(other), "kernel"),
)
def test_each_part_of_the_key_makes_a_route_unknown(known, monkeypatch, other):
    known().learn([trial(FLOOD, [2])], FUNCTIONS)
    assert not known().lacks(FLOOD)
    for name, value in other.items():
        monkeypatch.setattr(routes, name, value)
    assert known(BASE if other else replace(BASE, build_id="other")).lacks(FLOOD)
