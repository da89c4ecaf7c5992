"""This machine as the runner."""

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from netvet.host.arch import arch_named
from netvet.host.cache import whole_machine
from netvet.host.describe import describe_host
from netvet.host.progress import Progress
from netvet.host.requirements import require, require_cross
from netvet.kernel.build import Builder
from netvet.kernel.config import Config
from netvet.kernel.foreign_root import foreign_root
from netvet.kernel.sandbox import require_sandbox
from netvet.kernel.tree import Tree
from netvet.model.base import Case
from netvet.model.kernel import Kernel
from netvet.model.note import Note
from netvet.model.result import HostInfo
from netvet.model.trial import FAILED, Trial
from netvet.plugin.guests import KernelUnderTest
from netvet.vm import virtme
from netvet.vm.boot import (
    AccelChoice,
    Backend,
    Hypervisor,
    choose_accel,
    guest_cpus,
    guests_that_fit,
)
from netvet.vm.guest import Accel
from netvet.vm.patience import patience

if TYPE_CHECKING:
    from netvet.runner.collect import Available
    from netvet.runner.suite import Suite

_Kind = Literal["counted", "untimed", "timed"]

#: So many counted cases take about as long as another process and its guest take to start.
_WORTH_A_BOOT = 2


class LocalRunner:
    width = 1

    def __init__(
        self, vm: Backend, accel: AccelChoice, progress: Progress, arch: str | None = None
    ) -> None:
        require("build", "boot")
        patience()  # A bad value is refused before anything is built.
        self._arch = arch_named(arch)
        if self._arch.foreign:
            require_cross(self._arch)
            foreign_root(self._arch)
        if vm == "virtme-ng":
            virtme.find_vng()
        self._vm = vm
        self._choice = accel
        self._accel: Accel | None = None
        self._progress = progress
        self.notes: list[Note] = []

    def builds(self, tree: Tree, config: Config, *, sandbox: bool = False) -> Builder:
        if sandbox:
            require_sandbox()
        return Builder(tree, config, self._arch, self._progress, sandbox=sandbox)

    def hypervisor(self, kernel: Kernel, logs: Path) -> Hypervisor:
        """The first kernel settles the accelerator for all, so it should be one that boots."""
        if self._accel is None:
            self._accel, notes = choose_accel(self._choice, kernel, logs / "kvm-probe")
            self.notes += map(self._progress.tell, notes)
        return Hypervisor(self._vm, self._accel)

    @contextmanager
    def rounds(
        self, suite: "Suite", subjects: Sequence[KernelUnderTest], out: Path, logs: str = "logs"
    ) -> Iterator["LocalRounds"]:
        with whole_machine(self._progress):
            hypervisor = self.hypervisor(subjects[0].kernel, out / logs)
            yield LocalRounds(suite, hypervisor, subjects, out, logs, self._progress)


