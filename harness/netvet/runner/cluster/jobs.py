"""Building and measuring on a worker, as a run of its own would do them."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from netvet.errors import MachineError
from netvet.host.cache import added, whole_machine
from netvet.host.pruning import cap, prune
from netvet.kernel.apply import Overlay
from netvet.kernel.build import Builder
from netvet.kernel.config import Config
from netvet.kernel.tree import Tree
from netvet.model.base import Case
from netvet.model.kernel import Kernel
from netvet.model.request import KernelRequest
from netvet.model.trial import Trial
from netvet.plugin.guests import KernelUnderTest
from netvet.runner.cluster.bundles import Files, held, keep, read_folder
from netvet.runner.cluster.process import Job
from netvet.runner.cluster.sources import Source
from netvet.runner.local import LocalRounds, LocalRunner
from netvet.runner.suite import Suite
from netvet.vm.boot import Hypervisor

#: Between two of its jobs, a run holds no lock on what it has sent, so that is spared this long.
_STILL_IN_USE = 24 * 3600


@dataclass(frozen=True)
class BuildSetup:
    """What all builds from one tree have in common."""

    request: KernelRequest
    source: Source
    config: Config
    sandbox: bool

    def builder(self, tree: Tree, job: Job) -> Builder:
        here = LocalRunner(self.request.vm, self.request.accel, job)
        return here.builds(tree, self.config, sandbox=self.sandbox)


def build(
    job: Job, setup: BuildSetup, overlay: Overlay | None, originals: Overlay
) -> tuple[Kernel, str, Files]:
    """The kernel, its hash and its files. `originals` are the client's, before the overlay."""
    tree = setup.source.receive(job)
    for path, blob in originals.items():
        if tree.read(path) != blob:
            raise MachineError(
                f"its {tree.info.spec} has another {path} than this machine's; "
                f"delete sources/{tree.info.id}, kernels and workshops from its cache"
            )
    builder = setup.builder(tree, job)
    kernel = builder.base() if overlay is None else builder.patched(overlay)
    files = read_folder(kernel.folder)
    name = keep(files, job).name
    if added:
        with suppress(OSError):
            prune(cap(), keep_since=time.time() - _STILL_IN_USE)
    return kernel, name, files


def list_inputs(job: Job, setup: BuildSetup) -> frozenset[str]:
    return setup.builder(setup.source.receive(job), job).inputs()


@dataclass(frozen=True)
class RoundSetup:
    """What all rounds of one comparison have in common. Each path starts with a bundle's name."""

    request: KernelRequest
    suite: Suite
    subjects: Sequence[KernelUnderTest]
    logs: str


def with_kernels_at(
    subjects: Sequence[KernelUnderTest], place: Callable[[Path], Path]
) -> list[KernelUnderTest]:
    place = cache(place)

    def moved(kernel: Kernel) -> Kernel:
        return replace(kernel, folder=place(kernel.folder))

    return [
        replace(one, kernel=moved(one.kernel), nested_kernel=moved(one.nested_kernel))
        for one in subjects
    ]


def run_round(
    job: Job, setup: RoundSetup, known: dict[str, Hypervisor], cases: Sequence[Case], number: int
) -> list[Trial]:
    """`known` is by worker's id. Any other worker measures only once the client has agreed."""

    def fetched(path: Path) -> Path:
        name, *inside = path.parts
        if not (folder := held(name, job)):
            [files] = job.ask("bundle", name)
            folder = keep(files, job, sent_as=name)
        return folder.joinpath(*inside)

    with whole_machine(job):
        subjects = with_kernels_at(setup.subjects, fetched)
        suite = replace(setup.suite, user_paths=list(map(fetched, setup.suite.user_paths)))
        if not (hypervisor := known.get(job.worker)):
            machine = LocalRunner(setup.request.vm, setup.request.accel, job)
            hypervisor = machine.hypervisor(subjects[0].kernel, job.out / setup.logs)
            [_agreed] = job.ask("measure here", hypervisor)
        rounds = LocalRounds(suite, hypervisor, subjects, job.out, setup.logs, job)
        return rounds.run_round(cases, number) if cases else []
