"""What a tally means for the verdict, in words."""

from collections.abc import Iterator, Sequence

from netvet.model.note import Note, Notice
from netvet.model.reach import Place
from netvet.reach.tally import Tally, Untested


def reasons(tally: Tally) -> Iterator[str]:
    """Why the run cannot pass."""
    unknown = tally.reach.unknown
    if unknown and any(not gap.directive for gap in tally.untested):
        yield (
            f"reach is unknown, so the change counts as not run: {unknown}; "
            "see `netvet doctor`, or pass --allow-unrun"
        )
    for gap in tally.untested:
        if gap.directive:
            yield (
                f"{_where(gap.places)} is changed but not compiled, as `{gap.directive}` is off, "
                f"so it is untested; set its option with --kconfig{_accepting(gap)}"
            )
        elif not unknown:
            yield (
                f"the change to {_where(gap.places)} did not run, so it is untested; add a "
                f"scenario that runs it with --scenarios, set an option that it needs with --param "
                f"or --kconfig{_accepting(gap)}"
            )


def notes(tally: Tally) -> Iterator[Note]:
    if stubs := sorted({place.function for place in tally.stubs if place.function}):
        yield Notice.STUBS(functions=", ".join(stubs))
    if unused := [entry.function for entry in tally.unused]:
        yield Notice.UNUSED_ENTRIES(functions=", ".join(unused))


def _where(places: Sequence[Place]) -> str:
    first = next((place for place in places if place.side == "patched"), places[0])
    line = f"{first.file}:{first.line}" + " on the base" * (first.side == "base")
    return f"{first.function} ({line})" if first.function else line


def _accepting(gap: Untested) -> str:
    if not (entry := gap.entry):
        return ""
    return (
        ", or accept it in series.yaml or a --claims file with "
        f"`unrun: [{{function: {entry.function}, reason: {entry.reason}}}]`"
    )
