"""Where kernels are built and measured. Commands know no more of it than this."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from netvet.errors import MachineError
from netvet.kernel.apply import Overlay
from netvet.kernel.config import Config
from netvet.kernel.tree import Tree
from netvet.model.base import Case
from netvet.model.kernel import Kernel
from netvet.model.note import Note
from netvet.model.result import HostInfo
from netvet.model.trial import Trial
from netvet.plugin.guests import KernelUnderTest
from netvet.vm.guest import Accel

if TYPE_CHECKING:  # It would load pytest, of which `netvet shell` has no need.
    from netvet.runner.suite import Suite


class StartOver(MachineError):
    """From `run_round`: the rounds go on with another kind of machine. Drop their trials."""


class Builds(Protocol):
    """Kernels from one tree with one config. Raises MakeFailed if the source is at fault."""

    def base(self) -> Kernel: ...

    def patched(self, overlay: Overlay) -> Kernel: ...

    def inputs(self) -> frozenset[str]:
        """The source files that the base's build reads."""


class Rounds(Protocol):
    """Kernels that are ready to be measured, with nothing else of netvet's running beside them."""

    @property
    def accel(self) -> Accel: ...

    @property
    def host(self) -> HostInfo: ...

    def run_round(
        self, cases: Sequence[Case], number: int, spared: Collection[Case] = ()
    ) -> list[Trial]:
        """One trial of each case on each kernel. The base need not run those that are `spared`."""


class Runner(Protocol):
    @property
    def width(self) -> int:
        """How many threads can use it at once without waiting for each other."""

    @property
    def notes(self) -> Sequence[Note]:
        """About the machines, so far."""

    def builds(self, tree: Tree, config: Config, *, sandbox: bool = False) -> Builds: ...

    def rounds(
        self, suite: "Suite", subjects: Sequence[KernelUnderTest], out: Path, logs: str = "logs"
    ) -> AbstractContextManager[Rounds]:
        """The boots' logs go into the folder `logs` of `out`."""
