"""What the user asks for."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from netvet.model.series import Sweeps

#: What `netvet run` validates when it is given no series, in the order in which they apply.
DEFAULT_STACK = ("tun-backpressure", "veth-channel-stall", "veth-bql", "requeue-order")


@dataclass(frozen=True)
class KernelRequest:
    """Which kernels, and how to boot them."""

    series: Sequence[str] = ()
    """Empty for the base alone."""
    base: str | None = None
    revision: int | None = None
    fuzz: bool = False
    kconfig: Sequence[Path] = ()
    vm: Literal["qemu", "virtme-ng"] = "qemu"
    accel: Literal["auto", "kvm", "tcg"] = "auto"
    sandbox: bool = True
    """Build in bubblewrap if a series was fetched from lore or Patchwork."""
    profile: Literal["perf", "debug"] = "perf"
    cluster: str | None = None
    """The address of a Dask scheduler that builds and measures in this machine's place."""
    inspectable: bool = False
    """With full debug information and ftrace."""
    llvm: bool = False
    arch: str | None = None
    """The guest's, as `kconfigs/` names it. None for the host's."""


@dataclass(frozen=True)
class Inspection:
    """What a user wants to see of a case. Each of them spoils its numbers."""

    pcap: bool = False
    trace: Sequence[str] = ()
    """ftrace's events, as `SYSTEM:NAME`, and functions. Either may hold a `*`."""
    gdb: bool = False

    def __bool__(self) -> bool:
        return bool(self.pcap or self.trace or self.gdb)


@dataclass(frozen=True)
class RunRequest:
    kernels: KernelRequest
    expression: str | None = None
    scenarios: Sequence[Path] = ()
    sweeps: Sweeps = field(default_factory=dict)
    claims: Path | None = None
    rounds: int | None = None
    strict: bool = False
    each_patch: bool = False
    selftests: Sequence[str] = ()
    out: Path | None = None
    argv: Sequence[str] = ()
    """The command line, kept so that the run can be repeated."""
    allow_unrun: bool = False
    """Reach is reported and does not change the verdict, as with `expression`."""
    seed: int = 0
    minutes: float | None = None
    """For the generated sequences."""
    thorough: bool = False
    quick: bool = False
    fail_fast: bool = False
    against: Sequence[str] = ()
    """Series that the kernel to compare with has on top of the base."""
    sequences: float = 1
    """So many times the usual number."""
    only_selftests: bool = False
    inspection: Inspection = Inspection()
    cases: tuple[str, ...] = ()
    """`expression` as whole names of cases, each of which must exist."""
    later_stage: bool = False
    """Of `thorough`."""
