"""This machine as the runner."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from netvet.host.arch import host_arch
from netvet.host.cache import whole_machine
from netvet.host.describe import describe_host
from netvet.host.progress import Progress
from netvet.host.requirements import require
from netvet.kernel.build import Builder
from netvet.kernel.config import Config
from netvet.kernel.sandbox import require_sandbox
from netvet.kernel.tree import Tree
from netvet.model.base import Case
from netvet.model.kernel import Kernel
from netvet.model.note import Note
from netvet.model.result import HostInfo
from netvet.model.trial import FAILED, Trial
from netvet.plugin.guests import KernelUnderTest
from netvet.vm import virtme
from netvet.vm.boot import AccelChoice, Backend, Hypervisor, choose_accel, guests_that_fit
from netvet.vm.guest import Accel

if TYPE_CHECKING:
    from netvet.runner.suite import Suite

#: So many counted cases take about as long as another process and its guest take to start.
_WORTH_A_BOOT = 2


class LocalRunner:
    width = 1

    def __init__(self, vm: Backend, accel: AccelChoice, progress: Progress) -> None:
        require("build", "boot")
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
        return Builder(tree, config, host_arch(), self._progress, sandbox=sandbox)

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

    def run_round(self, cases: Sequence[Case], number: int) -> list[Trial]:
        counted = [case for case in cases if case.label in self._counted]
        timed = [case for case in cases if case not in counted]
        # Taking turns to go first cancels a steady drift of the machine.
        hurried = self.suite.fail_fast
        order = list(self.subjects if (number + hurried) % 2 else reversed(self.subjects))
        if not hurried:
            trials = self._visit(order, counted, number)
            return trials + [trial for one in order for trial in self._visit([one], timed, number)]
        trials = []
        for group in (counted, timed):
            trials += (first := self._visit(order[:1], group, number, until_failure=True))
            tried = [case for case in group if any(map(case.includes, first))]
            trials += [trial for one in order[1:] for trial in self._visit([one], tried, number)]
            if any(trial.outcome in FAILED for trial in trials):
                break
        return trials

    @cached_property
    def _counted(self) -> set[str]:
        from netvet.runner.collect import collect  # It loads pytest; `netvet shell` needs none.

        available = collect(self.suite, None) if self.hypervisor.can_count else []
        return {one.case.label for one in available if one.side_by_side}

    def _visit(
        self,
        subjects: Sequence[KernelUnderTest],
        cases: Sequence[Case],
        number: int,
        *,
        until_failure: bool = False,
    ) -> list[Trial]:
        """Counted guests do not disturb each other, so those run on every core."""
        from netvet.runner.elsewhere import Visit, at_once

        if not cases:
            return []
        counted = cases[0].label in self._counted
        width = guests_that_fit(subjects[0].kernel) if counted else 1
        shares = min(max(width // len(subjects), 1), math.ceil(len(cases) / _WORTH_A_BOOT))
        visits = [
            Visit(
                self.suite,
                cases[share::shares],
                self.hypervisor,
                subject,
                self.out
                / self.logs
                / f"round-{number}-{subject.side}"
                / (f"counted-{share + 1}" * counted),
                number,
                self.out,
                until_failure,
            )
            for subject in subjects
            for share in range(shares)
        ]
        sides = " and ".join(subject.side for subject in subjects)
        what = f"{len(cases)} {'counted ' * counted}case{'s' * (len(cases) > 1)}"
        with self.progress.task(f"Round {number}, {sides}, {what}") as update:
            trials = [
                trial
                for at in range(0, len(visits), width)
                for trial in at_once(visits[at : at + width], update)
            ]
        troubles = (t for t in trials if t.outcome != "passed")
        for line in dict.fromkeys(
            f"{t.label if t.booted else 'boot'}: {t.message}" for t in troubles
        ):
            self.progress.say(f"  {line}")
        return trials
