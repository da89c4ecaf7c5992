"""A sequence's first pass, for which the base's part may come from an earlier run.

It only raises suspicions. The passes that settle them are played on both kernels.
"""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count, takewhile
from typing import NamedTuple

from netvet.host.memo import Memo
from netvet.model.footprint import Code
from netvet.model.trial import Side
from netvet.search.players import SIDES, Pool
from netvet.sequences.generate import Steps
from netvet.sequences.play import Script
from netvet.sequences.transcript import Key, Transcript

#: Sequences, each after its area.
Drawn = Iterable[tuple[str, Steps]]


class Played(NamedTuple):
    area: str
    script: Script
    transcripts: dict[Side, Transcript]


class FirstPass:
    def __init__(self, pool: Pool, memory: Memo | None) -> None:
        self._pool, self._memory = pool, memory
        watchlist = pool.subjects["base"].watchlist
        self._watched = watchlist.widened().addresses if watchlist else ()
        self.on_base: Counter[str] = Counter()
        """By area, how many the base has played."""
        self.recalled: Counter[str] = Counter()

    def recalling(self, drawn: Drawn) -> Iterator[Played]:
        """Those that the memory has come first, with every guest on the patched kernel."""
        kept = [(each, self._memory and self._memory.get(*_name(each[1]))) for each in drawn]
        known = [(each, base) for each, base in kept if base]
        plays = self._play((each for each, _ in known), ("patched",))
        for played, (_, base) in zip(plays, known, strict=True):
            self.recalled[played.area] += 1
            ran = base.code.among(self._watched)
            played.transcripts["base"] = replace(base, ran=ran, code=Code())
            yield played
        unknown = [each for each, base in kept if not base]
        for played in self._play(unknown, SIDES, with_code=bool(self._memory)):
            base, patched = (played.transcripts[side] for side in SIDES)
            # A problem of the base's alone may have come by chance.
            if self._memory and base.code.edges and base.problems in ([], patched.problems):
                self._memory.keep(base, *_name(played.script.steps))
            yield played

    def lazily(self, drawn: Drawn) -> Iterator[Played]:
        """The base plays only those in which the patched kernel has a problem."""
        for played in self._play(drawn, ("patched",)):
            if played.transcripts["patched"].problems:
                self.on_base[played.area] += 1
                played.transcripts.update(self._pool.play(played.script, ["base"]))
            played.transcripts.setdefault("base", Transcript())
            yield played

    def unsteady(self, steps: Steps) -> set[Key]:
        """What the base has varied in, in earlier runs. That can be no difference."""
        return set().union(*self._unsteady(steps))

    def keep_unsteady(self, steps: Steps, keys: set[Key]) -> None:
        known = self._unsteady(steps)
        if self._memory and (new := keys.difference(*known)):
            self._memory.keep(new, len(known), *_name(steps))

    def _unsteady(self, steps: Steps) -> list[set[Key]]:
        """What each run has added."""
        kept = (self._memory and self._memory.get(number, *_name(steps)) for number in count())
        return [keys for keys in takewhile(bool, kept) if keys]

    def _play(
        self, drawn: Drawn, sides: tuple[Side, ...], *, with_code: bool = False
    ) -> Iterator[Played]:
        areas: deque[str] = deque()

        def scripts() -> Iterator[Script]:
            for area, steps in drawn:
                areas.append(area)
                yield Script(steps)

        for script, transcripts in self._pool.play_each(scripts(), sides, with_code=with_code):
            self.on_base[areas[0]] += "base" in sides
            yield Played(areas.popleft(), script, transcripts)


def _name(steps: Steps) -> tuple[str, ...]:
    return "sequence", *map(str, steps)
