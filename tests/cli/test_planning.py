import pytest

from netvet.cli.options import parse_sweeps
from netvet.compare.planning import allow_for_upstream, make_plan
from netvet.model.request import KernelRequest, RunRequest
from netvet.model.result import PatchInfo, SeriesInfo
from netvet.model.series import Claim, Series
from netvet.runner.collect import collect
from netvet.runner.suite import Suite
from netvet.series.load import bundled_names, load_series
from standin import patch


def touching(*paths, **fields):
    return Series("mine", "", tuple(patch(path, "a\n", "b\n") for path in paths), **fields)


@pytest.fixture
def plan(progress):
    return lambda *stack, **asked: make_plan(RunRequest(KernelRequest(), **asked), stack, progress)


def scenarios(planned):
    return {one.case.scenario for one in planned.plan.cases}


def test_changed_files_and_claims_select(plan):
    claim = Claim(scenario="tap_flood", metric="ring_loss", at_most=0)
    planned = plan(touching("drivers/net/veth.c", "Documentation/x.rst", claims=(claim,)))
    veth = {
        "veth_latency",
        "veth_reorder",
        "veth_drain",
        "veth_tx_timeout",
        "veth_reconfigure",
        "packet_cost",
        "packet_sharing",
        "races",
    }
    assert scenarios(planned) == veth | {"tap_flood"}
    assert "vhost_tx" in planned.left_out
    assert not any(one.full for one in planned.plan.cases)


def test_a_file_that_no_scenario_names_selects_all(progress):
    stack = [touching("drivers/net/veth.c", "net/core/dev.c")]
    planned = make_plan(RunRequest(KernelRequest()), stack, progress, searching=True)
    assert len(planned.plan.search.areas) == 4
    everything = {one.case.scenario for one in collect(Suite(), None)}
    assert (scenarios(planned) | {"sequences"}, planned.left_out) == (everything, ())


def test_k_picks_cases_and_says_which_claims_it_leaves(plan, progress):
    planned = plan(load_series("tun-backpressure"), expression="tap_flood and threads1")
    assert [(one.case.label, one.full) for one in planned.plan.cases] == [
        ("tap_flood qdisc=fq_codel threads=1", True),
        ("tap_flood qdisc=noqueue threads=1", True),
    ]
    assert [claim.scenario for claim in planned.plan.claims] == ["tap_flood"]
    assert "tap_shaping, vhost_xdp_drop" in progress.notes[0]


def test_sweeps_come_from_the_manifest_and_the_command_line_wins(plan):
    series = touching("x.c", sweeps={"veth_latency": {"rules": [5], "qdisc": ["pfifo"]}})
    asked = parse_sweeps(["veth_latency.rules=0, 10000", "veth_latency.tx_usecs=7"])
    planned = plan(series, expression="veth_latency", sweeps=asked)
    assert [one.case.params for one in planned.plan.cases] == [
        {"qdisc": "pfifo", "rules": rules, "tx_usecs": 7} for rules in (0, 10000)
    ]


def test_the_folders_own_pytest_settings_do_not_count(plan, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTEST_ADDOPTS", "--deselect test_tap_flood.py --no-such-flag")
    (tmp_path / "conftest.py").write_text("raise SystemExit\n")
    assert len(plan(expression="tap_flood").plan.cases) == 4


@pytest.mark.parametrize("name", bundled_names())
def test_bundled_claims_name_real_cases(plan, name):
    series = load_series(name)
    assert plan(series).plan.claims == series.claims


def test_a_series_that_is_upstream_keeps_only_its_absolute_claims(plan, progress):
    series = load_series("tun-backpressure")
    upstream = PatchInfo(subject="", author="", files=(), status="already applied")
    infos = [SeriesInfo(name="", title="", patches=(upstream,))]
    allowed = allow_for_upstream(plan(series), [series], infos, progress).plan
    assert [claim.scenario for claim in allowed.claims] == ["tap_flood", "vhost_xdp_drop"]
    assert allowed.caveats == ("patch 1 untested, as the base has it",)
