"""Playing sequences on both kernels: drawn ones, variations, and some with a failure injected."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from itertools import count, islice
from pathlib import Path

from netvet.host.progress import Progress
from netvet.model.plan import Search
from netvet.model.trial import Side, Trial
from netvet.plugin.guests import KernelUnderTest
from netvet.search.findings import LOGS, Found, Writer
from netvet.search.guide import Guide
from netvet.search.players import SIDES, Pair, Player
from netvet.search.suspects import Suspect, settle_differences, settle_problems
from netvet.sequences.generate import SCENARIO, Steps, sequences
from netvet.sequences.play import Script
from netvet.sequences.steps import step
from netvet.sequences.transcript import Problem
from netvet.vm.errors import GuestError

#: Without a time limit: so many are drawn in all, and so many varied.
DRAWN, VARIED = 160, 80
#: Allocations and copies that are failed in each changed function, at most.
_INJECTIONS = 8
#: A problem that the patched kernel alone has shown so often is settled at once.
_ENOUGH = 2
#: The share of a time limit after which no new sequence is played.
_DRAWING = 0.6


def search(
    asked: Search,
    subjects: Mapping[Side, KernelUnderTest],
    out: Path,
    progress: Progress,
) -> Found:
    with ExitStack() as running:
        players = {}
        for side, subject in subjects.items():
            watchlist = subject.watchlist and subject.watchlist.widened()
            players[side] = Player(subject.kernel, watchlist, out / LOGS / side)
            running.callback(players[side].switch_off)
        under_way = _Search(asked, Pair(players), subjects, out)
        try:
            under_way.run(progress)
        except GuestError as error:
            under_way.found.undecided.append(f"the sequences could not be played: {error}")
        return under_way.found


class _Search:
    def __init__(
        self, asked: Search, pair: Pair, subjects: Mapping[Side, KernelUnderTest], out: Path
    ) -> None:
        self._asked, self._pair, self._patched = asked, pair, subjects["patched"]
        self._started = time.monotonic()
        self._writer = Writer(pair, out, lambda: self._spent() < 1)
        self.found = self._writer.found
        watched = ((side, each.watchlist) for side, each in subjects.items())
        changed = {(side, at) for side, each in watched if each for at in each.addresses}
        self._guide = Guide(asked.seed, set(changed))
        self._suspects: list[Suspect] = []
        self._played: Counter[str] = Counter()
        self._new: Counter[Problem] = Counter()
        self._ran: dict[tuple[Side, str], set[int]] = {}

    def _spent(self) -> float:
        """The share of the time limit."""
        return (time.monotonic() - self._started) / (60 * (self._asked.minutes or math.inf))

    def run(self, progress: Progress) -> None:
        usual = (DRAWN + VARIED) * self._asked.share + 40
        with progress.task(f"Sequences from seed {self._asked.seed}") as update:
            for area, steps in self._to_play():
                self._play(area, steps)
                update(max(self._spent(), self._played.total() / usual), area)
                if self._spent() > _DRAWING or self._fails():
                    break
            else:
                self._inject()
        with progress.task(f"Trying {len(self._suspects)} of them on other clocks"):
            settle_problems(self._pair, self._suspects)
            self._writer.problems(self._suspects)
            # A series that fails differs for that reason, and has more to mend first.
            failed = any(failure.blame == "series" for failure in self.found.failures)
            if not (failed or self._asked.faults_only):
                mended = [s for s in self._suspects if "base" in map(s.standing, s.problems)]
                left = [each for each in self._suspects if each not in mended]
                accepted = {entry.observation for entry in self._asked.differs}
                settled = settle_differences(self._pair, left, accepted)
                self._writer.differences(settled, self._asked.differs)
        self._add_trials()

    def _fails(self) -> bool:
        """Each further fault would cost a boot, and tell nothing new."""
        if max(self._new.values(), default=0) < _ENOUGH:
            return False
        self._new.clear()
        drawn = [each for each in self._suspects if not each.script.injects]
        settle_problems(self._pair, drawn)
        return any("patched" in map(each.standing, each.problems) for each in drawn)

    def _to_play(self) -> Iterator[tuple[str, Steps]]:
        areas = self._asked.areas
        sources = [sequences(area, self._asked.seed) for area in areas]
        drawn = ((areas[n % len(areas)], next(sources[n % len(areas)])) for n in count())
        for turn in count():
            yield from islice(drawn, round(DRAWN * self._asked.share))
            yield from islice(self._guide.variations(), round(VARIED * self._asked.share))
            if not self._asked.minutes:
                return
            if not turn:
                self._inject()

    def _play(self, area: str, steps: Steps) -> Suspect:
        suspect = Suspect(area, Script(steps))
        suspect.passes.append(first := self._pair.play(suspect.script))
        self._played[area] += 1
        for side in SIDES:
            self._ran.setdefault((side, area), set()).update(first[side].ran)
        if suspect.problems or suspect.differing():
            self._suspects.append(suspect)
        self._new.update(p for p in first["patched"].problems if p not in first["base"].problems)
        if not (suspect.script.injects or suspect.problems):
            self._guide.note(area, steps, {(side, at) for side in SIDES for at in first[side].ran})
        return suspect

    def _inject(self) -> None:
        kernel, watchlist = self._patched.kernel, self._patched.watchlist
        if not (watchlist and kernel.has("CONFIG_FAULT_INJECTION_STACKTRACE_FILTER")):
            return
        for function, span in watchlist.functions.items():
            area, steps = self._guide.best_for(span) or ("", ())
            for nth in range(_INJECTIONS + 1) if steps else ():
                if self._spent() > _DRAWING:
                    return
                tried = self._play(area, (step("fail_in", function=function, nth=nth), *steps))
                if not tried.passes[0]["patched"].injected:
                    break

    def _add_trials(self) -> None:
        for (side, area), ran in self._ran.items():
            self.found.trials.append(
                Trial(
                    scenario=SCENARIO,
                    params={"area": area},
                    side=side,
                    round=1,
                    outcome="passed",
                    facts={"seed": self._asked.seed, "sequences": self._played[area]},
                    log=f"{LOGS}/{side}",
                    footprint=self._pair.players[side].footprint(ran),
                )
            )
