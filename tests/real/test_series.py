"""The effects that the bundled and the posted series were written for."""

import pytest

from netvet.runner.collect import collect
from netvet.runner.suite import Suite

pytestmark = pytest.mark.kernel
extended = pytest.mark.extended
ONE_THREAD = {"qdisc": "fq_codel", "threads": 1}


def test_the_bundled_stack_passes_every_scenario(run):
    done = run()
    assert done.status == 0, done.said
    everything = {one.case.scenario for one in collect(Suite(), None)}
    assert {trial["scenario"] for trial in done.result["trials"]} == everything
    assert done.result["reach"]["ran"] >= 0.9 * done.result["reach"]["lines"] > 0
    assert {t["outcome"] for t in done.result["trials"] if t["side"] == "patched"} == {"passed"}
    assert {claim["status"] for claim in done.result["claims"]} == {"holds"}
    assert {failure["blame"] for failure in done.failures} <= {"base"}
    assert done.medians("tap_flood", "ring_loss", **ONE_THREAD)[0] > 0.05
    assert min(done.medians("tap_flood", "ring_loss", qdisc="noqueue", threads=1)) > 0.05
    assert done.medians("vhost_xdp_drop", "ring_loss", **ONE_THREAD)[0] > 0.01
    assert done.medians("veth_reorder", "out_of_order", streams=4)[0] >= 20
    for name in ("junit.xml", "report.html", "base.config", "patched.config", "command.sh"):
        assert (done.out / name).stat().st_size


@extended
@pytest.mark.parametrize("series", ["tun-backpressure", "tun-backpressure-v11.mbox"])
def test_backpressure_ends_ring_loss_only_with_a_qdisc(run, find, series):
    done = run(find(series), "-k", "tap_flood and threads1", "--rounds", 3)
    assert done.status == 0, done.said
    base, patched = done.medians("tap_flood", "ring_loss", **ONE_THREAD)
    assert base > 0.05 and patched <= 0.001
    assert min(done.medians("tap_flood", "ring_loss", qdisc="noqueue")) > 0.05


WOKEN_WHILE_DEACTIVATED = """
import pytest
from netvet.sequences.play import replay
from netvet.sequences.steps import step

@pytest.mark.counted
@pytest.mark.parametrize("root", ["pfifo", "mq", "mqprio"])
def test_graft(guest, root):
    full = [step("add_tap", queues=2), step("add_vhost"), step("set_txqueuelen")]
    full += [step("set_qdisc", kind=root), step("set_qdisc", place="1"), step("send", count=80)]
    graft = step("set_clsact") if root == "pfifo" else step("set_qdisc", place="2")
    replay(guest, [*full, step("hurry"), step("give_buffers"), graft])
"""


def test_a_stopped_tap_that_wakes_during_a_graft_goes_on(run, tmp_path):
    (tmp_path / "test_graft.py").write_text(WOKEN_WHILE_DEACTIVATED)
    done = run("--scenarios", tmp_path / "test_graft.py", "-k", "graft", "--rounds", 1)
    assert [trial["outcome"] for trial in done.result["trials"]] == ["passed"] * 6, done.said


@extended
@pytest.mark.parametrize("vm", ["qemu", "virtme-ng"])
@pytest.mark.parametrize("series", ["tun-backpressure", "tun-backpressure-v11.mbox"])
def test_backpressure_reaches_vhost(run, find, series, vm):
    case = "vhost_xdp_drop and fq_codel and threads1"
    done = run(find(series), "-k", case, "--vm", vm, "--rounds", 1)
    base, patched = done.medians("vhost_xdp_drop", "ring_loss")
    assert base > 0.01 and patched <= 0.001
    for trial in done.result["trials"]:
        assert trial["facts"]["guest_count"] == trial["facts"]["tap_count"] > 0


def test_virtme_ng_runs_scenarios_but_cannot_count(run):
    cases = "(threads1 and fq_codel) or (veth_reorder and streams4) or (packet_cost and veth)"
    done = run("--no-series", "-k", cases, "--vm", "virtme-ng", "--rounds", 1)
    assert (done.status, done.result["vm"]) == (0, "virtme-ng"), done.said
    assert {trial["scenario"]: trial["outcome"] for trial in done.result["trials"]} == {
        "tap_flood": "passed",
        "vhost_xdp_drop": "passed",
        "veth_reorder": "passed",
        "packet_cost": "skipped",
    }


@extended
def test_the_posted_kick_patch_saves_kicks_but_stalls_behind_an_iommu(run, find):
    done = run(find("vhost-defer-kick-v2.mbox"), "-k", "vhost_tx", base="debian:6.12")
    assert done.status == 1, done.said
    base, patched = done.medians("vhost_tx", "kicks_per_packet", iommu=False)
    assert patched < 0.6 * base
    assert [(f["kind"], f["params"]) for f in done.failures] == [("stall", {"iommu": True})]


