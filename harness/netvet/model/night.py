"""`night.json`. Each night carries all that the next needs, so no earlier one must be kept."""

from typing import Literal

from netvet.model.base import Case, Value
from netvet.model.result import FailureKind, Verdict

FindingStatus = Literal["new", "unclear", "known", "recovered"]
CellStatus = Literal["new", "undecided", "known", "recovered", "pass", "skip"]
SeriesStatus = Literal["holds", "fails", "undecided", "conflicts", "upstream"]

#: The worst first.
CELL_ORDER: tuple[CellStatus, ...] = ("new", "undecided", "known", "recovered", "pass", "skip")


class Finding(Value):
    """A failure or regression of the tree, from the night that finds it until it recovers."""

    kind: FailureKind
    status: FindingStatus
    cases: tuple[Case, ...] = ()
    """The best evidence first. Empty if the kernel does not build or boot."""
    metric: str | None = None
    signature: str = ""
    message: str
    trace: str = ""
    log: str = ""
    """Relative to this night's folder; empty unless it showed tonight."""
    since: int
    """The night that first had it."""

    good: str | None = None
    """The commit whose level a recovery must reach."""
    before: str | None = None
    bad: str
    """It came, or last got worse, between `before` and this commit."""

    commit: str | None = None
    subject: str = ""
    earlier_commits: tuple[str, ...] = ()
    """Those that had made it worse before `commit` did."""
    candidates: tuple[str, ...] = ()
    bisects: int = 0
    bisect_summary: str = ""

    failed: int = 0
    boots: int = 0
    """Of kernels that had the fault; it struck in `failed` of them."""
    clean: int = 0
    """Boots since it last struck."""


class Cell(Case):
    """How one case fared on tonight's kernel."""

    status: CellStatus
    passed: int = 0
    failed: int = 0
    lost: int = 0
    """Boots that ended in an error or missed their condition."""


class Point(Case):
    metric: str
    unit: str
    better: Literal["lower", "higher"]
    value: float
    """The median on tonight's kernel."""
    previous: float | None = None
    """The median on the last tested kernel, in the same run."""


class Carried(Value):
    """A series on top of tonight's tree."""

    name: str
    status: SeriesStatus
    changed: bool = False
    """The last night that tried it gave another status, or there was none."""
    message: str
    folder: str = ""
    """Its results, relative to the night's folder."""

    @property
    def newly_fails(self) -> bool:
        return self.status == "fails" and self.changed


class Night(Value):
    format: Literal[1] = 1
    number: int
    started: str
    ended: str
    """ISO 8601, UTC."""
    tree: str
    """`net-next`, `net` or a URL."""
    branch: str
    commit: str
    settings: str
    """A digest of all but the commit that decides what a night tests."""

    tested: bool
    """Whether its kernel built and booted."""
    previous: str | None
    """The commit that it was compared with."""
    reference: str | None
    rewritten: bool = False
    """`previous` is not among the commit's ancestors, as after a forced push."""

    verdict: Verdict
    summary: str
    findings: tuple[Finding, ...] = ()
    series: tuple[Carried, ...] = ()
    cells: tuple[Cell, ...] = ()
    points: tuple[Point, ...] = ()
    reports: dict[str, str] = {}
    """Title -> the page of a further comparison or a bisect, relative to the night's folder."""
