"""`bisect.json`. The page and the log for git are made from this alone."""

from typing import Literal

from netvet.model.base import Case, Value
from netvet.model.metrics import Metric
from netvet.model.reach import Reach
from netvet.model.result import HostInfo

#: `bad` shows the failure or the metric's worse level, whichever end that is.
Mark = Literal["good", "bad", "skip"]

Ending = Literal[
    "found",
    "several",  # skipped commits hide which of the candidates it is
    "unfinished",  # the time ran out
    "stopped",  # there is nothing to hunt between the ends
]


class Symptom(Value):
    """How the ends differ."""

    kind: Literal["build", "kernel-fault", "stall", "assertion", "metric"]
    message: str
    case: Case | None = None
    """None for a build error."""
    signature: str = ""
    at_boot: bool = False
    trace: str = ""
    metric: Metric | None = None
    good_level: float | None = None
    """The metric's value, or the share of boots that failed."""
    bad_level: float | None = None


class Step(Value):
    commit: str
    subject: str
    position: int
    """In the range, parents first, from 1. It is 0 for the older end and what lies before it."""
    mark: Mark | None
    """None if the bisect ended before this commit was judged."""
    reason: str = ""
    overruled: bool = False
    """Better evidence contradicts the mark, so the answer does not rest on it."""
    same_kernel_as: str | None = None
    """The earlier step whose measurements serve for this one."""
    boots: int = 0
    level: float | None = None
    """On the scale of the symptom's levels."""
    log: str = ""
    """A folder, relative to the result's."""


class BisectResult(Value):
    format: Literal[1] = 1
    outcome: Ending
    summary: str
    first_bad: str | None = None
    """The commit that made the difference; with `fix`, the first good one."""
    candidates: tuple[str, ...] = ()
    """Every commit that it may still be, parents first."""
    likely: tuple[str, ...] = ()
    """Those of the candidates that change a file which the build reads."""
    subjects: dict[str, str] = {}
    """Of the candidates."""
    steps: tuple[Step, ...] = ()
    """Each commit that was tried, once, in order: the ends, and cached and skipped ones too."""
    fix: bool = False
    """The older end is the bad one, so the commit made things better."""
    fixes: str | None = None
    """The `Fixes:` line for a patch that mends `first_bad`."""
    symptom: Symptom | None = None
    confidence: float = 0.99
    tree: str = ""
    old: str = ""
    new: str = ""
    commits: int = 0
    """In the range."""
    relevant: int = 0
    """How many of them can change the kernel under test."""
    series: tuple[str, ...] = ()
    netvet: str = ""
    command: str = ""
    accel: Literal["kvm", "tcg"] | None = None
    host: HostInfo | None = None
    notes: tuple[str, ...] = ()
    reach: Reach | None = None
    """Which lines of `first_bad` the symptom's case runs."""
