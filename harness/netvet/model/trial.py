"""The raw evidence: what happened when one case ran in one boot of one kernel."""

from typing import Literal

from pydantic import Field, InstanceOf

from netvet.model.base import Case, Params, Value
from netvet.model.footprint import Footprint
from netvet.model.metrics import Metric
from netvet.model.profile import Profile

Side = Literal["base", "patched"]

Outcome = Literal[
    "passed",
    # The kernel misbehaved:
    "kernel-fault",
    "stall",
    "assertion",
    # Nothing was learnt:
    "error",  # a measurement or a tool failed
    "missed",  # the scenario did not reach its condition
    "skipped",  # the scenario cannot run here
]

FAILED: tuple[Outcome, ...] = ("kernel-fault", "stall", "assertion")


class Sample(Value):
    metric: Metric
    value: float
    profile: InstanceOf[Profile] | None = Field(default=None, exclude=True)
    """Not stored: the row has it for both kernels."""


class Trial(Case):
    side: Side
    round: int
    """From 1. The two sides' trials of a case in one round ran next to each other in time."""
    outcome: Outcome
    samples: tuple[Sample, ...] = ()
    """Empty unless the trial passed: a measurement that failed is never a number."""
    message: str = ""
    signature: str = ""
    """Equal for two failures of one outcome that are the same problem; free of counts and times."""
    trace: str = ""
    """The kernel's splat, the console's tail or the scenario's traceback."""
    booted: bool = True
    """False if the kernel failed before the case could start."""
    facts: Params = {}
    """What the scenario noted about its set-up, such as `backpressure_flag`."""
    nested_accel: Literal["kvm", "tcg"] | None = None
    """What ran its nested guest, if it had one."""
    seconds: float = 0
    log: str = ""
    """The boot's folder of logs, relative to the result's."""
    recalled: bool = False
    """An earlier run measured it, on the base."""
    footprint: Footprint | None = Field(default=None, exclude=True)
    """Not stored: addresses mean nothing without the kernel."""
