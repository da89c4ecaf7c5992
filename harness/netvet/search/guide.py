"""Which sequences to play next, from what those so far have run of the changed functions."""

from collections import Counter
from collections.abc import Iterator
from random import Random

from netvet.sequences.generate import Steps, mutated


class Guide:
    """A place is a side and an address."""

    def __init__(self, seed: int, changed: set[tuple[str, int]]) -> None:
        self._random = Random(seed)
        self._changed = changed
        self._times: Counter[tuple[str, int]] = Counter()
        self._kept: list[tuple[str, Steps, set[tuple[str, int]]]] = []

    def note(self, area: str, steps: Steps, ran: set[tuple[str, int]]) -> None:
        if any(self._times[place] < 2 for place in ran):
            self._kept.append((area, steps, ran))
        self._times.update(ran)

    def variations(self) -> Iterator[tuple[str, Steps]]:
        """Mostly of those that run what few others do, and changed lines above all."""
        while self._kept:
            weights = [self._weight(ran) for _, _, ran in self._kept]
            [(area, steps, _)] = self._random.choices(self._kept, weights)
            yield area, mutated(self._random, area, steps)

    def _weight(self, ran: set[tuple[str, int]]) -> float:
        return max((4 if place in self._changed else 1) / self._times[place] for place in ran)

    def best_for(self, span: range) -> tuple[str, Steps] | None:
        """The one that runs most of a function of the patched kernel's."""
        scores = [sum(("patched", at) in ran for at in span) for _, _, ran in self._kept]
        return self._kept[scores.index(max(scores))][:2] if any(scores) else None
