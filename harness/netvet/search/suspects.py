"""Whether what a sequence showed once is the series' doing, or chance.

Each pass is a new boot of each kernel, with other random numbers and another clock rate.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from netvet.judge.blame import Tally, fisher
from netvet.model.trial import Side
from netvet.search.players import SIDES, Players
from netvet.sequences.play import Script
from netvet.sequences.transcript import Key, Problem, Transcript

PASSES = 10
"""A value that is the toss of a coin looks like a difference once in 500,000 times."""
MAX_PASSES = 16
#: These decide nothing.
_PASSES_IF_ACCEPTED = 4
#: Fisher's p-value for a problem of one kernel alone. A splat is rarely the base's by chance.
_ALARMS = {"kernel-fault": 0.005, "stall": 0.0001, "assertion": 0.0001}

Standing = Literal["open", "patched", "base", "both", "rare"]


@dataclass(eq=False)
class Suspect:
    area: str
    script: Script
    passes: list[dict[Side, Transcript]] = field(default_factory=list)
    ignored: Collection[Key] = ()
    """What the base has been seen to vary in, in earlier runs."""

    @property
    def problems(self) -> list[Problem]:
        """The patched kernel's first."""
        seen = (each[side].problems for side in reversed(SIDES) for each in self.passes)
        return list(dict.fromkeys(problem for problems in seen for problem in problems))

    def tally(self, problem: Problem, side: Side) -> Tally:
        """Damaged memory faults anywhere, so faults are one where only one kernel has any."""
        faulting = {
            side
            for played in self.passes
            for side, transcript in played.items()
            if any(each.kind == "kernel-fault" for each in transcript.problems)
        }
        alike = problem.kind == "kernel-fault" and len(faulting) == 1
        failed = sum(
            any(each == problem or (alike and each.kind == problem.kind) for each in problems)
            for problems in (played[side].problems for played in self.passes)
        )
        return Tally(failed, len(self.passes))

    def standing(self, problem: Problem) -> Standing:
        base, patched = (self.tally(problem, side) for side in SIDES)
        if base.failed and patched.failed:
            return "both"
        ours, theirs = (patched, base) if patched.failed else (base, patched)
        if fisher(ours, theirs) <= _ALARMS[problem.kind]:
            return "patched" if patched.failed else "base"
        hopeless = ours.boots >= (MAX_PASSES if ours.failed > 1 else 5)
        return "rare" if hopeless else "open"

    @property
    def blames_series(self) -> bool:
        return "patched" in map(self.standing, self.problems)

    @property
    def never_spares_series(self) -> bool:
        """A problem has come in each of several passes, and never on the base."""
        tallies = ([self.tally(each, side).failed for side in SIDES] for each in self.problems)
        return len(self.passes) > 1 and [0, len(self.passes)] in tallies

    def differing(self) -> list[Key]:
        """At the first step where the base always shows one thing, and the other kernel never."""
        base, patched = ([each[side].seen for each in self.passes] for side in SIDES)
        if self.script.injects or not all(base + patched):
            return []
        keys = [
            key
            for key in base[0] | patched[0]
            if base[0].get(key) != patched[0].get(key) and key not in self.ignored
            if all(seen.get(key) == base[0].get(key) for seen in base)
            if all(seen.get(key) != base[0].get(key) for seen in patched)
        ]
        first = min((key.step for key in keys), default=0)
        last = self.script.looked_at(first)
        return sorted((key for key in keys if key.step <= last), key=lambda key: key.step)

    def unsteady(self) -> set[Key]:
        """What the base has shown in more ways than one, in passes that went well."""
        base = [each["base"].seen for each in self.passes if not each["base"].problems]
        return {key for seen in base for key in seen | base[0] if seen.get(key) != base[0].get(key)}

    def explained_by(self, accepted: Collection[str]) -> str | None:
        """One of these observations that mostly differs by then, be its values steady or not."""
        last = self.script.looked_at(self.differing()[0].step)
        times = Counter(
            key
            for base, patched in ((each["base"].seen, each["patched"].seen) for each in self.passes)
            for key in base | patched
            if key.observation in accepted
            and key.step <= last
            and base.get(key) != patched.get(key)
        )
        return next((key.observation for key in times if 2 * times[key] >= len(self.passes)), None)


def _again(players: Players, suspects: Sequence[Suspect]) -> None:
    players.vary()
    for suspect in dict.fromkeys(suspects):
        suspect.passes.append(players.play(suspect.script))


def _likeliest(suspects: Sequence[Suspect]) -> list[Suspect]:
    return sorted(suspects, key=lambda each: (-len(each.passes), len(each.script.steps)))


def settle_problems(players: Players, suspects: Sequence[Suspect]) -> None:
    """Until one problem is laid on the series, or none is open in any sequence."""

    def wanted() -> Iterator[Suspect]:
        for problem in dict.fromkeys(p for each in suspects for p in each.problems):
            having = {each: each.standing(problem) for each in suspects if problem in each.problems}
            waiting = [each for each, standing in having.items() if standing == "open"]
            if "base" in having.values():
                waiting = [each for each in waiting if each.tally(problem, "patched").failed]
            yield from _likeliest(waiting)[:1]

    while not any(each.blames_series for each in suspects) and (chosen := list(wanted())):
        # Each fault or hang costs a boot in every pass, and one is enough for the verdict.
        _again(players, [each for each in chosen if each.never_spares_series][:1] or chosen)


def settle_differences(
    players: Players, suspects: Sequence[Suspect], accepted: Collection[str] = ()
) -> list[Suspect]:
    """One sequence for each observation that is the first to differ in some."""
    while True:
        groups: dict[tuple[str, bool], list[Suspect]] = {}
        for suspect in _likeliest(suspects):
            if keys := suspect.differing():
                meant = bool(suspect.explained_by(accepted))
                groups.setdefault((keys[0].observation, meant), []).append(suspect)
        # What differs first by chance would hide what differs later for a reason.
        chosen = [each for group in groups.values() for each in group if len(each.passes) < 2]
        for (_, meant), group in groups.items():
            if (passes := len(group[0].passes)) < (_PASSES_IF_ACCEPTED if meant else PASSES):
                chosen += group[: 1 if meant or passes > 3 else 8]
        if not chosen:
            return [group[0] for group in groups.values()]
        _again(players, chosen)
