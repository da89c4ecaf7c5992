"""Playing sequences on both kernels: drawn ones, variations, and some with a failure injected."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, cycle, islice
from pathlib import Path

from netvet.host.memo import Memo
from netvet.host.progress import Progress
from netvet.model.plan import Search
from netvet.model.trial import Side, Trial
from netvet.plugin.guests import KernelUnderTest
from netvet.search.findings import LOGS, Found, Writer
from netvet.search.first_pass import Drawn, FirstPass, Played
from netvet.search.growth import Growth
from netvet.search.guide import Guide
from netvet.search.players import SIDES, Pool
from netvet.search.suspects import Suspect, settle_differences, settle_problems
from netvet.sequences.generate import SCENARIO, Steps, sequences
from netvet.sequences.leaks import can_count
from netvet.sequences.steps import step
from netvet.sequences.transcript import Kind, Problem
from netvet.vm.errors import GuestError

#: In one turn, so many are drawn, and so many varied.
DRAWN, VARIED = 160, 80
#: So many more are drawn if a qdisc's own code has changed, as few of the others set it up.
FOR_QDISCS = 120
#: The varied ones come in so many lots, each guided by all before it.
_GENERATIONS = 2
#: Allocations and copies that are failed in each changed function, at most.
_INJECTIONS = 8
#: In a shortage, so many fail in a row. It is played in so many of a function's sequences.
_SHORTAGE, _WAYS = 500, 3
#: A problem that the patched kernel alone has shown so often is settled at once.
_ENOUGH = 2
#: The share of a time limit after which no new sequence is played.
_DRAWING = 0.6


def search(
    asked: Search,
    subjects: Mapping[Side, KernelUnderTest],
    out: Path,
    progress: Progress,
    memory: Memo | None = None,
) -> Found:
    """`memory` is the base's."""
    with Pool(subjects, out / LOGS) as pool:
        under_way = _Search(asked, pool, FirstPass(pool, memory), out)
        try:
            under_way.run(progress)
        except GuestError as error:
            under_way.found.undecided.append(f"the sequences could not be played: {error}")
        return under_way.found


