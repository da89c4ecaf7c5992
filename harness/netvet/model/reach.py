"""Which of the changed lines ran."""

from typing import Literal

from netvet.model.base import Value
from netvet.model.series import Unrun
from netvet.model.trial import Side

LineState = Literal["ran", "not run", "not compiled"]

#: Stands among a line's cases if it ran before the first case did.
BOOT = "boot"


class Place(Value):
    file: str
    line: int
    function: str
    side: Side
    """Whose line number it is: `base` for a removed line."""


class DiffLine(Value):
    kind: Literal["context", "added", "removed"]
    number: int
    """On the base if it is removed, otherwise in the patched source."""
    text: str
    state: LineState | None = None
    """None for a line that is in neither count: context, a comment, or an edit's old form."""
    function: str = ""
    """The one that it is in. For a macro, type or constant, one whose code it alters."""
    cases: tuple[str, ...] = ()
    """The labels of those that ran it."""
    costs: dict[str, float] = {}
    """Its instructions a packet in each counted case that it adds to, the highest first."""


class Hunk(Value):
    file: str
    lines: tuple[DiffLine, ...]


class Reach(Value):
    lines: int
    """Changed lines that have machine code."""
    ran: int
    not_run: tuple[Place, ...] = ()
    unknown: str = ""
    """Why it could not be measured. Every line then counts as not run."""
    accepted: tuple[Unrun, ...] = ()
    """The entries that excused a hunk."""
    diff: tuple[Hunk, ...] = ()
    """From the base to the patched source, in C and assembly files."""
    unexcused: tuple[Unrun, ...] = ()
    """The entries that would excuse the hunks that did not run, each with a reason to fill in."""
