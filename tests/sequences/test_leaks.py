"""Telling a leak from a cache, on a simulated kernel's counts."""

from collections import Counter
from random import Random

import pytest

from netvet.model.kernel import Kernel
from netvet.search.first_pass import Played
from netvet.search.growth import Growth
from netvet.sequences.leaks import can_count, read_allocinfo, with_leaks
from netvet.sequences.play import Script
from netvet.sequences.steps import step
from netvet.sequences.transcript import Transcript

SITE = "tun_attach() in drivers/net/tun.c"


@pytest.mark.parametrize("seed", range(5))
def test_the_lines_of_one_function_count_together(seed):
    random = Random(seed)
    counts = [random.randint(-3, 10**7) for _ in range(20)]
    ends = ["", " accurate:no", " "]
    text = "allocinfo - version: 2.0\n#     <size>  <calls> <tag info>\n" + "".join(
        f"{count * 64:12} {count:8} drivers/net/tun.c:{line} {'[tun] ' * (line % 2)}"
        f"func:tun_attach{random.choice(ends)}\n           0        0 mm/x.c:1 func:idle \n"
        for line, count in enumerate(counts)
    )
    assert read_allocinfo(text) == {SITE: sum(counts)}


def played(held_after):
    plays = []

    def play():
        plays.append(1)
        return Transcript()

    return with_leaks(play, lambda: Counter({SITE: held_after(len(plays))})).problems, len(plays)


def test_what_grows_with_each_play_is_a_leak():
    [problem], _ = played(lambda plays: 100 + 3 * plays)
    assert "3 more" in problem.message and SITE in problem.message


def test_a_leak_that_holds_other_objects_names_them_all():
    held, other = Counter(), "net_alloc() in net/core/net_namespace.c"

    def play():
        held.update({SITE: 2, other: 1})
        return Transcript()

    first, _ = with_leaks(play, held.copy).problems
    assert "2 functions' counts grow" in first.message
    assert first.trace == f"1 more from {other}\n2 more from {SITE}\n"


@pytest.mark.parametrize("held", [lambda n: min(n, 4), lambda n: 10 * (n % 2) + n // 2])
def test_a_cache_that_fills_or_swings_is_none(held):
    assert played(held)[0] == []


def test_a_sequence_that_leaves_nothing_is_played_twice():
    assert played(lambda plays: 7 * bool(plays)) == ([], 2)


def suspicious(*growths):
    growth = Growth()
    for ms, (base, patched) in enumerate(growths):
        sides = {"base": Transcript(growth=base), "patched": Transcript(growth=patched)}
        growth.note(Played("tun", Script([step("wait", ms=ms)]), sides))
    return [steps for _, steps in growth.suspicious()]


def test_those_that_leave_more_on_one_kernel_are_looked_into_with_the_worst_first():
    chosen = [(step("count_memory"), step("wait", ms=ms)) for ms in (1, 0)]
    growths = [({}, {SITE: 1}), ({}, {SITE: 5}), ({SITE: 1}, {SITE: 1})]
    assert suspicious(*growths) == chosen
    assert suspicious(*(pair[::-1] for pair in growths)) == chosen


def test_what_comes_back_or_grows_on_both_is_not():
    assert suspicious(({}, {SITE: 9}), ({}, {SITE: -9})) == []
    assert suspicious(({SITE: 2}, {SITE: 2}), ({SITE: 2}, {}), ({}, {SITE: 2})) == []


def test_a_function_that_grows_all_the_time_hides_no_other():
    chosen = suspicious(({}, {"another": 1}), *[({}, {SITE: 9})] * 30)
    assert len(chosen) == 4 and chosen[1][1] == step("wait", ms=0)


@pytest.mark.parametrize(
    ("options", "counted"),
    [([], False), (["MEM_ALLOC_PROFILING"], True), (["MEM_ALLOC_PROFILING", "KASAN"], False)],
)
def test_only_a_plain_kernel_has_its_allocations_counted(tmp_path, options, counted):
    kernel = Kernel(tmp_path, "7.2", "id", "gcc", {})
    kernel.config.write_text("".join(f"\nCONFIG_{option}=y\n" for option in options))
    assert can_count(kernel) == counted