class _Search:
    def __init__(self, asked: Search, pool: Pool, first: FirstPass, out: Path) -> None:
        self._asked, self._pool, self._first = asked, pool, first
        self._started = time.monotonic()
        self._writer = Writer(pool, out, lambda: self._spent() < 1)
        self.found = self._writer.found
        watched = ((side, each.watchlist) for side, each in pool.subjects.items())
        changed = {(side, at) for side, each in watched if each for at in each.addresses}
        self._guide = Guide(asked.seed, set(changed))
        self._suspects: list[Suspect] = []
        self._played: Counter[str] = Counter()
        self._new: Counter[Problem | Kind] = Counter()
        self._ran: dict[tuple[Side, str], set[int]] = {}
        self._growth = Growth()

    def _spent(self) -> float:
        """The share of the time limit."""
        return (time.monotonic() - self._started) / (60 * (self._asked.minutes or math.inf))

    def run(self, progress: Progress) -> None:
        usual = (DRAWN + FOR_QDISCS * bool(self._asked.qdiscs) + VARIED) * self._asked.share + 40
        kernels = (each.kernel for each in self._pool.subjects.values())
        self._pool.weighing = weighing = not self._asked.faults_only and all(
            map(can_count, kernels)
        )
        with progress.task(f"Sequences from seed {self._asked.seed}") as update:
            for played in self._turns():
                self._note(played)
                done = self._played.total()
                update(max(self._spent(), done / usual), f"{done} played")
                if self._spent() > _DRAWING or self._fails():
                    break
            self._pool.weighing = False
            if weighing and not any(each.blames_series for each in self._suspects):
                self._look_for_leaks()
        with progress.task(f"Trying {len(self._suspects)} of them on other clocks"):
            settle_problems(self._pool, self._suspects)
            for suspect in (each for each in self._suspects if each.blames_series):
                problem = next(p for p in suspect.problems if suspect.standing(p) == "patched")
                progress.say(f"The series fails in a sequence: {problem.message}")
            self._writer.problems(self._suspects)
            # A series that fails differs for that reason, and has more to mend first.
            failed = any(failure.blame == "series" for failure in self.found.failures)
            if not (failed or self._asked.faults_only):
                mended = [s for s in self._suspects if "base" in map(s.standing, s.problems)]
                left = [each for each in self._suspects if each not in mended]
                accepted = {entry.observation for entry in self._asked.differs}
                settled = settle_differences(self._pool, left, accepted)
                for suspect in left:
                    self._first.keep_unsteady(suspect.script.steps, suspect.unsteady())
                self._writer.differences(settled, self._asked.differs)
        self._add_trials()

    def _fails(self) -> bool:
        """Each further fault would cost a boot, and tell nothing new."""
        if max(self._new.values(), default=0) < _ENOUGH:
            return False
        self._new.clear()
        drawn = [each for each in self._suspects if not each.script.injects]
        settle_problems(self._pool, drawn)
        self._pool.reset_clock()
        return any(each.blames_series for each in drawn)

    def _look_for_leaks(self) -> None:
        for area, script, first in self._first.recalling(self._growth.suspicious()):
            if (suspect := Suspect(area, script, [first])).problems:
                self._suspects.append(suspect)

    def _turns(self) -> Iterator[Played]:
        """A longer search begins as the usual one does."""
        asked, share = self._asked, min(self._asked.share, 1)
        drawn = _in_turn([(area, sequences(area, asked.seed)) for area in asked.areas])
        aimed = _in_turn([("qdisc", sequences("qdisc", asked.seed, kind)) for kind in asked.qdiscs])
        for turn in count() if asked.minutes else range(math.ceil(asked.share)):
            wasted = 0
            for played in self._first.recalling(islice(drawn, round(DRAWN * share))):
                wasted += not any(each.ran for each in played.transcripts.values())
                yield played
            yield from self._first.recalling(islice(aimed, round(FOR_QDISCS * share)))
            # The narrower the change, the fewer of the drawn ones meet it.
            varied = round((VARIED * share + wasted / 2) / _GENERATIONS)
            for _ in range(_GENERATIONS):
                yield from self._play_derived(islice(self._guide.variations(), varied))
            if not turn:
                yield from self._injected()

    def _injected(self) -> Iterator[Played]:
        patched = self._pool.subjects["patched"]
        if not (
            patched.watchlist and patched.kernel.has("CONFIG_FAULT_INJECTION_STACKTRACE_FILTER")
        ):
            return
        spans = patched.watchlist.functions.items()
        ways = {name: best for name, span in spans if (best := self._guide.best_for(span))}
        left, allocating = dict.fromkeys(ways), set()
        # The nth failure of every function at once, so that all guests have work.
        for nth in range(_INJECTIONS + 1):
            for played in self._play_derived([_failing(f, ways[f][0], nth=nth) for f in left]):
                if played.transcripts["patched"].injected:
                    allocating.add(played.script.injects)
                else:
                    del left[played.script.injects]
                yield played
        # The kernel can count to the nth only in the program's own thread. In any other, such as
        # vhost's worker, a shortage fails the first allocation on each way through the function.
        yield from self._play_derived(
            _failing(function, way, nth=0, times=_SHORTAGE)
            for function in sorted(allocating)
            for way in ways[function][:_WAYS]
        )

    def _play_derived(self, derived: Drawn) -> Iterator[Played]:
        """Where only faults count, the base plays only those that the patched kernel fails."""
        return (self._first.lazily if self._asked.faults_only else self._first.recalling)(derived)

    def _note(self, played: Played) -> None:
        area, script, first = played
        suspect = Suspect(area, script, [first], self._first.unsteady(script.steps))
        self._played[area] += 1
        self._growth.note(played)
        for side in SIDES:
            self._ran.setdefault((side, area), set()).update(first[side].ran)
        if suspect.problems or (not self._asked.faults_only and suspect.differing()):
            self._suspects.append(suspect)
        if not script.injects:
            new = set(first["patched"].problems) - set(first["base"].problems)
            self._new.update(each.kind if each.kind == "kernel-fault" else each for each in new)
        if not (script.injects or suspect.problems):
            self._guide.note(area, script.steps, {(s, at) for s in SIDES for at in first[s].ran})

    def _add_trials(self) -> None:
        for (side, area), ran in self._ran.items():
            facts = {"seed": self._asked.seed, "sequences": self._played[area]}
            if side == "base":
                facts |= {
                    "sequences": self._first.on_base[area],
                    "recalled": self._first.recalled[area],
                }
            self.found.trials.append(
                Trial(
                    scenario=SCENARIO,
                    params={"area": area},
                    side=side,
                    round=1,
                    outcome="passed",
                    facts={**facts},
                    log=f"{LOGS}/{side}",
                    footprint=self._pool.footprint(side, ran),
                )
            )


def _in_turn(sources: Sequence[tuple[str, Iterator[Steps]]]) -> Iterator[tuple[str, Steps]]:
    return ((area, next(source)) for area, source in cycle(sources))


def _failing(function: str, sequence: tuple[str, Steps], **when: int) -> tuple[str, Steps]:
    area, steps = sequence
    return area, (step("fail_in", function=function, **when), *steps)
