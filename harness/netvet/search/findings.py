"""From settled suspects to what the result says, each with a short reproducer."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from netvet.model.difference import Difference, Fixed
from netvet.model.result import Failure
from netvet.model.series import Differs
from netvet.model.trial import Side, Trial
from netvet.search import reproducer
from netvet.search.players import SIDES, Players
from netvet.search.shrink import shrink
from netvet.search.suspects import Standing, Suspect
from netvet.sequences.generate import SCENARIO, Steps
from netvet.sequences.play import Script
from netvet.sequences.transcript import Problem

LOGS = "logs/sequences"
#: New boots in which a shrunk sequence must show it again.
_RECHECKS = 3
#: Times that a sequence is shrunk at most, each on another clock than the last.
_ATTEMPTS = 3
#: Which of a problem's standings in several sequences is reported.
_WEIGHTIEST: tuple[Standing, ...] = ("patched", "both", "base", "rare", "open")


@dataclass
class Found:
    trials: list[Trial] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    fixed: list[Fixed] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)


@dataclass
class Writer:
    players: Players
    out: Path
    in_time: Callable[[], bool]
    """Once it is not, nothing more is shrunk."""
    found: Found = field(default_factory=Found)

    def problems(self, suspects: Sequence[Suspect]) -> None:
        """Those that one sequence shows together, on the same kernels, are said once."""
        said: dict[Standing, set[Suspect]] = {"patched": set(), "both": set(), "base": set()}
        blamed_first = sorted(suspects, key=lambda each: not each.blames_series)
        for problem in dict.fromkeys(p for each in blamed_first for p in each.problems):
            having = [each for each in suspects if problem in each.problems]
            on_base = [each for each in having if each.tally(problem, "base").failed]
            # The two kernels may count a function's allocations differently.
            excused = {each.script.injects for each in on_base} - {""}
            witnesses = [s for s in having if s in on_base or s.script.injects not in excused]
            witness = min(witnesses, key=lambda each: _WEIGHTIEST.index(each.standing(problem)))
            standing = witness.standing(problem)
            if standing == "base" and any(s.tally(problem, "patched").failed for s in having):
                continue  # It has moved, and is not fixed.
            # Once the series has failed, what is still open is most likely its doing too.
            if said["patched"] and standing in ("open", "rare"):
                continue
            if witness not in (alike := said.get(standing, set())):
                self._problem(witness, problem, bool(on_base))
                alike.add(witness)

    def _problem(self, suspect: Suspect, problem: Problem, on_base: bool) -> None:
        standing = suspect.standing(problem)
        patched, base = suspect.tally(problem, "patched"), suspect.tally(problem, "base")
        side: Side = "patched" if patched.failed else "base"
        by_chance = on_base or (problem.kind, patched.failed) == ("assertion", 1)
        if standing in ("rare", "open") and by_chance:
            return

        usual = suspect.tally(problem, side)

        def shows(tried: Suspect) -> bool:
            as_often = len(tried.passes) * usual.failed // usual.boots
            return tried.tally(problem, side).failed >= max(as_often, 1)

        def alone(tried: Suspect) -> bool:
            return shows(tried) and tried.standing(problem) != "both"

        if standing in ("patched", "base"):
            steady = usual.failed == usual.boots
            suspect = self._shrunk(suspect, shows, alone, [side], steady=steady)
        seen = (p for each in suspect.passes for p in each[side].problems if p.kind == problem.kind)
        problem = max(seen, key=problem.__eq__)
        path = reproducer.write(self.out, suspect.script.steps, problem.message)
        if standing == "base":
            self.found.fixed.append(Fixed(message=problem.message, reproducer=path))
            return
        counts = f"failed {patched.failed} of {patched.boots} patched, {base.failed} on the base"
        steps = "".join(f"{each}\n" for each in suspect.script.steps)
        self.found.failures.append(
            Failure(
                kind=problem.kind,
                blame="series" if standing == "patched" else "base" if on_base else "unclear",
                scenario=SCENARIO,
                params={"area": suspect.area},
                message=f"{problem.message} ({counts})",
                trace=f"{steps}\n{problem.trace}".strip(),
                log=f"{LOGS}/{side}",
                reproducer=path,
            )
        )

    def differences(self, suspects: Sequence[Suspect], entries: Sequence[Differs]) -> None:
        causes: dict[str | None, list[list[Suspect]]] = {}
        reasons = {entry.observation: entry.reason for entry in entries}
        for suspect in suspects:
            names = _names(suspect)
            reason = reasons.get(suspect.explained_by(reasons) or "")
            known = causes.setdefault(reason, [])
            # What differs together in one sequence has one cause, as has what one reason explains.
            same = [c for c in known if reason or any(names & _names(each) for each in c)]
            known[:] = [c for c in known if c not in same]
            known.append([*(each for cause in same for each in cause), suspect])
        for reason, known in causes.items():
            self.found.differences += [self._difference(cause, reason, reasons) for cause in known]

    def _difference(
        self, cause: Sequence[Suspect], reason: str | None, accepted: Collection[str]
    ) -> Difference:
        suspect = min(cause, key=lambda each: each.differing()[0].step)
        name = suspect.differing()[0].observation

        def shows(tried: Suspect) -> bool:
            return name in _names(tried) and not tried.explained_by(accepted)

        if reason is None:
            suspect = self._shrunk(suspect, shows, shows, SIDES, steady=True)
        key = next(key for key in suspect.differing() if key.observation == name)
        base, patched = (suspect.passes[0][side].seen.get(key) for side in SIDES)
        others = (each.differing()[0].observation for each in cause)
        return Difference(
            operation=suspect.script.describe(key.step),
            base=base or "nothing",
            patched=patched or "nothing",
            reproducer=reproducer.write(self.out, suspect.script.steps, name, {key: base}),
            observations=tuple(dict.fromkeys([name, *others])),
            detail=key.detail,
            reason=reason,
        )

    def _shrunk(
        self,
        suspect: Suspect,
        shows: Callable[[Suspect], bool],
        holds_up: Callable[[Suspect], bool],
        sides: Sequence[Side],
        *,
        steady: bool,
    ) -> Suspect:
        """`shows` is asked of `sides` alone, which is quicker, and `holds_up` of both kernels.

        Unless the finding is `steady`, one attempt leaves steps in place by chance.
        """

        def still_shows(steps: Steps) -> bool:
            tried = Suspect(suspect.area, Script(steps))
            if self.in_time():
                tried.passes.append(self.players.play(tried.script, sides))
            return bool(tried.passes) and shows(tried)

        for _ in range(_ATTEMPTS):
            steps = shrink(suspect.script.steps, still_shows)
            if steps == suspect.script.steps:
                self.players.vary()
            elif (short := self._rechecked(suspect.area, steps)) and holds_up(short):
                suspect = short
            else:
                # It may have turned into a bug that both kernels have.
                shows, sides = holds_up, SIDES
                continue
            if steady:
                break
        return suspect

    def _rechecked(self, area: str, steps: Steps) -> Suspect | None:
        short = Suspect(area, Script(steps))
        while self.in_time() and len(short.passes) < _RECHECKS:
            self.players.vary()
            short.passes.append(self.players.play(short.script))
        return short if len(short.passes) == _RECHECKS else None


def unaccepted(differences: Sequence[Difference]) -> Iterator[str]:
    """Why the run cannot pass."""
    for each in differences:
        if each.reason is None:
            entries = ", ".join(f"{{observation: {o}, reason: say why}}" for o in each.observations)
            yield (
                f"{each.observations[0]} differs after {each.operation} (see {each.reproducer}); "
                "if the series means it to, accept it in series.yaml or a --claims file with "
                f"`differs: [{entries}]`"
            )


def _names(suspect: Suspect) -> set[str]:
    return {key.observation for key in suspect.differing()}
