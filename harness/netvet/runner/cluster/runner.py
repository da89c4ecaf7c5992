"""The cluster as a run sees it. Kernels come back to the client, so no worker is needed twice."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

from netvet.host.progress import Progress
from netvet.kernel.apply import Overlay
from netvet.kernel.config import Config
from netvet.kernel.tree import Tree, UnpackedTree
from netvet.model.kernel import Kernel
from netvet.model.note import Note
from netvet.model.request import KernelRequest
from netvet.plugin.guests import KernelUnderTest
from netvet.runner.cluster import bundles, jobs
from netvet.runner.cluster.connection import connect
from netvet.runner.cluster.rounds import ClusterRounds
from netvet.runner.cluster.sources import Source, source_of
from netvet.runner.cluster.submit import Submission, Submitter
from netvet.runner.cluster.workers import Worker
from netvet.runner.suite import Suite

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
    ) -> Iterator[ClusterRounds]:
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
