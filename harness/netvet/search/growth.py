"""Which sequences may leak on one kernel alone, by what each has left allocated."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain, zip_longest

from netvet.model.trial import Side
from netvet.search.first_pass import Played
from netvet.search.players import SIDES
from netvet.sequences.generate import Steps
from netvet.sequences.steps import step

#: A cache that fills can add more to a function's count than a leak does.
_FOR_EACH_FUNCTION = 3
_FOR_EACH_SIDE = 10
_PAIRS = (SIDES, SIDES[::-1])


class Growth:
    def __init__(self) -> None:
        self._played: list[tuple[str, Steps]] = []
        self._net: dict[Side, Counter[str]] = {side: Counter() for side in SIDES}
        self._excess: dict[tuple[Side, str], list[tuple[int, int]]] = defaultdict(list)
        """By how much it grew beyond the other side's, and in which of those played."""

    def note(self, played: Played) -> None:
        for side, other in _PAIRS:
            ours, theirs = (Counter(played.transcripts[each].growth) for each in (side, other))
            self._net[side].update(ours)
            for site, more in (+ours - +theirs).items():
                self._excess[side, site].append((more, len(self._played)))
        self._played.append((played.area, played.script.steps))

    def suspicious(self) -> Iterator[tuple[str, Steps]]:
        """Each after its area, and with the step that settles whether it leaks."""
        for at in dict.fromkeys(at for pair in _PAIRS for at in self._likeliest(*pair)):
            area, steps = self._played[at]
            yield area, (step("count_memory"), *steps)

    def _likeliest(self, side: Side, other: Side) -> list[int]:
        """Of equals the later, as the caches are full by then."""
        grown = (+self._net[side] - +self._net[other]).most_common()
        ranked = [sorted(self._excess[side, site])[::-1][:_FOR_EACH_FUNCTION] for site, _ in grown]
        in_turn = filter(None, chain.from_iterable(zip_longest(*ranked)))
        return list(dict.fromkeys(at for _, at in in_turn))[:_FOR_EACH_SIDE]
