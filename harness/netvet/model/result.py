"""`result.json`. Every report is made from this alone."""

from typing import Literal

from netvet.model.base import Case, Params, Value
from netvet.model.difference import Difference, Fixed
from netvet.model.reach import Reach
from netvet.model.series import Claim
from netvet.model.trial import Trial

Verdict = Literal["pass", "fail", "undecided"]
Change = Literal["better", "worse", "same", "inconclusive"]
FailureKind = Literal[
    "conflict", "build", "kernel-fault", "stall", "assertion", "claim", "regression"
]

EXIT_CODES: dict[Verdict, int] = {"pass": 0, "fail": 1, "undecided": 3}


class Column(Value):
    """One kernel's samples of one metric, one from each boot."""

    median: float | None = None
    samples: tuple[float, ...] = ()


class Interval(Value):
    """None stands for no bound."""

    low: float | None = None
    high: float | None = None


class FunctionCost(Value):
    """One function's own instructions a packet, without those of the functions that it calls."""

    name: str
    base: float
    patched: float
    lines: tuple[str, ...] = ()
    """For cache lines: where the patched kernel's function fetches them, as `file:line`."""


class Comparison(Case):
    metric: str
    unit: str
    better: Literal["lower", "higher"]
    scale: Literal["ratio", "difference"]
    tolerance: float | None
    """None: shown, not judged."""
    base: Column
    patched: Column
    estimate: float | None = None
    """patched / base or patched - base, as `scale` says; None where there is none."""
    interval: Interval = Interval()
    """The 95% interval of `estimate`, for this row alone."""
    run_interval: Interval = Interval()
    """The wider interval that allows for the whole run; `change` is read from it."""
    change: Change
    accepted: float | None = None
    """The ratio up (or down) to which the series accepts a loss here."""
    functions: tuple[FunctionCost, ...] = ()
    """Where a counted cost lies. They add up to the row's totals."""


class PatchCost(Case):
    """Instructions a packet before and after one patch, from one boot each. It is not judged."""

    patch: int
    before: float
    after: float
    functions: tuple[FunctionCost, ...] = ()
    """Those that moved."""


class ClaimResult(Case):
    """One claim in one of the cases that it covers."""

    claim: Claim
    status: Literal["holds", "false", "inconclusive"]
    message: str
    """The evidence, in one line."""


class Failure(Value):
    kind: FailureKind
    blame: Literal["series", "base", "unclear"]
    patch: int | None = None
    """Counts from 1 through the whole stack."""
    commit: str | None = None
    scenario: str | None = None
    params: Params = {}
    message: str
    trace: str = ""
    log: str = ""
    """A file or folder, relative to the result's."""
    reproducer: str = ""
    """A scenario file, likewise."""
    repeat: str = ""
    """The command that runs just its case again."""


class Judgement(Value):
    verdict: Verdict
    summary: str
    """Why, in a sentence or two. A pass states the largest loss that it has not ruled out."""
    method: str = ""
    """How the intervals were made, in one line."""
    claims: tuple[ClaimResult, ...] = ()
    comparisons: tuple[Comparison, ...] = ()
    failures: tuple[Failure, ...] = ()
    undecided: tuple[str, ...] = ()
    """Each thing that stands between this run and a pass without being a failure."""
    caveats: tuple[str, ...] = ()
    """What the verdict does not cover, in a few words each. They stand on the verdict line."""


class PatchInfo(Value):
    subject: str
    author: str
    files: tuple[str, ...]
    status: Literal["applied", "already applied", "conflict", "not tried"] = "not tried"
    fuzzed: tuple[str, ...] = ()
    """Each hunk that needed less context, as `file:line (context)`."""


class SeriesInfo(Value):
    name: str
    title: str
    version: int = 1
    posted: str | None = None
    patches: tuple[PatchInfo, ...]


class BaseInfo(Value):
    spec: str
    """As `--base` would name exactly this source."""
    id: str
    """Identifies the source's content."""
    commit: str | None = None


class KernelInfo(Value):
    release: str
    build_id: str
    toolchain: str


class HostInfo(Value):
    system: str
    arch: str
    cpu: str
    cores: int
    qemu: str


class Result(Judgement):
    format: Literal[1] = 1
    netvet: str
    """The version that wrote it."""
    command: str
    """Repeats the run."""
    started: str
    """ISO 8601, UTC."""
    seconds: dict[str, float] = {}
    """Wall time by stage: `source`, `build`, `measure`."""
    accel: Literal["kvm", "tcg"] | None
    """None if the run ended before a kernel could be booted."""
    vm: Literal["qemu", "virtme-ng"]
    host: HostInfo
    base: BaseInfo
    series: tuple[SeriesInfo, ...] = ()
    """Empty for a run of the base alone."""
    kernels: dict[str, KernelInfo] = {}
    """By side."""
    left_out: tuple[str, ...] = ()
    """Scenarios that were not selected."""
    notes: tuple[str, ...] = ()
    trials: tuple[Trial, ...] = ()
    reach: Reach | None = None
    """None unless two kernels were measured."""
    differences: tuple[Difference, ...] = ()
    fixed: tuple[Fixed, ...] = ()
    patch_costs: tuple[PatchCost, ...] = ()
    """With `--each-patch`."""
