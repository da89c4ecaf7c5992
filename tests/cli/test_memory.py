"""What is kept of a base: its routes, its trials, and the key to both."""

from dataclasses import replace
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest

from netvet.compare import memory
from netvet.compare.memory import memory_of
from netvet.compare.recall import Recall
from netvet.compare.routes import Routes
from netvet.judge.schedule import next_cases
from netvet.judge.verdict import judge
from netvet.model.base import Case
from netvet.model.footprint import Code, Footprint, Watchlist
from netvet.model.kernel import Kernel
from netvet.model.metrics import INSTRUCTIONS_PER_PACKET, RECEIVED_PPS
from netvet.model.plan import Plan, PlannedCase
from netvet.model.series import Claim
from netvet.model.trial import Sample, Trial
from netvet.runner.collect import Available

BASE = Kernel(Path(), "7.2", "b1d", "gcc", {})
FUNCTIONS = {"at_boot": 10, "xmit": 20, "detach": 30, "vhost_open": 40}
WATCHLIST = Watchlist(0, (21, 31), {"xmit": range(20, 25)})
FLOOD, STALLS, FIRST, SECOND, USERS, RACES = (Case(scenario=name) for name in "abcdef")
AVAILABLE = [
    Available(
        case,
        (),
        False,
        True,
        bundled=case != USERS,
        nested=case in (FIRST, SECOND),
        racing=case == RACES,
    )
    for case in (FLOOD, STALLS, FIRST, SECOND, USERS, RACES, Case(scenario="a", params={"size": 9}))
]


def code(names):
    return Code.of([FUNCTIONS[name] + n for name in names for n in (0, 5)])


def trial(case, ran=("xmit",), outcome="passed", at_boot=(), obstacle="", nesting=(), **fields):
    footprint = Footprint(
        obstacle=obstacle,
        code_in_case=code(ran),
        code_at_boot=code(at_boot),
        code_for_nesting=code(nesting),
    )
    fields = {"side": "base", "round": 1} | fields
    return Trial(**dict(case), outcome=outcome, footprint=footprint, **fields)


@pytest.fixture(autouse=True)
def _no_guest_is_compiled(private_cache, monkeypatch):
    monkeypatch.setattr(memory, "guest_files", lambda arch: Path("tools"))
    monkeypatch.setattr(memory, "arch_of", str)


def routes():
    return Routes(memory_of(BASE), AVAILABLE)


@pytest.mark.parametrize("seed", range(20))
def test_code_holds_just_the_addresses_of_its_stretches(seed):
    random, top = Random(seed), 0xFFFF_FFFF_8100_0000
    starts = [top + random.randrange(200) for _ in range(seed)]
    stretches = [range(start, start + random.randint(1, 20)) for start in starts]
    parts = [Code.of([each.start, each.stop]) for each in stretches]
    assert Code.joined(parts).among(range(top - 9, top + 250)) == set().union(*stretches)


def test_only_what_is_known_to_miss_the_change_avoids_it():
    trials = [trial(FLOOD, at_boot=["at_boot"]), trial(STALLS, outcome="stall"), trial(USERS)]
    routes().learn([*trials, trial(FIRST, [], nesting=["vhost_open"]), trial(SECOND)])
    avoiding = {
        name: [one.case for one in AVAILABLE if routes().avoids(one.case, [start])]
        for name, start in FUNCTIONS.items()
    }
    assert avoiding == {
        "at_boot": [],
        "xmit": [FIRST],
        "detach": [FLOOD, FIRST, SECOND],
        "vhost_open": [FLOOD],
    }


@pytest.mark.parametrize("how", [{"outcome": "missed"}, {"obstacle": "no plugins"}])
def test_a_trial_that_showed_nothing_teaches_nothing(how):
    routes().learn([trial(FLOOD, [], **how)])
    assert routes().lacks(FLOOD)


def costing(instructions):
    return {"samples": (Sample(metric=INSTRUCTIONS_PER_PACKET, value=instructions),)}


