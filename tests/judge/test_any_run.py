"""What must be true whatever the kernels do."""

from hypothesis import given, settings
from hypothesis import strategies as st

from judge.bench import ended, passed, plan_of, run
from netvet.model import metrics
from netvet.model.result import Judgement
from netvet.model.series import Accept, Claim
from netvet.model.trial import FAILED

METRICS = [
    metrics.INSTRUCTIONS_PER_PACKET,
    metrics.RECEIVED_PPS,
    metrics.RING_LOSS,
    metrics.RETRANSMITS,
]
values = st.sampled_from([0, 1e-300, 0.001, 1, 1.005, 3, 1e9, 1e300])
names = st.sampled_from([metric.name for metric in METRICS])
passes = st.builds(lambda *found: passed(*zip(METRICS, found, strict=True)), *[values] * 4)
endings = st.builds(
    ended,
    st.sampled_from([*FAILED, "error", "missed", "skipped"]),
    st.sampled_from(["x", "y"]),
    booted=st.sampled_from([True, True, False]),
)
scripts = st.lists(st.one_of(passes, passes, endings, st.just(passed())), min_size=1, max_size=4)
bounds = st.none() | values
claims = st.builds(Claim, scenario=st.just("a"), metric=names, at_most=bounds, ratio_at_most=bounds)
accepts = st.builds(Accept, scenario=st.just("b"), metric=names, ratio_at_most=values)
plans = st.builds(
    plan_of,
    st.just("a"),
    st.just("b"),
    full=st.booleans(),
    strict=st.booleans(),
    rounds=st.sampled_from([None, None, 1, 2, 5]),
    sides=st.sampled_from([("base", "patched"), ("base", "patched"), ("base",)]),
    claims=st.tuples(claims) | st.just(()),
    accepts=st.tuples(st.tuples(accepts)),
)


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(plans, scripts, scripts)
def test_a_run_ends_and_passes_only_with_nothing_against_it(plan, base, patched):
    def kernel(case, side, number):
        script = base if side == "base" else patched
        return script[(number + (case.scenario == "b")) % len(script)]

    done = run(plan, kernel)
    judgement = done.judgement
    assert Judgement.model_validate_json(judgement.model_dump_json()) == judgement
    if judgement.verdict != "pass":
        return
    assert all(claim.status == "holds" for claim in judgement.claims)
    assert not any(trial.outcome in ("error", "missed") for trial in done.trials)
    failed = {side: set() for side in ("base", "patched")}
    for trial in done.trials:
        if trial.outcome in FAILED:
            failed[trial.side].add((trial.outcome, trial.signature))
    assert failed["patched"] <= failed["base"]
