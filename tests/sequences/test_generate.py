from itertools import islice, pairwise
from random import Random

import pytest

from netvet.errors import InputError
from netvet.sequences import qdisc_options, qdiscs
from netvet.sequences.generate import AREAS, mutated, qdiscs_in, sequences
from netvet.sequences.play import Script
from netvet.sequences.steps import OPERATIONS, step


def first(area, seed, count):
    return list(islice(sequences(area, seed), count))


@pytest.mark.parametrize("area", AREAS)
def test_a_seed_repeats_its_sequences_and_another_does_not(area):
    assert first(area, 3, 5) == first(area, 3, 5) != first(area, 4, 5)


@pytest.mark.parametrize("area", AREAS)
def test_any_part_or_variation_of_a_sequence_can_be_written(area):
    random = Random(area)
    for steps in first(area, 1, 6):
        part = random.sample(steps, len(steps) // 2)
        for variant in (part, mutated(random, area, steps)):
            assert Script(variant).describe(len(variant) + 4) == "closing"


def test_every_operation_is_drawn():
    drawn = {each.name for area in AREAS for steps in first(area, 0, 150) for each in steps}
    assert OPERATIONS.keys() - drawn == {"fail_in", "count_memory"}


def test_some_taps_lose_a_queue_while_every_ring_is_full_and_get_it_back():
    def does(steps):
        names = iter(each.name for each in steps)
        order = ("set_txqueuelen", "send", "detach", "attach", "send")
        return steps[0].arguments["queues"] > 1 and all(name in names for name in order)

    assert sum(map(does, first("tun", 0, 400))) >= 5


def test_every_qdisc_comes_below_every_parent():
    nested = set()
    for steps in first("qdisc", 5, 80):
        kinds = [each.arguments["kind"] for each in steps if each.name == "set_qdisc"]
        nested |= set(pairwise(kinds))
    assert {(above, below) for above in qdiscs.PARENTS for below in qdiscs.LEAVES} <= nested


@pytest.mark.parametrize("kind", [*qdiscs.LEAVES, *qdiscs.PARENTS])
def test_sequences_for_one_qdisc_all_set_it_up_and_between_them_in_every_way(kind):
    def way(variant):
        return qdisc_options.described(kind, qdisc_options.options_of(kind, 20, "slow", variant))

    drawn = set()
    for steps in islice(sequences("qdisc", 0, kind), 120):
        made = [each.arguments for each in steps if each.name == "set_qdisc"]
        ways = {way(each["variant"]) for each in made if each["kind"] == kind}
        assert ways
        drawn |= ways
    assert drawn == set(map(way, range(100)))


@pytest.mark.parametrize(
    ("file", "kinds"),
    [
        ("net/sched/sch_fq.c", ("fq",)),
        ("include/net/codel_impl.h", ("fq_codel",)),
        ("net/sched/sch_fifo.c", ("pfifo", "bfifo", "pfifo_head_drop")),
        ("net/sched/sch_generic.c", ()),
        ("net/sched/sch_hfsc.c", ()),
    ],
)
def test_a_file_names_the_qdiscs_that_are_in_it(file, kinds):
    assert qdiscs_in({file, "MAINTAINERS"}) == kinds


def test_a_step_shows_only_what_is_not_a_default():
    assert str(step("send", size=24, count=40)) == "send(count=40)"


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [("sned", {}, "there is no step 'sned'"), ("send", {"cuont": 1}, "no parameter cuont")],
)
def test_a_mistake_in_a_reproducer_is_named(name, params, message):
    with pytest.raises(InputError, match=message):
        step(name, **params)
