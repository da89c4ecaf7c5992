"""One kernel's guests, booted when a scenario needs them and replaced after any failure."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from netvet.errors import InputError, NetvetError
from netvet.host.turns import Turns
from netvet.model.footprint import Code, Footprint, Watchlist
from netvet.model.kernel import Kernel
from netvet.model.request import Inspection
from netvet.model.trial import Side
from netvet.net.vhost import VhostTap
from netvet.plugin.pauses import Pauses
from netvet.vm.boot import Hypervisor
from netvet.vm.capture import Capture
from netvet.vm.errors import GuestError, KernelFault, Stall
from netvet.vm.ftrace import Ftrace
from netvet.vm.guest import Accel, Guest
from netvet.vm.leaks import look_for_leaks
from netvet.vm.probe import Probe


@dataclass(frozen=True)
class KernelUnderTest:
    """What is under test."""

    side: Side
    kernel: Kernel
    nested_kernel: Kernel
    watchlist: Watchlist | None = None
    """Looked out for in every guest that is emulated."""
    emulated: bool = False
    """Even where KVM works."""
    inspection: Inspection = field(default_factory=Inspection)
    alone: bool = False
    """There is no other kernel to compare it with."""


class Guests:
    def __init__(
        self,
        hypervisor: Hypervisor,
        subject: KernelUnderTest,
        logs: Path,
        turns: Turns | None = None,
    ) -> None:
        """`turns` are with the other kernel's guests: both may boot at once, but not measure."""
        self._turns = turns
        self.hypervisor = replace(hypervisor, accel="tcg") if subject.emulated else hypervisor
        self.subject = subject
        self.logs = logs
        """The latest boot's folder."""
        self.boot_failure: GuestError | None = None
        self.nested_accel: Accel | None = None
        """That of the latest nested guest."""
        self._root = logs
        self._boots = 0
        self._guest: Guest | None = None
        self._nested: VhostTap | None = None
        self._nested_options: tuple[object, ...] = ()
        self._probe = Probe(subject.watchlist) if subject.watchlist else None
        self._racing = False
        self._kind = False, False, False
        self._at_boot: frozenset[int] = frozenset()
        self._code_at_boot = Code()
        self._code_in_case: list[Code] = []
        self._code_for_nesting: list[Code] = []
        self._ran: set[int] = set()
        self._recorders: list[Capture | Ftrace] = []
        self.debugger: Path | None = None
        """A socket on which each guest waits for gdb."""
        self.visitor: Callable[[Guest], None] | None = None
        """Is given the guest at the end of each case, before its devices go."""

    def guest(self, *, counted: bool, racing: bool = False, sharing: bool = False) -> Guest:
        """A racing guest is emulated, and watched all through the changed functions."""
        if self._kind != (counted, racing, sharing):
            self.switch_off()
        self._kind = counted, racing, sharing
        if (watchlist := self.subject.watchlist) and racing != self._racing:
            self._probe = Probe(watchlist.widened() if racing else watchlist)
        self._racing = racing
        if self.boot_failure:  # Once a round is enough to learn that.
            raise self.boot_failure
        if self._guest is None:
            self._take_turn(alone=False)
            self._boots += 1
            self.logs = self._root / f"boot-{self._boots}"
            try:
                emulator = replace(self.hypervisor, accel="tcg")
                self._guest = (emulator if racing or sharing else self.hypervisor).boot(
                    self.subject.kernel,
                    self.logs,
                    counted=counted,
                    metered=counted or sharing,
                    debugger=self.debugger,
                    plugin=self._probe.argument if self._probe else None,
                )
            except GuestError as error:
                self.boot_failure = error
                raise
            finally:
                self._at_boot = self._probe.take() if self._probe else frozenset()
                self._code_at_boot = self._take_code()
        return self._guest

    def begin(self, name: str) -> None:
        """A case has got its guest."""
        assert self._guest
        self._take_turn(alone=True)
        if self.visitor:
            self._guest.watch.on_leaving = partial(self.visitor, self._guest)
        asked, stem = self.subject.inspection, re.sub(r"[^A-Za-z0-9_]+", "-", name)[:200]
        if asked.trace:
            self._recorders.append(
                trace := Ftrace(self._guest, asked.trace, self.logs / f"{stem}.trace")
            )
            # The base of a comparison may lack what the series adds.
            if trace.unknown and (self.subject.side == "patched" or self.subject.alone):
                raise InputError(
                    f"--trace {trace.unknown[0]}: the kernel has no such event or function"
                )
        if asked.pcap:
            self._recorders.append(Capture(self._guest, self.logs / f"{stem}.pcap"))

    def _take_turn(self, *, alone: bool) -> None:
        if self._turns:
            with self._frozen():
                self._turns.take(alone=alone)

    def _frozen(self) -> AbstractContextManager[None]:
        if self._guest is None:
            return nullcontext()
        machine = self._guest.machine
        if self._nested and machine.emulates_svm and not machine.vmrun_plugin:
            # It might hang the nested guest: see vmrun.c.
            return nullcontext()
        return self._guest.frozen()

    def now(self) -> float:
        """A clock that stands still during the other kernel's turns."""
        return time.monotonic() - (self._turns.waited if self._turns else 0)

    def footprint(self) -> Footprint | None:
        """What has run since the last call."""
        if self._probe is None:
            return None
        at_boot, self._at_boot = self._at_boot, frozenset()
        ran, self._ran = self._probe.take() | self._ran, set()
        booting, self._code_at_boot = self._code_at_boot, Code()
        in_case = Code.joined([*self._code_in_case, self._take_code()])
        nesting = Code.joined(self._code_for_nesting)
        self._code_in_case, self._code_for_nesting = [], []
        return Footprint(ran, at_boot, self._probe.obstacle, in_case, booting, nesting)

    def _take_code(self) -> Code:
        return self._probe.take_code() if self._probe else Code()

    @contextmanager
    def _nesting(self) -> Iterator[None]:
        self._code_in_case.append(self._take_code())
        try:
            yield
        finally:
            self._code_for_nesting.append(self._take_code())

    def pauses(self, seed: int = 0) -> Pauses | None:
        """For the racing guest. None if there is nowhere to pause, or no plugin to do it."""
        watchlist, probe = self.subject.watchlist, self._probe
        if not (self._guest and watchlist and watchlist.functions and probe and probe.argument):
            return None
        return Pauses(self._guest, probe, watchlist, self._ran, seed)

    def nested(
        self, *, queues: int = 1, iommu: bool = False, accel: Accel | None = None
    ) -> VhostTap:
        """It is slow to boot, so scenarios in a row that want the same one share it."""
        outer = self._guest
        assert outer
        if self._nested is None or self._nested_options != (queues, iommu, accel):
            self._take_turn(alone=False)
            self._end_nested()
            self._nested, self._nested_options = VhostTap(outer), (queues, iommu, accel)
            kernel = self.subject.nested_kernel
            with self._nesting():
                self._nested.boot(kernel, queues=queues, iommu=iommu, accel=accel)
            self._take_turn(alone=True)
        self.nested_accel = self._nested.guest.machine.accel
        self._nested.pin(vcpu=outer.last_cpu, vhost=max(outer.last_cpu - 1, 1))
        return self._nested

    def _end_nested(self) -> None:
        if self._nested:
            nested, self._nested = self._nested, None
            with self._nesting():
                nested.shut_down()

    def settle(self, error: BaseException | None, *, keep_nested: bool) -> BaseException | None:
        """What a scenario ends with, given what it raised. A fault outranks everything else."""
        if self._guest:
            self._guest.watch.leaving()
        while self._recorders:
            self._recorders.pop().end()
        if self._guest and not isinstance(error, KernelFault | NetvetError):
            try:
                if self._nested and not error:
                    self._nested.guest.verify()
                    if not keep_nested:
                        self._end_nested()
                self._guest.verify()
                if not error and self.subject.kernel.has("CONFIG_DEBUG_KMEMLEAK"):
                    look_for_leaks(self._guest)
            except GuestError as late:
                if isinstance(late, KernelFault) or not isinstance(error, Stall | AssertionError):
                    error = late
        if error:
            self.switch_off()
        return error

    def switch_off(self) -> None:
        if self._nested and hasattr(self._nested, "guest"):
            self._nested.guest.close()
        if self._guest:
            self._guest.close()
        self._guest = self._nested = None