def run(case, base, patched, kernel=BASE, accel="tcg", watchlist=WATCHLIST, full=False, **options):
    """One run on simulated kernels. Returns the base's real boots, the verdict and the trials."""
    seed = options.pop("seed", 0)
    plan, kept = Plan((PlannedCase(case, full=full),), **options), memory_of(kernel)
    recall, trials = Recall(kept, plan, AVAILABLE, watchlist, seed), []
    while next_cases(plan, trials):
        number = trials[-1].round + 1 if trials else 1
        sides = {"patched": patched} | ({} if recall.spared([case], accel) else {"base": base})
        new = [trial(case, side=side, round=number, **how) for side, how in sides.items()]
        trials += new + recall.beside(new)
    on_base = [each for each in trials if each.side == "base"]
    Routes(kept, AVAILABLE).learn(on_base)
    recall.learn(on_base, accel)
    return sum(not each.recalled for each in on_base), judge(plan, trials).verdict, trials


def test_a_series_that_agrees_needs_one_boot_and_none_of_the_base():
    assert run(FLOOD, costing(1000), costing(1000))[:2] == (2, "pass")
    boots, verdict, [_, kept] = run(FLOOD, costing(1000), costing(1004))
    assert (boots, verdict, kept.footprint.in_case) == (0, "pass", {21})


@pytest.mark.parametrize("patched", [costing(1030), {"outcome": "stall"}])
def test_the_base_is_measured_afresh_before_a_series_is_blamed(patched):
    run(FLOOD, costing(1000), costing(1000))
    _, verdict, trials = run(FLOOD, costing(1000), patched)
    assert verdict == "fail" and not any(each.recalled for each in trials)
    # Had the base changed in a way that the key does not show, the series would not pay for it.
    assert run(FLOOD, patched, patched)[1] != "fail"


def test_a_failure_that_the_base_always_has_is_not_repeated_and_its_cure_is_seen():
    stall = {"outcome": "stall", "signature": "veth0 has stalled"}
    assert run(STALLS, stall, stall)[0] == 3
    assert [each.side for each in run(STALLS, stall, stall)[2]] == ["patched", "base"]
    assert run(STALLS, stall, {})[0] > 0
    assert run(STALLS, stall, {"outcome": "kernel-fault"})[1] == "fail"


def test_timed_samples_and_users_scenarios_are_never_reused():
    timed = {"samples": (Sample(metric=RECEIVED_PPS, value=1000),)}
    for case, how in ((FLOOD, timed), (USERS, {})):
        assert [run(case, how, how)[0] for _ in range(2)] == [1, 1]


CLAIM = Claim(scenario="f", metric="instructions_per_packet", ratio_at_most=1.002)


@pytest.mark.parametrize(
    "other",
    [
        {"kernel": replace(BASE, build_id="other")},
        {"case": AVAILABLE[-1].case},
        {"accel": "kvm"},
        {"watchlist": replace(WATCHLIST, functions={"detach": range(30, 35)})},
        {"seed": 1},
        {"faults_only": True},
        {"full": True},
        {"claims": (CLAIM,)},
        {"_source": lambda: "edited"},
        {"_tools": lambda: [1]},
        {"guest_files": lambda arch: Path("other tools")},
        {"describe_host": lambda: SimpleNamespace(qemu="99.0")},
        {"emulated_cpu": lambda: "max"},
        {"guest_cpus": lambda: 99},
    ],
    ids=lambda other: next(iter(other)),
)
def test_a_change_to_each_part_of_the_key_measures_the_base_again(monkeypatch, other):
    same = {"base": costing(1000), "patched": costing(1000)}
    for case in (FLOOD, RACES):
        assert [run(case, **same)[0] for _ in range(2)] == [2, 0]
    [(name, value)] = other.items()
    if callable(value):
        monkeypatch.setattr(memory, name, value)
        other = {}
    assert run(**{"case": RACES} | same | other)[0] >= 2


def test_the_source_in_the_key_is_that_of_scenarios_steps_and_plugins(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "PACKAGE", tmp_path)
    keys = set()
    for name in ("scenarios/test_races.py", "sequences/tun.py", "net/tap.py", "vm/probe.c"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text("edited")
        keys.add(memory._source.__wrapped__())
    assert len(keys) == 4
