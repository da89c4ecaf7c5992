"""The worked example in docs/verdicts.md is what the schedule and the verdict make of its table."""

from pathlib import Path

import pytest

from judge.bench import ended, passed, plan_of, run
from netvet.model.metrics import INSTRUCTIONS_PER_PACKET, RECEIVED_PPS, RTT_P50
from netvet.model.series import Claim

PAGE = (Path(__file__).parents[2] / "docs/verdicts.md").read_text()
CASES = {
    "veth_latency": (RTT_P50, RECEIVED_PPS),
    "packet_cost": (INSTRUCTIONS_PER_PACKET,),
    "veth_reconfigure": (),
}


def samples(name, side):
    lines = PAGE.splitlines()
    at = next(n for n, line in enumerate(lines) if line.startswith("| ") and f"`{name}`" in line)
    return " ".join(lines[at + (side == "patched")].split("|")[3:]).split()


def example(base_stalls=True, more_instructions=0):
    def kernel(case, side, number):
        if not CASES[case.scenario]:
            return ended("stall", "stalled") if base_stalls or side == "patched" else passed()
        more = more_instructions * (side == "patched" and case.scenario == "packet_cost")
        metrics = CASES[case.scenario]
        return passed(*((m, float(samples(m.name, side)[number - 1]) + more) for m in metrics))

    claim = Claim(scenario="veth_latency", metric="rtt_p50", ratio_at_most=0.5)
    return run(plan_of(*CASES, claims=(claim,)), kernel)


def test_its_rounds_and_summary():
    done = example()
    assert done.rounds_by_case == {"veth_latency": 4, "packet_cost": 2, "veth_reconfigure": 3}
    assert done.judgement.verdict == "pass"
    assert done.judgement.summary in " ".join(PAGE.split())


@pytest.mark.parametrize("change", [{"base_stalls": False}, {"more_instructions": 40}])
def test_what_would_have_failed_it(change):
    assert example(**change).judgement.verdict == "fail"
