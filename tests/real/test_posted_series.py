"""What a default run finds in each posted series, and how much of it runs."""

import json
from collections import Counter

import pytest

pytestmark = [pytest.mark.kernel, pytest.mark.extended]

TUN = "tun-backpressure-v11.mbox"
#: A series that has failed for its cost is not searched.
ANY_COST = {"scenario": "packet_cost", "metric": "instructions_per_packet", "ratio_at_most": 1.1}


@pytest.mark.parametrize(
    ("mboxes", "base", "stalls"),
    [
        ([TUN], "7.2.12", {"tap_reconfigure"}),
        ([TUN, "veth-bql-v6.mbox"], "7.2.12", {"tap_reconfigure", "veth_drain"}),
        (["requeue-order.mbox"], "7.2.12", set()),
        (["vhost-defer-kick-v2.mbox"], "6.12", {"vhost_tx"}),
    ],
    ids=["tun", "bql", "requeue", "kicks"],
)
def test_its_stalls_are_found_and_nine_in_ten_hunks_run(run, find, tmp_path, mboxes, base, stalls):
    claims = tmp_path / "claims.yaml"
    claims.write_text(json.dumps({"accepts": [ANY_COST]}))
    done = run(*map(find, mboxes), "--fuzz", "--claims", claims, base=f"debian:{base}")

    # What the sequences meet as well depends on their draws.
    written = [f for f in done.failures if f["scenario"] != "sequences"]
    found = {(f["kind"], f["scenario"]) for f in written if f["blame"] != "base"}
    assert found == {("stall", scenario) for scenario in stalls}, done.said
    assert (done.status == 1) == bool(stalls), done.said
    hunks = [{line["state"] for line in hunk["lines"]} for hunk in done.result["reach"]["diff"]]
    ran = ["ran" in states for states in hunks if states != {None}]
    assert sum(ran) >= 0.9 * len(ran) > 0, done.said


def test_the_stall_after_a_detach_does_not_depend_on_which_ring_fills_first(run, find):
    done = run(find(TUN), "--case", "tap_reconfigure action=detach", "--rounds", 12)
    outcomes = Counter((trial["side"], trial["outcome"]) for trial in done.result["trials"])
    assert outcomes == {("base", "passed"): 12, ("patched", "stall"): 12}, done.said
