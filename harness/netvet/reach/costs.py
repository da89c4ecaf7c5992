"""The instructions a packet that each line of the diff accounts for."""

from collections.abc import Mapping, Sequence

from netvet.model.footprint import Watchlist
from netvet.model.kernel import Kernel
from netvet.model.profile import Profile
from netvet.model.reach import DiffLine, Hunk, Reach
from netvet.model.trial import Side, Trial
from netvet.reach.binary import Binary

#: side, file and line -> a case's label -> instructions a packet
Costs = dict[tuple[Side, str, int], dict[str, float]]
_LEAST = 0.05


def with_costs(
    reach: Reach,
    trials: Sequence[Trial],
    kernels: Mapping[Side, Kernel],
    watchlists: Mapping[Side, Watchlist],
) -> Reach:
    """A line's cost takes in what is inlined into it, and not the functions that it calls."""
    costs: Costs = {}
    for side, watchlist in watchlists.items():
        own = (trial for trial in trials if trial.side == side)
        profiles = {t.label: each.profile for t in own for each in t.samples if each.profile}
        costs |= _of_lines(side, kernels[side], watchlist, profiles)

    def priced(hunk: Hunk, line: DiffLine) -> DiffLine:
        side: Side = "base" if line.kind == "removed" else "patched"
        shares = sorted(
            costs.get((side, hunk.file, line.number), {}).items(), key=lambda each: -each[1]
        )
        kept = {label: round(share, 1) for label, share in shares if share >= _LEAST}
        return line.model_copy(update={"costs": kept})

    diff = (Hunk(file=h.file, lines=tuple(priced(h, line) for line in h.lines)) for h in reach.diff)
    return reach.model_copy(update={"diff": tuple(diff)})


def _of_lines(
    side: Side, kernel: Kernel, watchlist: Watchlist, profiles: Mapping[str, Profile]
) -> Costs:
    counted = {address for profile in profiles.values() for address in profile.addresses}
    changed = sorted(
        at for span in watchlist.functions.values() for at in counted.intersection(span)
    )
    costs: Costs = {}
    for address, lines in Binary(kernel.vmlinux).lines_at(changed).items():
        for file, number in lines:
            shares = costs.setdefault((side, file, number), {})
            for label, profile in profiles.items():
                shares[label] = shares.get(label, 0) + profile.addresses.get(address, 0)
    return costs
