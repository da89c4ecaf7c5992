"""A counted row's cost, function by function."""

from collections.abc import Sequence
from statistics import median

from netvet.judge.evidence import Readings
from netvet.model.profile import ELSEWHERE, Profile
from netvet.model.result import Comparison, FunctionCost


def by_function(row: Comparison, readings: Readings) -> Comparison:
    """The costliest first. Each kernel's add up to its median."""
    if readings.profiles.keys() != {"base", "patched"}:
        return row
    base = _typical(readings.profiles["base"], row.base.median or 0)
    patched = _typical(readings.profiles["patched"], row.patched.median or 0)
    lines = readings.profiles["patched"][0].lines
    costs = [
        FunctionCost(
            name=name,
            base=base.get(name, 0),
            patched=patched.get(name, 0),
            lines=lines.get(name, ()),
        )
        for name in base | patched
    ]
    costs.sort(key=lambda cost: (-max(cost.base, cost.patched), cost.name))
    return row.model_copy(update={"functions": tuple(costs)})


def _typical(profiles: Sequence[Profile], total: float) -> dict[str, float]:
    names = {name for profile in profiles for name in profile.functions} - {ELSEWHERE}
    shares = {n: round(median(each.functions.get(n, 0) for each in profiles), 2) for n in names}
    shares = {name: share for name, share in shares.items() if share}
    return shares | {ELSEWHERE: round(total - sum(shares.values()), 4)}
