"""Building and measuring on a worker, as a run of its own would do them."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from netvet.errors import MachineError
from netvet.host.cache import added, whole_machine
from netvet.host.pruning import cap, prune
from netvet.kernel.apply import Overlay
from netvet.kernel.build import Builder
from netvet.kernel.config import Config
from netvet.model.base import Case
from netvet.model.kernel import Kernel
from netvet.model.request import KernelRequest
from netvet.model.trial import Trial
from netvet.plugin.guests import KernelUnderTest
from netvet.runner.cluster.bundles import Bundle, keep, read_folder
from netvet.runner.cluster.sources import Source
from netvet.runner.cluster.wire import Site
from netvet.runner.local import LocalRounds, LocalRunner
from netvet.runner.suite import Suite
from netvet.vm.boot import Hypervisor

#: Between two of its jobs, a run holds no lock on what it has sent, so that is spared this long.
_STILL_IN_USE = 24 * 3600


@dataclass(frozen=True)
class Order:
    """What all builds from one tree have in common."""

    request: KernelRequest
    source: Source
    config: Config
    sandbox: bool


@dataclass(frozen=True)
class Setup:
    """What all rounds of one comparison have in common, with the worker's own paths."""

    request: KernelRequest
    suite: Suite
    subjects: Sequence[KernelUnderTest]
    logs: str


def _runner(site: Site, request: KernelRequest) -> LocalRunner:
    return LocalRunner(request.vm, request.accel, site.progress)


def _builder(site: Site, order: Order) -> Builder:
    runner = _runner(site, order.request)
    return runner.builds(order.source.on_worker(), order.config, sandbox=order.sandbox)


def build(
    site: Site, order: Order, overlay: Overlay | None, originals: Overlay
) -> tuple[Kernel, str]:
    """The kernel and its hash. `originals` are files as the client has them, before the overlay."""
    tree = order.source.on_worker()
    for path, blob in originals.items():
        if tree.read(path) != blob:
            raise MachineError(
                f"its {tree.info.spec} has another {path} than this machine's; "
                f"delete sources/{tree.info.id}, kernels and workshops from its cache"
            )
    builder = _builder(site, order)
    kernel = builder.base() if overlay is None else builder.patched(overlay)
    bundle = Bundle(read_folder(kernel.folder))
    keep(bundle.hash, bundle.files, site.progress)
    if added:
        added.clear()
        with suppress(OSError):
            prune(cap(), keep_since=time.time() - _STILL_IN_USE)
    return kernel, bundle.hash


def list_inputs(site: Site, order: Order) -> frozenset[str]:
    return _builder(site, order).inputs()


def choose_hypervisor(site: Site, setup: Setup) -> Hypervisor:
    runner = _runner(site, setup.request)
    with runner.rounds(setup.suite, setup.subjects, site.out, setup.logs) as rounds:
        return rounds.hypervisor


def run_round(
    site: Site, setup: Setup, hypervisor: Hypervisor, cases: Sequence[Case], number: int
) -> list[Trial]:
    rounds = LocalRounds(
        setup.suite, hypervisor, setup.subjects, site.out, setup.logs, site.progress
    )
    with whole_machine(site.progress):
        return rounds.run_round(cases, number)
