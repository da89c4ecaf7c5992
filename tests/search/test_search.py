"""The search's decisions, on simulated kernels: functions from steps to what a program sees."""

from itertools import islice
from random import Random
from types import SimpleNamespace

import pytest

from netvet.host.memo import Memo
from netvet.model.series import Differs
from netvet.runner.collect import collect
from netvet.runner.suite import Suite
from netvet.search.findings import Writer, unaccepted
from netvet.search.first_pass import FirstPass
from netvet.search.guide import Guide
from netvet.search.players import SIDES
from netvet.search.shrink import shrink
from netvet.search.suspects import Suspect, settle_differences, settle_problems
from netvet.sequences.play import Script
from netvet.sequences.steps import step
from netvet.sequences.transcript import Key, Problem, Transcript

STEPS = (
    step("add_tap", queues=2, napi="on", header=12),
    step("set_mtu"),
    step("detach", queue=1),
    step("wait"),
    step("set_sndbuf"),
)
SPLAT = Problem("kernel-fault", "WARNING in tun_detach", "WARNING at tun_detach")
BACKLOG = Problem("assertion", "a wrong backlog", "a wrong backlog: 3 bytes")


def triggers(steps):
    napi = any(each.name == "add_tap" and each.arguments["napi"] == "on" for each in steps)
    return napi and any(each.name == "detach" for each in steps)


def sees(problems=(), **values):
    seen = {Key(0, "tap exists"): "True"}
    seen |= {Key(1, f"tap {name}"): str(value) for name, value in values.items()}
    return Transcript(seen, list(problems))


class Simulated:
    def __init__(self, base, patched, seed=0):
        self.kernels, self.random = {"base": base, "patched": patched}, Random(seed)
        self.boots = 0

    def play(self, script, sides=SIDES):
        return {side: self.kernels[side](script.steps, self) for side in sides}

    def vary(self):
        self.boots += 1


def found(tmp_path, base, patched, *, accepted=(), sequences=1, seed=0):
    players, script = Simulated(base, patched, seed), Script(STEPS)
    suspects = [Suspect("tun", script, [players.play(script)]) for _ in range(sequences)]
    writer = Writer(players, tmp_path, lambda: True)
    settle_problems(players, suspects)
    writer.problems(suspects)
    writer.differences(settle_differences(players, suspects), accepted)
    return writer.found


def sound(steps, players):
    return sees(mtu=1500, drops=0)


def dropping(steps, players):
    return sees(mtu=1500, drops=int(triggers(steps)))


def test_a_difference_comes_once_and_shrunk_as_a_scenario(tmp_path):
    [difference] = found(tmp_path, sound, dropping, sequences=5).differences
    assert (difference.base, difference.patched) == ("0", "1")
    assert (difference.operation, difference.observations) == ("detach()", ("tap drops",))
    text = (tmp_path / difference.reproducer).read_text()
    assert text.count("        step(") == 2 and "step('add_tap', napi='on')" in text
    assert "expected={(1, 'tap drops', ''): '0'}" in text
    cases = collect(Suite([tmp_path / difference.reproducer]), "sequence_")
    assert sum(one.named and one.counted for one in cases) == 1
    [reason] = unaccepted([difference])
    assert "`differs: [{observation: tap drops, reason: say why}]`" in reason


def test_an_entry_accepts_its_own_observation_only(tmp_path):
    for name, reasons in (("tap drops", 0), ("tap mtu", 1)):
        entry = Differs(observation=name, reason="It is meant.")
        differences = found(tmp_path, sound, dropping, accepted=[entry]).differences
        assert (len(differences), len(list(unaccepted(differences)))) == (1, reasons)


def test_an_entry_accepts_what_follows_from_an_unsteady_observation(tmp_path):
    def base(steps, players):
        return sees(drops=10 + players.boots, mtu=1500)

    entry = Differs(observation="tap drops", reason="It is meant.")
    [difference] = found(
        tmp_path, base, lambda *_: sees(drops=0, mtu=9), accepted=[entry]
    ).differences
    assert difference.reason == entry.reason


