"""`netvet bisect`: two commits in, the one between them that made the difference out."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from netvet.host.progress import Progress
from netvet.model.base import Case
from netvet.model.bisect import BisectResult
from netvet.workflows.lab import Lab
from netvet.workflows.request import RunRequest


@dataclass(frozen=True)
class BisectRequest:
    run: RunRequest
    tree: Path
    good: str
    bad: str
    metric: str | None = None
    cases: Sequence[Case] = ()
    """Exactly these, in place of -k."""
    budget_seconds: float | None = None


def bisect(request: BisectRequest, lab: Lab, out: Path, progress: Progress) -> BisectResult:
    """Writes `bisect.json`, `bisect.html` and `bisect.log` into `out`."""
    raise NotImplementedError
