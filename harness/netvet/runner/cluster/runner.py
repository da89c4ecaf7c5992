"""The Lab protocol on a cluster. Kernels come back to the client, so no worker is needed twice."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from netvet.host.progress import Progress
from netvet.kernel.apply import Overlay
from netvet.kernel.config import Config
from netvet.kernel.tree import Tree
from netvet.model.kernel import Kernel
from netvet.model.request import KernelRequest
from netvet.plugin.guests import KernelUnderTest
from netvet.runner.cluster import bundles, jobs
from netvet.runner.cluster.connection import connect
from netvet.runner.cluster.pool import Pool, Seat
from netvet.runner.cluster.sources import Release, source_of
from netvet.runner.cluster.stand import ClusterRounds
from netvet.runner.cluster.worker import Worker
from netvet.runner.suite import Suite

T = TypeVar("T")


@contextmanager
def open_cluster(
    address: str, request: KernelRequest, progress: Progress
) -> Iterator["ClusterRunner"]:
    with connect(address) as connection:
        runner = ClusterRunner(Pool(connection, progress), request)
        width = runner.width
        progress.say(f"Cluster: {connection.address}, {width} worker{'s' * (width > 1)}")
        yield runner


class ClusterRunner:
    def __init__(self, pool: Pool, request: KernelRequest) -> None:
        self._pool = pool
        self._request = request

    @property
    def width(self) -> int:
        return max(self._pool.builders, 1)

    def builds(self, tree: Tree, config: Config, *, sandbox: bool = False) -> "ClusterBuilds":
        return ClusterBuilds(self._pool, self._request, tree, config, sandbox)

    @contextmanager
    def rounds(
        self, suite: Suite, subjects: Sequence[KernelUnderTest], out: Path, logs: str = "logs"
    ) -> Iterator[ClusterRounds]:
        stand = ClusterRounds(self._pool, jobs.Setup(self._request, suite, subjects, logs), out)
        with stand.seat:
            stand.seat.do(stand.move_to)
            yield stand


class ClusterBuilds:
    def __init__(
        self, pool: Pool, request: KernelRequest, tree: Tree, config: Config, sandbox: bool
    ) -> None:
        self._pool = pool
        self._request = request
        self._tree = tree
        self._config = config
        self._sandbox = sandbox
        self._last: Worker | None = None
        self._recording = threading.Lock()
        self._recorded: jobs.Order | None = None

    @property
    def _order(self) -> jobs.Order:
        """Not made before a build, as a folder takes a while and a conflict needs none."""
        with self._recording:
            if self._recorded is None:
                source = source_of(self._tree, self._pool.progress)
                self._recorded = jobs.Order(self._request, source, self._config, self._sandbox)
            return self._recorded

    def base(self) -> Kernel:
        return self._build(None, {})

    def patched(self, overlay: Overlay) -> Kernel:
        # A release is known by its name, under which Debian may have served other content.
        by_name = isinstance(self._order.source, Release)
        return self._build(overlay, {path: self._tree.read(path) for path in overlay if by_name})

    def inputs(self) -> frozenset[str]:
        return self._with_source(lambda worker: worker.call(jobs.list_inputs, self._order))

    def _build(self, overlay: Overlay | None, originals: Overlay) -> Kernel:
        def build(worker: Worker) -> Kernel:
            kernel, name = worker.call(jobs.build, self._order, overlay, originals)
            return replace(kernel, folder=bundles.fetch(name, kernel.folder, worker))

        return self._with_source(build)

    def _with_source(self, work: Callable[[Worker], T]) -> T:
        source = self._order.source

        def deliver_and_work(worker: Worker) -> T:
            source.deliver(worker)
            worker.profile.sources.add(source.folder.name)
            self._last = worker
            return work(worker)

        with Seat(self._pool, self._rank, building=True) as seat:
            return seat.do(deliver_and_work)

    def _rank(self, worker: Worker, load: int) -> tuple[int, ...]:
        """A worker that has the objects builds in a fraction of the time."""
        has_source = self._order.source.folder.name in worker.profile.sources
        return worker is self._last, -load, has_source
