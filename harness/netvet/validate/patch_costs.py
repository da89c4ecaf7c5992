"""What each patch of a series adds to the counted cases."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from netvet.model.metrics import INSTRUCTIONS_PER_PACKET
from netvet.model.result import FunctionCost, PatchCost
from netvet.model.trial import Sample, Trial

#: A function that moves by fewer instructions a packet may do so from boot to boot.
_NOISE = 2


def patch_costs(
    base: Sequence[Trial], after_patch: Mapping[int, Sequence[Trial]]
) -> Iterator[PatchCost]:
    """Each count is set against the latest before it, as a patch runs only the cases it touches."""
    latest = {trial.label: sample for trial, sample in _counts(base)}
    for number, trials in sorted(after_patch.items()):
        for trial, sample in _counts(trials):
            if before := latest.get(trial.label):
                yield PatchCost(
                    scenario=trial.scenario,
                    params=trial.params,
                    patch=number,
                    before=before.value,
                    after=sample.value,
                    functions=_moved(before, sample),
                )
                latest[trial.label] = sample


def _counts(trials: Sequence[Trial]) -> Iterable[tuple[Trial, Sample]]:
    """One for each case."""
    return {
        trial.label: (trial, sample)
        for trial in trials
        for sample in trial.samples
        if sample.metric.name == INSTRUCTIONS_PER_PACKET.name
    }.values()


def _moved(before: Sample, after: Sample) -> tuple[FunctionCost, ...]:
    """The largest change first."""
    old, new = (each.profile.functions if each.profile else {} for each in (before, after))
    costs = (FunctionCost(name=n, base=old.get(n, 0), patched=new.get(n, 0)) for n in {*old, *new})
    moved = (cost for cost in costs if abs(cost.patched - cost.base) >= _NOISE)
    return tuple(sorted(moved, key=lambda cost: (-abs(cost.patched - cost.base), cost.name)))