def test_a_hurried_step_is_judged_with_the_next():
    script = Script([step("add_tap"), step("hurry"), step("send"), step("wait"), step("wait")])
    base, patched = (
        Transcript({Key(2, "result"): value, Key(3, "drops"): value, Key(4, "later"): value})
        for value in "01"
    )
    suspect = Suspect("tun", script, [{"base": base, "patched": patched}])
    assert [key.observation for key in suspect.differing()] == ["result", "drops"]
    assert [suspect.explained_by([name]) for name in ("drops", "later")] == ["drops", None]


@pytest.mark.parametrize("seed", range(5))
def test_the_toss_of_a_coin_is_no_difference(tmp_path, seed):
    def tossing(steps, players):
        return sees(queue=players.random.randrange(2))

    assert found(tmp_path, tossing, tossing, sequences=200, seed=seed).differences == []


def test_what_follows_the_clock_is_no_difference(tmp_path):
    def timed(cost):
        return lambda steps, players: sees(drops=(cost << players.boots % 4) // 100)

    assert found(tmp_path, timed(99), timed(101)).differences == []


def test_chance_at_one_step_hides_no_difference_at_a_later(tmp_path):
    def kernel(mtu):
        def play(steps, players):
            return Transcript({Key(0, "order"): str(players.random.random()), Key(1, "mtu"): mtu})

        return play

    [difference] = found(tmp_path, kernel("1500"), kernel("1400")).differences
    assert difference.observations == ("mtu",)


def failing(problem, share=1):
    def play(steps, players):
        return sees([problem] if triggers(steps) and players.random.random() < share else [])

    return play


def clean(steps, players):
    return sees()


@pytest.mark.parametrize("problem", [SPLAT, BACKLOG])
def test_a_problem_is_laid_on_the_kernel_that_has_it(tmp_path, problem):
    [failure] = found(tmp_path, clean, failing(problem), sequences=3).failures
    assert (failure.blame, failure.kind) == ("series", problem.kind)
    assert failure.trace == "add_tap(napi='on')\ndetach()"

    [failure] = found(tmp_path, failing(problem), failing(problem)).failures
    assert failure.blame == "base"

    mended = found(tmp_path, failing(problem), clean)
    assert ([each.message for each in mended.fixed], mended.failures) == ([problem.message], [])


def test_the_problems_of_one_sequence_are_one_finding_for_each_blame(tmp_path):
    def leaking(sites):
        leaks = [Problem("assertion", f"a leak from {site}", site) for site in sites]
        return lambda steps, players: sees(leaks * triggers(steps))

    result = found(tmp_path, leaking("abcd"), leaking("cdef"))
    assert [(each.blame, each.message[0]) for each in result.failures] == [
        ("base", "c"),
        ("series", "e"),
    ]
    assert [each.message for each in result.fixed] == ["a"]


@pytest.mark.parametrize(("function", "blames"), [("tun_open", []), ("tun_attach", ["series"])])
def test_a_failure_that_the_base_has_at_another_allocation_is_the_base_s(
    tmp_path, function, blames
):
    def kernel(*fatal):
        def play(steps, players):
            return sees([SPLAT] if steps[0] in fatal else [])

        return play

    on_base = step("fail_in", function="tun_open", nth=2)
    patched = step("fail_in", function=function, nth=3)
    players = Simulated(kernel(on_base), kernel(patched))
    suspects = [Suspect("tun", Script([first, *STEPS])) for first in (on_base, patched)]
    for suspect in suspects:
        suspect.passes.append(players.play(suspect.script))
    settle_problems(players, suspects)
    writer = Writer(players, tmp_path, lambda: True)
    writer.problems(suspects)
    assert [failure.blame for failure in writer.found.failures] == blames
    assert writer.found.fixed == []


def test_damaged_memory_fails_though_no_two_of_its_faults_are_alike(tmp_path):
    def damaged(steps, players):
        fault = Problem("kernel-fault", f"Oops in {players.random.random()}", "Oops")
        return sees([fault] * triggers(steps))

    [failure] = found(tmp_path, clean, damaged, sequences=3).failures
    assert (failure.blame, failure.trace) == ("series", "add_tap(napi='on')\ndetach()")
    assert "series" not in {each.blame for each in found(tmp_path, damaged, damaged).failures}


def test_a_splat_that_never_comes_again_is_unclear(tmp_path):
    def once(steps, players):
        return sees([] if players.boots else [SPLAT])

    assert [failure.blame for failure in found(tmp_path, clean, once).failures] == ["unclear"]


@pytest.mark.parametrize("seed", range(5))
def test_what_both_kernels_do_now_and_then_is_not_the_series(tmp_path, seed):
    flaky = failing(BACKLOG, 0.5)
    result = found(tmp_path, flaky, flaky, sequences=30, seed=seed)
    assert ({failure.blame for failure in result.failures}, result.fixed) == ({"base"}, [])


@pytest.mark.parametrize("spared", range(4))
def test_a_problem_that_one_clock_does_not_show_is_shrunk(tmp_path, spared):
    def patched(steps, players):
        shows = triggers(steps) and (not players.boots or players.boots % 4 != spared)
        return sees([BACKLOG] * shows)

    [failure] = found(tmp_path, clean, patched).failures
    assert (failure.blame, failure.trace) == ("series", "add_tap(napi='on')\ndetach()")


def test_a_problem_that_comes_by_chance_is_mostly_shrunk(tmp_path):
    runs = (found(tmp_path, clean, failing(SPLAT, 0.7), seed=seed) for seed in range(100))
    traces = [each.trace for run in runs for each in run.failures if each.blame == "series"]
    assert all("napi='on'" in trace and "detach(" in trace for trace in traces)
    assert traces.count("add_tap(napi='on')\ndetach()") > len(traces) / 2 > 30


def test_shrinking_does_not_end_at_a_bug_that_the_base_has_too(tmp_path):
    def base(steps, players):
        return sees([BACKLOG] * (triggers(steps) and step("set_mtu") not in steps))

    [failure] = found(tmp_path, base, failing(BACKLOG)).failures
    assert (failure.blame, failure.trace) == ("series", "add_tap(napi='on')\nset_mtu()\ndetach()")


def test_shrinking_keeps_only_the_steps_and_values_that_matter():
    assert shrink(STEPS, triggers) == (step("add_tap", napi="on"), step("detach"))


def test_variations_favour_the_sequence_that_runs_a_changed_line():
    guide = Guide(0, changed={("patched", 8)})
    for _ in range(20):
        guide.note("veth", (step("add_veth"),), {("patched", 0)})
    guide.note("tun", STEPS, {("patched", 0), ("patched", 8)})
    variations = guide.variations()
    assert [next(variations)[0] for _ in range(100)].count("tun") > 90
    assert guide.best_for(range(16)) == [("tun", STEPS), ("veth", (step("add_veth"),))]
    assert guide.best_for(range(16, 32)) == []


def test_a_sequence_is_varied_alike_whatever_else_the_run_plays():
    def variations(seed, *others):
        guide = Guide(seed, changed=set())
        for number, steps in enumerate((*others, STEPS)):
            guide.note("tun" if steps == STEPS else "veth", steps, {("patched", number)})
        return [steps for area, steps in islice(guide.variations(), 20) if area == "tun"][:5]

    assert variations(0) == variations(0, (step("add_veth"),)) != variations(1)
    assert len(set(map(str, variations(0)))) > 2


def test_what_the_base_has_varied_in_raises_no_suspicion_in_later_runs(private_cache):
    coin, steady = Key(0, "coin"), Key(1, "steady")

    def played(base, patched, value="same"):
        return {
            "base": Transcript({coin: base, steady: "same"}),
            "patched": Transcript({coin: patched, steady: value}),
        }

    def later(*passes):
        pool = SimpleNamespace(subjects={"base": SimpleNamespace(watchlist=None)})
        first = FirstPass(pool, Memo("base"))
        suspect = Suspect("tun", Script(STEPS), list(passes), first.unsteady(STEPS))
        first.keep_unsteady(STEPS, suspect.unsteady())
        return suspect.differing()

    hung = dict.fromkeys(("base", "patched"), Transcript(problems=[Problem("stall", "hangs")]))
    later(played("heads", "tails"), hung)
    assert later(played("heads", "tails")) == [coin]
    later(played("heads", "tails"), played("tails", "tails"))
    assert later(played("heads", "tails")) == []
    assert later(played("heads", "tails", "other")) == [steady]
