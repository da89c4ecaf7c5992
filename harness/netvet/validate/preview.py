"""`netvet run --dry-run` and `netvet scenarios`: what would run, with nothing built or booted."""

import os
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from netvet.compare.prepare import load_stack
from netvet.compare.selection import named_cases
from netvet.host.progress import Progress
from netvet.kernel.build import Builder
from netvet.model.base import format_params
from netvet.model.request import RunRequest
from netvet.runner.collect import collect
from netvet.runner.suite import Suite
from netvet.validate import thorough
from netvet.validate.command import refuse_contradictions
from netvet.validate.comparison import Comparison, open_comparison

#: Seconds of one core, as measured on an emulating host of two. Two cores time a case together.
_COLD_BUILD, _HEADER_BUILD, _FILE_BUILD = 800, 300, 30
_COUNTED_TRIAL, _SEQUENCES = 2.5, 150
#: Seconds, however many cores there are.
_TIMED_TRIAL, _SELFTEST = 3.5, 45


def catalogue(paths: Sequence[Path], expression: str | None) -> Iterator[str]:
    available = collect(Suite(paths), expression)
    named = [one.case for one in named_cases(available, expression or "")]
    chosen = (one for one in available if one.case in named)
    for scenario, cases in groupby(chosen, lambda one: one.case.scenario):
        first, *others = cases
        yield f"{scenario}: {first.description}".removesuffix(": ")
        yield from (f"    {one.case.label}" for one in (first, *others))
        if first.optional:
            yield f"    Unless --param says otherwise: {format_params(first.optional)}"


def preview(request: RunRequest, progress: Progress) -> Iterator[str]:
    refuse_contradictions(request)
    stack = load_stack(request.kernels, progress)
    stages = {"": request}
    if request.thorough:
        stages = {"": thorough.first_stage(request)} | thorough.later_requests(request)
    tree, seconds = None, 0.0
    for name, stage in stages.items():
        with open_comparison(stage, stack, progress, tree) as comparison:
            tree = comparison.prepared.base.tree
            if conflict := comparison.prepared.applied.conflict:
                yield f"Nothing would run, as the series does not apply: {conflict.message}"
                return
            yield from [f"Then {thorough.TITLES[name].lower()}:"] if name else []
            yield from _cases(comparison)
            if comparison.planned.plan.cases or comparison.planned.plan.search:
                builds = _builds(comparison, stage)
                yield from (f"The {side} kernel: {how}" for side, (how, _) in builds.items())
                seconds += sum(cost for _, cost in builds.values()) + _measuring(comparison, stage)
    yield (
        f"Roughly {max(round(seconds / 60), 1)} min under emulation, "
        "and more where a case looks worse or fails."
    )


def _cases(comparison: Comparison) -> Iterator[str]:
    plan = comparison.planned.plan
    for why in dict.fromkeys(one.why for one in plan.cases):
        yield f"Each of these, as {why}:"
        yield from (f"    {one.case.label}" for one in plan.cases if one.why == why)
    if plan.search:
        yield f"Sequences from seed {plan.search.seed}: {', '.join(plan.search.areas)}"
    if left_out := comparison.planned.left_out:
        yield f"Left out: {', '.join(left_out)}"


def _cores() -> int:
    return len(os.sched_getaffinity(0))


def _builds(comparison: Comparison, request: RunRequest) -> dict[str, tuple[str, float]]:
    found: dict[str, tuple[str, float]] = {}
    prepared = comparison.prepared
    for side in comparison.planned.plan.sides:
        source = prepared.base if side == "base" else prepared.patched
        if not isinstance(source.builds, Builder):
            found[side] = f"a worker of {request.kernels.cluster} builds it unless it has it", 0.0
        elif source.builds.has(source.overlay):
            found[side] = "in the cache", 0
        else:
            cost = _FILE_BUILD if all(p.endswith(".c") for p in source.overlay) else _HEADER_BUILD
            found[side] = "needs building", (cost if source.overlay else _COLD_BUILD) / _cores()
    return found


def _measuring(comparison: Comparison, request: RunRequest) -> float:
    plan, seconds = comparison.planned.plan, 0.0
    counted = [one.case for one in comparison.planned.available if one.side_by_side]
    patches = len(comparison.prepared.applied.patches) - 1 if request.each_patch else 0
    for one in plan.cases:
        claimed = any(claim.covers(one.case) for claim in plan.claims)
        if one.case.scenario == "selftest":
            trial, rounds = float(_SELFTEST), 1
        elif one.case in counted:
            trial, rounds = _COUNTED_TRIAL / _cores(), 2
        else:
            trial, rounds = _TIMED_TRIAL, 4 if one.full or claimed else 1
        seconds += trial * ((plan.rounds or rounds) * len(plan.sides) + patches / 2)
    if plan.search:
        seconds += 60 * (plan.search.minutes or 0) or _SEQUENCES * plan.search.share / 2
    return seconds * (4 if plan.faults_only else 1) + patches * _FILE_BUILD / _cores()
