"""One comparison's rounds, all on one worker for as long as that worker lives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from netvet.errors import MachineError
from netvet.host.results import remove_logs
from netvet.model.base import Case
from netvet.model.kernel import Kernel
from netvet.model.result import HostInfo
from netvet.model.trial import FAILED, Trial
from netvet.runner.cluster import bundles, jobs
from netvet.runner.cluster.pool import Pool, Seat
from netvet.runner.cluster.scenarios import PackedSuite
from netvet.runner.cluster.worker import Worker
from netvet.runner.protocol import StartOver
from netvet.vm.boot import Hypervisor
from netvet.vm.guest import Accel


@dataclass(frozen=True)
class _Place:
    worker: Worker
    setup: jobs.Setup
    hypervisor: Hypervisor

    @property
    def machine(self) -> tuple[HostInfo, Hypervisor]:
        """Samples may share a row only if this is equal."""
        return self.worker.profile.host, self.hypervisor


class ClusterRounds:
    def __init__(self, pool: Pool, setup: jobs.Setup, out: Path) -> None:
        self.seat = Seat(pool, self._rank, building=False)
        self._setup = setup
        self._out = out
        self._suite = PackedSuite(setup.suite)
        self._kernels = {
            kernel.folder: bundles.Bundle(bundles.read_folder(kernel.folder))
            for subject in setup.subjects
            for kernel in (subject.kernel, subject.nested_kernel)
        }
        self._place: _Place | None = None
        self._trials: list[Trial] = []

    @property
    def accel(self) -> Accel:
        assert self._place
        return self._place.hypervisor.accel

    @property
    def host(self) -> HostInfo:
        assert self._place
        return self._place.worker.profile.host

    def _rank(self, worker: Worker, load: int) -> tuple[int, ...]:
        return bool(self._trials) and worker.profile.host == self.host, -load

    def run_round(self, cases: Sequence[Case], number: int) -> list[Trial]:
        """A round is one job, so a round that is lost is lost for both kernels."""

        def run(worker: Worker) -> list[Trial]:
            place = self.move_to(worker)
            logging = worker.logging_to(self._out)
            return logging.call(jobs.run_round, place.setup, place.hypervisor, cases, number)

        trials = self.seat.do(run)
        self._trials += trials
        return trials

    def move_to(self, worker: Worker) -> _Place:
        before = self._place
        if before and before.worker is worker:
            return before
        setup = self._sent_to(worker)
        hypervisor = worker.logging_to(self._out).call(jobs.choose_hypervisor, setup)
        place = _Place(worker, setup, hypervisor)
        if before and self._trials and before.machine != place.machine:
            unlike = f"worker {worker.name} is not the same kind of machine as {before.worker.name}"
            self._discard_rounds(unlike)
            self._place = place
            worker.progress.note(f"All rounds are measured again, as {unlike}.")
            raise StartOver(f"{unlike}, which was lost, so their samples cannot be compared")
        self._place = place
        return place

    def _sent_to(self, worker: Worker) -> jobs.Setup:
        folders = {here: bundles.send(bundle, worker) for here, bundle in self._kernels.items()}

        def there(kernel: Kernel) -> Kernel:
            return replace(kernel, folder=folders[kernel.folder])

        subjects = [
            replace(one, kernel=there(one.kernel), nested_kernel=there(one.nested_kernel))
            for one in self._setup.subjects
        ]
        return replace(self._setup, suite=self._suite.send(worker), subjects=subjects)

    def _discard_rounds(self, why: str) -> None:
        # A failure may not show again, and to forget it could turn it into a pass.
        if failed := next((trial for trial in self._trials if trial.outcome in FAILED), None):
            raise MachineError(
                f"{why}, which was lost after {failed.label} had failed on the {failed.side} "
                f"kernel ({failed.message}; see {self._out / failed.log}); run again"
            )
        for number in {trial.round for trial in self._trials}:
            for folder in (self._out / self._setup.logs).glob(f"round-{number}-*"):
                remove_logs(self._out, folder)
        self._trials = []
