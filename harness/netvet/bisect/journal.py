"""All that a bisect has learnt. Stored after every build and round, it is what resuming reads."""

from typing import Literal

from pydantic import BaseModel, Field

from netvet.model.base import Value
from netvet.model.bisect import Mark, Symptom
from netvet.model.result import HostInfo
from netvet.model.trial import Trial

#: The end that is booted in turn with a kernel, if any.
Against = Literal["nothing", "good", "bad"]


class Build(Value):
    kernel: str
    """Equal for commits that give the same kernel. A commit that gives none has its own id."""
    obstacle: str = ""
    """Why there is no kernel."""
    errors: tuple[str, ...] = ()
    """The compiler's or the linker's, free of places. Empty for any other obstacle."""
    trace: str = ""


class Reading(Value):
    mark: Mark
    reason: str
    level: float | None = None


class KernelRecord(BaseModel):
    """One kernel, which may be that of many commits."""

    first: str
    """The commit that it was first built from."""
    trials: dict[Against, list[Trial]] = {}
    """Its own have the side `patched`."""
    reading: Reading | None = None
    firm: bool = False


class Finding(Value):
    """What the ends showed. `bad` is the end with the symptom, whatever the user called it."""

    symptom: Symptom
    good: str
    bad: str


class Journal(BaseModel):
    format: Literal[1] = 1
    builds: dict[str, Build] = {}
    """By commit, in the order of the steps."""
    records: dict[str, KernelRecord] = Field(default={}, alias="dossiers")
    """By kernel. The alias is its name in the file."""
    ends: list[Trial] = []
    """The end that the user called good has the side `base`."""
    finding: Finding | None = None
    accel: Literal["kvm", "tcg"] | None = None
    host: HostInfo | None = None

    def record(self, commit: str) -> KernelRecord:
        return self.records[self.builds[commit].kernel]
