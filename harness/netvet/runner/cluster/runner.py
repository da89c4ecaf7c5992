"""The cluster as a run sees it. Kernels come back to the client, so no worker is needed twice."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

from netvet.errors import MachineError
from netvet.host.progress import Progress
from netvet.host.results import remove_logs
from netvet.kernel.apply import Overlay
from netvet.kernel.config import Config
from netvet.kernel.tree import Tree, UnpackedTree
from netvet.model.base import Case
from netvet.model.kernel import Kernel
from netvet.model.note import Note, Notice
from netvet.model.request import KernelRequest
from netvet.model.result import HostInfo
from netvet.model.trial import FAILED, Trial
from netvet.plugin.guests import KernelUnderTest
from netvet.runner.cluster import bundles, jobs, scenarios
from netvet.runner.cluster.bundles import folder_of, read_folder
from netvet.runner.cluster.connection import connect
from netvet.runner.cluster.sources import Source, source_of
from netvet.runner.cluster.submit import Submission, Submitter
from netvet.runner.cluster.workers import Worker
from netvet.runner.protocol import StartOver
from netvet.runner.suite import Suite
from netvet.vm.boot import Hypervisor
from netvet.vm.guest import Accel

T = TypeVar("T")


@contextmanager
def open_cluster(address: str, request: KernelRequest, progress: Progress) -> Iterator["Cluster"]:
    with connect(address) as connection:
        cluster = Cluster(Submitter(connection, progress), request)
        width = cluster.width
        progress.say(f"Cluster: {connection.address}, {width} worker{'s' * (width > 1)}")
        yield cluster


@dataclass(frozen=True)
class Cluster:
    submitter: Submitter
    request: KernelRequest

    @property
    def width(self) -> int:
        return max(self.submitter.builders(), 1)

    @property
    def notes(self) -> Sequence[Note]:
        return self.submitter.notes

    def builds(self, tree: Tree, config: Config, *, sandbox: bool = False) -> "ClusterBuilds":
        return ClusterBuilds(self.submitter, self.request, tree, config, sandbox)

    @contextmanager
    def rounds(
        self, suite: Suite, subjects: Sequence[KernelUnderTest], out: Path, logs: str = "logs"
    ) -> Iterator["ClusterRounds"]:
        yield ClusterRounds(
            self.submitter, jobs.RoundSetup(self.request, suite, subjects, logs), out
        )


@dataclass
class ClusterBuilds:
    submitter: Submitter
    request: KernelRequest
    tree: Tree
    config: Config
    sandbox: bool
    _last: Worker | None = None

    @cached_property
    def _source(self) -> Source:
        """Not made before a build, as a folder takes a while and a conflict needs none."""
        return source_of(self.tree, self.submitter.progress)

    def base(self) -> Kernel:
        return self._build(None, {})

    def patched(self, overlay: Overlay) -> Kernel:
        # A release is known by its name, under which Debian may have served other content.
        by_name = isinstance(self.tree, UnpackedTree)
        return self._build(overlay, {path: self.tree.read(path) for path in overlay if by_name})

    def inputs(self) -> frozenset[str]:
        return self._run(jobs.list_inputs)[1]

    def _build(self, overlay: Overlay | None, originals: Overlay) -> Kernel:
        worker, (kernel, name, files) = self._run(jobs.build, overlay=overlay, originals=originals)
        worker.cached.add(name)
        return replace(kernel, folder=bundles.keep(files, self.submitter.progress, sent_as=name))

    def _run(self, job: Callable[..., T], **args: object) -> tuple[Worker, T]:
        source = self._source
        setup = jobs.BuildSetup(self.request, source, self.config, self.sandbox)
        work = Submission(
            partial(job, setup=setup, **args),
            {"source": lambda worker, held: source.send(held)},
            building=True,
            needs=source.folder.name,
            # It has the objects, and so builds in a fraction of the time.
            prefer=[lambda worker: worker is self._last],
        )
        self._last, value = self.submitter.run(work)
        return self._last, value


class ClusterRounds:
    """One comparison's rounds, all on one worker for as long as that worker lives."""

    accel: Accel
    host: HostInfo

    def __init__(self, submitter: Submitter, setup: jobs.RoundSetup, out: Path) -> None:
        self._submitter = submitter
        progress = submitter.progress
        self._out = out
        paths = scenarios.bundled(setup.suite.user_paths, progress)
        subjects = jobs.with_kernels_at(
            setup.subjects, lambda folder: Path(bundles.keep(read_folder(folder), progress).name)
        )
        self._setup = replace(
            setup, suite=replace(setup.suite, user_paths=paths), subjects=subjects
        )
        self._worker: Worker | None = None
        #: Only that worker's hypervisor, by the worker's id.
        self._known: dict[str, Hypervisor] = {}
        self._trials: list[Trial] = []
        self.run_round([], 0)  # Settles the worker and its accelerator.

    def run_round(
        self, cases: Sequence[Case], number: int, spared: Collection[Case] = ()
    ) -> list[Trial]:
        """A round is one job, so a round that is lost is lost for both kernels."""
        job = partial(jobs.run_round, setup=self._setup, cases=cases, number=number)
        work = Submission(
            partial(job, known=self._known),
            {"bundle": lambda _, name: [read_folder(folder_of(name))], "measure here": self._move},
            building=False,
            needs=self._setup.subjects[-1].kernel.folder.name,
            prefer=[
                lambda worker: worker.id in self._known,
                lambda worker: bool(self._trials) and worker.host == self.host,
            ],
            out=self._out,
        )
        trials = self._submitter.run(work)[1]
        self._trials += trials
        return trials

    def _move(self, worker: Worker, hypervisor: Hypervisor) -> list[bool]:
        """Samples may share a row only if the host and the hypervisor are the same."""
        before = self._worker
        alike = before and before.host == worker.host and self._known[before.id] == hypervisor
        self._worker, self.host, self.accel = worker, worker.host, hypervisor.accel
        self._known.clear()
        self._known[worker.id] = hypervisor
        if before and self._trials and not alike:
            unlike = f"worker {worker.name} is not the same kind of machine as {before.name}"
            self._discard_rounds(unlike)
            self._submitter.note(Notice.ROUNDS_REPEATED(why=unlike))
            raise StartOver(f"{unlike}, which was lost, so their samples cannot be compared")
        if before and before.id != worker.id:
            self._submitter.note(Notice.ROUNDS_MOVED(before=before.name, after=worker.name))
        return [True]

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