@dataclass(frozen=True)
class LocalRounds:
    suite: "Suite"
    hypervisor: Hypervisor
    subjects: Sequence[KernelUnderTest]
    out: Path
    logs: str
    progress: Progress

    @property
    def accel(self) -> Accel:
        return self.hypervisor.accel

    @property
    def host(self) -> HostInfo:
        return describe_host()

    def run_round(
        self, cases: Sequence[Case], number: int, spared: Collection[Case] = ()
    ) -> list[Trial]:
        # The spared go last, so that each timed case comes after the same ones on both kernels.
        # An IOMMU takes a nested guest of its own, so it must not part those that share one.
        cases = sorted(cases, key=lambda case: (case in spared, bool(case.params.get("iommu"))))
        counted, untimed, timed = groups = [
            [case for case in cases if self._kind(case) == kind] for kind in get_args(_Kind)
        ]
        # Taking turns to go first cancels a steady drift of the machine.
        hurried = self.suite.fail_fast
        order = list(self.subjects if (number + hurried) % 2 else reversed(self.subjects))
        visit = partial(self._visit, number=number, spared=spared)
        if not hurried or (not timed and number > 1):
            together = visit(order, counted) + visit(order, untimed)
            turns = [order] if self._can_pair(timed) else [[one] for one in order]
            return together + [trial for subjects in turns for trial in visit(subjects, timed)]
        trials = []
        for group in groups:
            trials += (first := visit(order[:1], group, until_failure=True))
            untried = [case for case in group if not any(map(case.includes, first))]
            tried = [
                c for c in group if c not in untried or (order[0].side == "base" and c in spared)
            ]
            trials += [trial for one in order[1:] for trial in visit([one], tried)]
            if any(trial.outcome in FAILED for trial in trials):
                break
        return trials

    @cached_property
    def _available(self) -> dict[str, "Available"]:
        from netvet.runner.collect import collect  # It loads pytest; `netvet shell` needs none.

        return {one.case.label: one for one in collect(self.suite, None)}

    def _kind(self, case: Case) -> _Kind:
        """A user's scenario may need the host to itself, unless it says that it is counted."""
        one = self._available.get(case.label)
        if one and one.side_by_side and self.hypervisor.can_count:
            return "counted"
        untimed = self.suite.untimed and one and one.bundled
        return "untimed" if untimed or case.scenario == "selftest" else "timed"

    def _can_pair(self, timed: Sequence[Case]) -> bool:
        """Under KVM a frozen guest's clock goes on, and booting costs little."""
        known = (self._available.get(case.label) for case in timed)
        return (
            len(self.subjects) == 2
            and self.hypervisor == Hypervisor("qemu", "tcg")
            and all(one and one.bundled for one in known)
            and guests_that_fit(self.subjects[0].kernel) > 1
        )

    def _visit(
        self,
        subjects: Sequence[KernelUnderTest],
        cases: Sequence[Case],
        *,
        number: int,
        spared: Collection[Case],
        until_failure: bool = False,
    ) -> list[Trial]:
        """Cases of one kind. Timed ones take turns, and the others run side by side."""
        from netvet.runner.elsewhere import Visit, at_once, case_by_case

        work = {
            one.side: [case for case in cases if one.side != "base" or case not in spared]
            for one in subjects
        }
        if not (subjects := [one for one in subjects if work[one.side]]):
            return []
        kind, total = self._kind(cases[0]), sum(map(len, work.values()))
        # An untimed guest keeps about half of its CPUs busy.
        cores = guest_cpus() // 2 if kind == "untimed" else 1
        width = 1 if kind == "timed" else guests_that_fit(subjects[0].kernel, cores)
        word = "" if kind == "timed" else kind
        visits = []
        for subject in subjects:
            own, logs = work[subject.side], self.out / self.logs / f"round-{number}-{subject.side}"
            shares = min(round(width * len(own) / total) or 1, math.ceil(len(own) / _WORTH_A_BOOT))
            visits += [
                Visit(
                    self.suite,
                    own[share::shares],
                    self.hypervisor,
                    subject,
                    logs / (word and f"{word}-{share + 1}"),
                    number,
                    self.out,
                    until_failure,
                )
                for share in range(shares)
            ]
        cases = max(work.values(), key=len)
        sides = " and ".join(subject.side for subject in subjects)
        what = f"{len(cases)} {word and word + ' '}case{'s' * (len(cases) > 1)}"
        with self.progress.task(f"Round {number}, {sides}, {what}") as update:
            if kind == "timed" and len(visits) > 1:
                trials = case_by_case(visits, update)
            else:
                batches = (visits[at : at + width] for at in range(0, len(visits), width))
                trials = [trial for batch in batches for trial in at_once(batch, update)]
        troubles = (t for t in trials if t.outcome != "passed")
        for line in dict.fromkeys(
            f"{t.label if t.booted else 'boot'}: {t.message}" for t in troubles
        ):
            self.progress.say(f"  {line}")
        return trials