@extended
def test_a_stall_only_behind_an_iommu_is_laid_on_that_case(run, plant):
    patch = plant("drivers/vhost/net.c", "static void handle_tx(", "if (vq->iotlb) return;")
    done = run(patch, "-k", "vhost_tx")
    assert done.status == 1, done.said
    assert [(f["kind"], f["params"]) for f in done.failures] == [("stall", {"iommu": True})]


@extended
def test_the_bundled_kick_patch_saves_kicks_and_does_not_stall(run):
    done = run("vhost-tx-batching", "-k", "vhost_tx", base="debian:6.12")
    assert (done.status, done.failures) == (0, []), done.said
    assert [claim["status"] for claim in done.result["claims"]] == ["holds"]


@extended
def test_7_3_has_the_backpressure_flag(run):
    cases = "(threads1 and fq_codel) or tap_shaping or tap_reconfigure"
    done = run("--no-series", "-k", cases, "--rounds", 1, base="debian:7.3")
    assert (done.status, done.failures) == (0, []), done.said
    assert all(trial["facts"]["backpressure_flag"] for trial in done.result["trials"])
    for scenario in ("tap_flood", "vhost_xdp_drop"):
        assert done.row(scenario, "ring_loss")["base"]["median"] <= 0.001


def test_the_posted_bql_series_needs_fuzz(run, find):
    done = run(find("veth-bql-v6.mbox"))
    assert (done.status, done.failures[0]["patch"]) == (1, 5)
    assert "--fuzz" in done.failures[0]["message"]


def test_a_patch_whose_context_has_changed_needs_fuzz(run, rearranged):
    stale = (" #include <linux/ptr_ring.h>", " #include <linux/gone.h>")
    done = run(rearranged("veth-bql", (1, 2, 3, 4, 5), stale))
    assert (done.status, done.failures[0]["patch"]) == (1, 5)
    assert "--fuzz" in done.failures[0]["message"]


@extended
def test_a_series_without_the_patch_that_adds_its_function_does_not_build(run, rearranged):
    done = run(rearranged("tun-backpressure", (1, 3)))
    [failure] = done.failures
    assert (done.status, failure["kind"]) == (1, "build")
    assert "tun_ring_take" in failure["message"]


@extended
def test_the_posted_bql_series_needs_a_function_of_the_tun_series(run, find):
    done = run(find("veth-bql-v6.mbox"), "--fuzz")
    [failure] = done.failures
    assert (done.status, failure["kind"]) == (1, "build")
    assert "__ptr_ring_check_produce" in failure["message"]


@extended
@pytest.mark.parametrize("series", ["veth-bql", "tun-backpressure-v11.mbox+veth-bql-v6.mbox"])
def test_bql_cuts_latency_and_coalescing_gives_some_back(run, find, series):
    stack = map(find, series.split("+"))
    sweep = ("--param", "veth_latency.tx_usecs=0,100,1000,10000")
    done = run(*stack, "--fuzz", "-k", "veth_latency and fq_codel", *sweep, "--rounds", 3)
    rtts = {n: done.medians("veth_latency", "rtt_p50", tx_usecs=n) for n in (0, 100, 1000, 10000)}
    assert rtts[100][0] >= 4 * rtts[100][1], rtts
    assert rtts[0][1] < rtts[1000][1] < rtts[10000][1], rtts


@extended
@pytest.mark.parametrize("series", ["requeue-order", "requeue-order.mbox"])
def test_the_requeue_fix_ends_reordering(run, find, series):
    done = run(find(series), "-k", "veth_reorder and streams4", "--rounds", 3)
    assert done.status == 0, done.said
    base, patched = done.medians("veth_reorder", "out_of_order")
    assert base >= 20 and patched == 0


@extended
def test_the_channel_stall_is_the_bases_and_the_fix_ends_it(run):
    done = run("veth-channel-stall", "-k", "channels", "--rounds", 10)
    stalls = [trial["side"] for trial in done.result["trials"] if trial["outcome"] == "stall"]
    assert stalls.count("base") >= 9 and "patched" not in stalls
    assert (done.status, [failure["blame"] for failure in done.failures]) == (0, ["base"])


@pytest.mark.parametrize("usecs", [0, 400])
def test_a_flood_overloads_its_reader_alike_at_a_hundredth_of_the_pace(run, usecs):
    done = run(
        "--no-series",
        f"--case=tap_flood qdisc=noqueue threads=1 sender_usecs={usecs}",
        "--rounds",
        1,
    )
    [trial] = done.result["trials"]
    assert trial["outcome"] == "passed", done.said
    assert trial["facts"]["reader_usecs"] >= 8 * usecs
    assert 0.7 < done.row("tap_flood", "ring_loss")["base"]["median"] < 0.99
