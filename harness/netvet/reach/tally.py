"""After the trials: which lines ran, and what that leaves untested."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from netvet.model.reach import BOOT, DiffLine, Hunk, Place, Reach
from netvet.model.series import Unrun
from netvet.model.trial import Side, Trial
from netvet.reach.tracking import Tracked, TrackedHunk, Tracking

#: In the entries that are offered for pasting.
_REASON = "say why it cannot run"


@dataclass(frozen=True)
class Untested:
    """The changed code of one function, or of one hunk of it, that no entry accepts."""

    places: tuple[Place, ...]
    directive: str = ""
    """The #if that leaves it out. Empty if it was compiled, and did not run."""

    @property
    def entry(self) -> Unrun | None:
        """What would accept it. Assembly and directives are in no function."""
        function = self.places[0].function
        return Unrun(function=function, reason=_REASON) if function else None


@dataclass(frozen=True)
class Tally:
    reach: Reach
    untested: tuple[Untested, ...]
    stubs: tuple[Place, ...]
    unused: tuple[Unrun, ...]
    """Entries that were not needed."""


def tally(
    tracking: Tracking, trials: Sequence[Trial], entries: Sequence[Unrun] = (), *, required: bool
) -> Tally:
    """Unless running is `required`, only code that was not compiled counts as untested."""
    runs = _footprints(trials)
    tracked = [line for hunk in tracking.hunks for part in hunk.parts for line in part]
    cases = {line.place: _cases(line, runs[line.place.side]) for line in tracked}

    gaps = [gap for hunk in tracking.hunks for gap in _gaps(hunk, cases)]
    accepted = [entry for entry in entries if any(_accepts(entry, gap) for gap in gaps)]
    untested = _by_function(
        gap
        for gap in gaps
        if (required or gap.directive) and not any(_accepts(entry, gap) for entry in entries)
    )
    obstacles = (trial.footprint.obstacle for trial in trials if trial.footprint)
    reach = Reach(
        lines=len(cases),
        ran=sum(map(bool, cases.values())),
        not_run=tuple(place for place, labels in cases.items() if not labels),
        unknown=next(filter(None, obstacles), ""),
        accepted=tuple(dict.fromkeys(accepted)),
        unexcused=tuple(dict.fromkeys(gap.entry for gap in untested if gap.entry)),
        diff=tuple(_marked(hunk, cases) for hunk in tracking.hunks),
    )
    stubs = tuple(line.place for hunk in tracking.hunks for line in hunk.left_out if line.stub)
    return Tally(reach, untested, stubs, tuple(e for e in entries if e not in accepted))


def _footprints(trials: Sequence[Trial]) -> dict[Side, dict[str, set[int]]]:
    """By side and case, all the addresses that ran."""
    found: dict[Side, dict[str, set[int]]] = {"base": {}, "patched": {}}
    for trial in trials:
        if trial.footprint:
            found[trial.side].setdefault(BOOT, set()).update(trial.footprint.at_boot)
            found[trial.side].setdefault(trial.label, set()).update(trial.footprint.in_case)
    return found


def _cases(line: Tracked, runs: dict[str, set[int]]) -> tuple[str, ...]:
    return tuple(
        label
        for label, ran in runs.items()
        if any(all(not ran.isdisjoint(one) for one in sign) for sign in line.proof)
    )


def _gaps(hunk: TrackedHunk, cases: dict[Place, tuple[str, ...]]) -> Iterator[Untested]:
    for part in hunk.parts:
        if not any(line.decisive and cases[line.place] for line in part):
            yield Untested(tuple(line.place for line in part if not cases[line.place]))
    # A directive or a brace is worth naming only where nothing else is.
    left_out = [line for line in hunk.left_out if not line.stub]
    for line in [line for line in left_out if line.place.function] or left_out:
        yield Untested((line.place,), line.directive)


def _accepts(entry: Unrun, gap: Untested) -> bool:
    place = gap.places[0]
    return entry.function == place.function and entry.file in (None, place.file)


def _by_function(gaps: Iterable[Untested]) -> tuple[Untested, ...]:
    merged: dict[tuple[str, str, str], list[Place]] = {}
    for gap in gaps:
        first = gap.places[0]
        merged.setdefault((first.file, first.function, gap.directive), []).extend(gap.places)
    return tuple(Untested(tuple(places), key[2]) for key, places in merged.items())


def _marked(hunk: TrackedHunk, cases: dict[Place, tuple[str, ...]]) -> Hunk:
    marks: dict[tuple[bool, int], dict[str, object]] = {}
    for place in (line.place for part in hunk.parts for line in part):
        state = "ran" if cases[place] else "not run"
        marks[place.side == "base", place.line] = {
            "state": state,
            "function": place.function,
            "cases": cases[place],
        }
    for place in (line.place for line in hunk.left_out):
        marks[place.side == "base", place.line] = {
            "state": "not compiled",
            "function": place.function,
        }

    def mark(line: DiffLine) -> DiffLine:
        return line.model_copy(update=marks.get((line.kind == "removed", line.number)))

    return Hunk(file=hunk.file, lines=tuple(map(mark, hunk.lines)))
