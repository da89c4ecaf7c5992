"""A row's cost by function. Names are foreign text, so callers escape them."""

from collections.abc import Iterable, Sequence

from netvet.model.result import Comparison, FunctionCost, PatchCost

#: For each packet, by the row's unit.
_LEAST_MOVE = {"instructions": 2, "transfers": 0.5}
FEW = 4
MANY = 20
#: Single boots of one kernel differ by up to seven instructions a packet.
_LEAST_OF_PATCH = 10


def change(cost: FunctionCost) -> float:
    return cost.patched - cost.base


def signed(instructions: float) -> str:
    return f"{instructions:+.1f}" if round(instructions, 1) else "0"


def has_both_sides(row: Comparison) -> bool:
    return bool(row.base.samples and row.patched.samples)


def moved(row: Comparison) -> list[FunctionCost]:
    """The largest change first."""
    if not has_both_sides(row):
        return []
    # Rounded as it is shown: a single instruction may be counted as 0.999.
    found = [cost for cost in row.functions if round(abs(change(cost)), 1) >= _least(row)]
    return sorted(found, key=lambda cost: -abs(change(cost)))


def unmoved(row: Comparison) -> list[FunctionCost]:
    """The dearest first."""
    rest = set(row.functions) - set(moved(row))
    return sorted(rest, key=lambda cost: (-max(cost.base, cost.patched), cost.name))


def total(row: Comparison) -> FunctionCost:
    return FunctionCost(
        name="total",
        base=sum(cost.base for cost in row.functions),
        patched=sum(cost.patched for cost in row.functions),
    )


def untold(row: Comparison, told: Sequence[FunctionCost]) -> list[FunctionCost]:
    """Those that moved, unless one of `told` is the same function with about the same change."""
    return [cost for cost in moved(row) if not any(_alike(cost, other, row) for other in told)]


def in_words(row: Comparison, told: Sequence[FunctionCost] = (), limit: int = FEW) -> str:
    """For example `veth_xmit +100.0, 2 as above +40.0, 3 more -4.5`."""
    new = untold(row, told)
    parts = [f"{cost.name} {signed(change(cost))}{where(cost)}" for cost in new[:limit]]
    if repeated := [cost for cost in moved(row) if cost not in new]:
        parts.append(f"{len(repeated)} as above {signed(sum(map(change, repeated)))}")
    if rest := new[limit:]:
        parts.append(f"{len(rest)} more {signed(sum(map(change, rest)))}")
    return ", ".join(parts)


def of_patch(costs: Iterable[PatchCost]) -> str:
    """For example `packet_cost path=veth +100.0 (veth_xmit +100.0)`. Empty if nothing moved."""
    parts = []
    for cost in costs:
        if abs(added := cost.after - cost.before) >= _LEAST_OF_PATCH:
            most = ", ".join(f"{each.name} {signed(change(each))}" for each in cost.functions[:2])
            parts.append(f"{cost.label} {signed(added)}" + f" ({most})" * bool(most))
    return "; ".join(parts)


def where(cost: FunctionCost) -> str:
    return f" ({', '.join(cost.lines)})" if cost.lines else ""


def _least(row: Comparison) -> float:
    return _LEAST_MOVE.get(row.unit, 1)


def _alike(one: FunctionCost, other: FunctionCost, row: Comparison) -> bool:
    return one.name == other.name and abs(change(one) - change(other)) < _least(row)
