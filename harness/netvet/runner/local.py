"""This machine as the runner."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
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
from netvet.model.trial import Trial
from netvet.plugin.guests import Guests, KernelUnderTest
from netvet.vm import virtme
from netvet.vm.boot import AccelChoice, Backend, Hypervisor, choose_accel
from netvet.vm.guest import Accel

if TYPE_CHECKING:
    from netvet.runner.suite import Suite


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
        # Taking turns to go first cancels a steady drift of the machine.
        order = self.subjects if number % 2 else reversed(self.subjects)
        return [trial for subject in order for trial in self._visit(subject, cases, number)]

    def _visit(self, subject: KernelUnderTest, cases: Sequence[Case], number: int) -> list[Trial]:
        from netvet.runner.trials import run_cases  # It loads pytest; `netvet shell` needs none.

        logs = self.out / self.logs / f"round-{number}-{subject.side}"
        title = f"Round {number}, {subject.side}, {len(cases)} case{'s' * (len(cases) > 1)}"
        started = iter(range(len(cases)))
        with self.progress.task(title) as update:
            trials = run_cases(
                self.suite,
                cases,
                Guests(self.hypervisor, subject, logs),
                round=number,
                out=self.out,
                announce=lambda case: update(next(started) / len(cases), case.label),
            )
        for trial in trials:
            if trial.outcome != "passed":
                self.progress.say(f"  {trial.label if trial.booted else 'boot'}: {trial.message}")
                if not trial.booted:
                    break
        return trials
