import io

import pytest

from netvet.compare.planning import make_plan
from netvet.errors import InputError
from netvet.host.progress import Progress
from netvet.model.request import KernelRequest, RunRequest
from netvet.model.series import Patch, Series

ALL = ("tun", "veth", "vhost", "qdisc")


def plan_for(*files, searching=True, kernels=None, **options):
    series = Series("name", "title", (Patch("subject", "author", "", b"", files),))
    request = RunRequest(kernels or KernelRequest(), **options)
    return make_plan(request, [series], Progress(io.StringIO()), searching=searching).plan


def scenarios(plan):
    return {one.case.scenario for one in plan.cases}


@pytest.mark.parametrize(
    ("file", "areas"),
    [
        ("drivers/net/tun.c", ("tun", "vhost")),
        ("drivers/net/veth.c", ("veth",)),
        ("net/sched/sch_htb.c", ("qdisc",)),
        ("net/core/dev.c", ALL),
    ],
)
def test_a_changed_file_chooses_the_areas_and_displaces_no_scenario(file, areas):
    plan = plan_for(file, seed=7, minutes=2)
    assert (plan.search.areas, plan.search.seed, plan.search.minutes) == (areas, 7, 2)
    assert "packet_cost" in scenarios(plan) and "sequences" not in scenarios(plan)


def test_a_changed_qdisc_gets_sequences_of_its_own_unless_k_leaves_its_area_out():
    assert plan_for("net/sched/sch_sfq.c", "drivers/net/tun.c").search.qdiscs == ("sfq",)
    assert plan_for("net/sched/sch_sfq.c", expression="sequences and tun").search.qdiscs == ()


def test_k_selects_or_leaves_out_the_search():
    only = plan_for("drivers/net/tun.c", expression="sequences and qdisc")
    assert (only.search.areas, only.cases) == (("qdisc",), ())
    assert plan_for("drivers/net/tun.c", expression="not sequences").search is None


def test_k_sequences_searches_as_deeply_as_a_default_run():
    for file in ("net/sched/sch_fq.c", "drivers/net/tun.c"):
        assert plan_for(file, expression="sequences").search == plan_for(file).search


def test_a_night_or_a_bisect_plays_sequences_only_if_k_names_them():
    assert "sequences" not in scenarios(plan_for("net/core/dev.c", searching=False))
    named = plan_for("net/core/dev.c", searching=False, expression="sequences")
    assert (scenarios(named), named.search) == ({"sequences"}, None)


def test_the_debug_profile_searches_too():
    debug = KernelRequest(profile="debug")
    assert plan_for("net/core/dev.c", kernels=debug, expression="sequences").search.areas == ALL


def test_a_claims_file_accepts_a_difference_only_with_a_reason(tmp_path):
    claims = tmp_path / "claims.yaml"
    claims.write_text("differs:\n  - {observation: tap  tx_dropped, reason: It waits now.}\n")
    [entry] = plan_for("drivers/net/tun.c", claims=claims).search.differs
    assert (entry.observation, entry.reason) == ("tap tx_dropped", "It waits now.")
    claims.write_text("differs:\n  - {observation: tap tx_dropped}\n")
    with pytest.raises(InputError, match="reason"):
        plan_for("drivers/net/tun.c", claims=claims)
