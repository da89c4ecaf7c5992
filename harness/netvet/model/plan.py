"""What a run has set out to learn."""

from dataclasses import dataclass, field

from netvet.model.base import Case
from netvet.model.series import Accept, Claim, Differs, Unrun
from netvet.model.trial import Side


@dataclass(frozen=True)
class PlannedCase:
    case: Case
    full: bool
    """Measure it in full. Otherwise one pass, and more only if it is claimed or looks bad."""
    why: str = field(default="", compare=False)
    """It was chosen."""
    asked: bool = field(default=False, compare=False)
    """The user named it, so it runs whatever the series changes."""


@dataclass(frozen=True)
class Search:
    """For what generated sequences show on one kernel and not on the other."""

    areas: tuple[str, ...]
    seed: int = 0
    minutes: float | None = None
    """None for a fixed number of sequences."""
    differs: tuple[Differs, ...] = ()
    share: float = 1
    """Of the usual number of sequences."""
    faults_only: bool = False
    """Differences are not looked into."""
    after: tuple[Case, ...] = ()
    """The cases that are quicker, and so come first."""
    qdiscs: tuple[str, ...] = ()
    """The kinds whose own code has changed. They get sequences of their own."""


@dataclass(frozen=True)
class Plan:
    cases: tuple[PlannedCase, ...]
    sides: tuple[Side, ...] = ("base", "patched")
    """Only the base when there is no series."""
    claims: tuple[Claim, ...] = ()
    """Each covers at least one of the cases."""
    accepts: tuple[tuple[Accept, ...], ...] = ()
    """One group for each series. The groups' ratios multiply."""
    rounds: int | None = None
    """A fixed number of rounds for every case, in place of the stopping rule."""
    strict: bool = False
    faults_only: bool = False
    """What the scenarios measure is dropped."""
    unrun: tuple[Unrun, ...] = ()
    must_reach: bool = False
    """A hunk that did not run, and is not in `unrun`, leaves the run undecided."""
    caveats: tuple[str, ...] = ()
    """The series' own."""
    search: Search | None = None
    fail_fast: bool = False
    """Settle a failure before anything else, and stop if it is the series'."""
    later_stage: bool = False
    """Another comparison shows that the change was compiled and ran, so this one need not."""


@dataclass(frozen=True)
class Question:
    """What a bisect looks for between its ends."""

    cases: tuple[Case, ...]
    metric: str | None = None
    failures_only: bool = False
    either_way: bool = False
    """If the bad end is in no way worse, hunt what is worse at the good end."""
    rounds: int | None = None
    """How long to look for a difference of which there is no sign."""
