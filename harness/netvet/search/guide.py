"""Which sequences to play next, from what those so far have run of the changed functions."""

from collections import Counter
from collections.abc import Iterator
from random import Random

from netvet.sequences.generate import Steps, mutated


class Guide:
    """A place is a side and an address."""

    def __init__(self, seed: int, changed: set[tuple[str, int]]) -> None:
        self._seed = seed
        self._varied: Counter[int] = Counter()
        self._changed = changed
        self._times: Counter[tuple[str, int]] = Counter()
        self._kept: list[tuple[str, Steps, set[tuple[str, int]]]] = []

    def note(self, area: str, steps: Steps, ran: set[tuple[str, int]]) -> None:
        if ran & self._changed or any(self._times[place] < 2 for place in ran):
            self._kept.append((area, steps, ran))
        self._times.update(ran)

    def variations(self) -> Iterator[tuple[str, Steps]]:
        """Mostly of those that run what few others do, and changed lines above all.

        A sequence's nth variation is the same in every run, so the base's part can be kept.
        """
        weights = [self._weight(ran) for _, _, ran in self._kept]
        while weights:
            at = max(range(len(weights)), key=lambda at: weights[at] / (self._varied[at] + 0.5))
            area, steps, _ = self._kept[at]
            self._varied[at] += 1
            random = Random(" ".join(map(str, (self._seed, self._varied[at], *steps))))
            yield area, mutated(random, area, steps)

    def _weight(self, ran: set[tuple[str, int]]) -> float:
        return max((4 if place in self._changed else 1) / self._times[place] for place in ran)

    def best_for(self, span: range) -> list[tuple[str, Steps]]:
        """One for each way through a function of the patched kernel's, the longest way first."""
        places = frozenset(("patched", at) for at in span)
        ways: dict[frozenset[tuple[str, int]], tuple[str, Steps]] = {}
        for area, steps, ran in self._kept:
            ways.setdefault(places & ran, (area, steps))
        return [ways[way] for way in sorted(ways, key=len, reverse=True) if way]
