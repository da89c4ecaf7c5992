"""Which of the cluster's workers this run can use."""

import hashlib
import math
import os
import platform
import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from netvet import __version__
from netvet.errors import InputError, MachineError
from netvet.host.describe import describe_host
from netvet.host.paths import PACKAGE, cache_dir
from netvet.host.progress import Progress
from netvet.host.requirements import require
from netvet.kernel.kbuild import toolchain
from netvet.model.note import Note, Notice
from netvet.model.result import HostInfo
from netvet.runner.cluster.connection import Connection


@dataclass(frozen=True, eq=False)
class Worker:
    id: str
    """Of its process. Another may come to have its address."""
    address: str
    name: str
    host: HostInfo
    toolchain: str
    cached: set[str]
    """Names of sources and bundles that it has, as far as this run knows."""


def _describe(address: str, dask_worker: Any) -> Worker:
    require("build", "boot", "scenarios")
    kinds = ("sources", "git", "bundles")
    cached = {path.name for kind in kinds for path in cache_dir().glob(f"{kind}/*/")}
    name = str(dask_worker.name)
    return Worker(dask_worker.id, address, name, describe_host(), toolchain(), cached)


def _versions() -> dict[str, str]:
    """What must be the same at both ends. Plain text, so that any version can read it."""
    # Two checkouts may bear one version number and yet hold different scenarios.
    code = hashlib.sha256()
    for path in sorted([*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.[ch]")]):
        code.update(path.read_bytes())
    return {
        "the architecture": platform.machine(),
        "netvet": f"{__version__} (code {code.hexdigest()[:8]})",
        "Python": f"{sys.version_info.major}.{sys.version_info.minor}",
        "distributed": version("distributed"),
    }


def _mismatch(ours: dict[str, str], theirs: object) -> str | None:
    """`theirs` is what `_versions` returned or raised there."""
    if isinstance(theirs, OSError):
        return f"it cannot be reached ({theirs})"
    if not isinstance(theirs, dict):
        return f"it cannot load netvet {__version__} ({theirs})"
    for name, value in ours.items():
        if theirs.get(name) != value:
            return f"it has {name} {theirs.get(name)}, and this machine has {value}"
    return None


def _patience() -> float:
    given = os.environ.get("NETVET_CLUSTER_WAIT") or "60"
    try:
        seconds = float(given)
    except ValueError:
        seconds = math.nan
    if not seconds >= 0:
        raise InputError(f"NETVET_CLUSTER_WAIT is {given!r}, and must be a number of seconds")
    return seconds


class Workers:
    """For one thread at a time."""

    def __init__(
        self, connection: Connection, progress: Progress, note: Callable[[Note], None]
    ) -> None:
        self._note = note
        self._connection = connection
        self._progress = progress
        self._patience = _patience()
        self._versions = _versions()
        #: By address: the worker, or why it is left out.
        self._checked: dict[str, Worker | str] = {}
        #: One builds all of a run's kernels, or a comparison would be of compilers.
        self._toolchain: str | None = None
        try:
            theirs = connection.client.run_on_scheduler(_versions)
        except Exception as error:
            theirs = error
        portable = {name: v for name, v in self._versions.items() if name != "the architecture"}
        if reason := _mismatch(portable, theirs):
            raise MachineError(
                f"cannot use the scheduler at {connection.address}: {reason}; "
                "install the same on every machine, and restart the cluster"
            )

    def check_again(self) -> None:
        self._checked = {}

    def usable(self, *, building: bool) -> list[Worker]:
        with self._connection.talking() as client:
            present = client.nthreads()
        self._checked = {at: self._checked.get(at) or self._check(at) for at in sorted(present)}
        workers = [one for one in self._checked.values() if isinstance(one, Worker)]
        if not workers:
            return []
        commonest = Counter(worker.toolchain for worker in workers).most_common(1)[0][0]
        self._toolchain = self._toolchain or commonest
        for address, one in self._checked.items():
            if isinstance(one, str):
                self._note(Notice.WORKER_LEFT_OUT(address=address, reason=one))
            elif one.toolchain != self._toolchain:
                self._note(
                    Notice.WORKER_ONLY_MEASURES(
                        name=one.name, has=one.toolchain, ours=self._toolchain
                    )
                )
        return [one for one in workers if not building or one.toolchain == self._toolchain]

    def wait(self, *, building: bool) -> list[Worker]:
        """Until some worker, busy or not, is usable."""
        deadline = None
        while not (workers := self.usable(building=building)):
            # A cluster that is set up wrongly from the start is not worth the wait.
            hopeless = self._checked and not self._toolchain
            if hopeless or (deadline is not None and time.monotonic() >= deadline):
                raise MachineError(self._why_none())
            if deadline is None:
                deadline = time.monotonic() + self._patience
                self._progress.say(f"Waiting up to {self._patience:g} s for a worker")
            time.sleep(min(self._patience, 1))
        return workers

    def _check(self, address: str) -> Worker | str:
        """A worker answers at once, even during a task."""
        with self._connection.talking() as client:
            theirs = client.run(_versions, workers=[address], on_error="return")[address]
            if reason := _mismatch(self._versions, theirs):
                return reason
            answer = client.run(_describe, address, workers=[address], on_error="return")[address]
        return answer if isinstance(answer, Worker) else str(answer)

    def _why_none(self) -> str:
        cluster = f"the cluster at {self._connection.address}"
        if any(isinstance(one, Worker) for one in self._checked.values()):
            return f"{cluster} has no worker left with this run's toolchain, {self._toolchain}"
        for address, reason in self._checked.items():
            return f"no worker of {cluster} can be used. The one at {address}: {reason}"
        return (
            f"{cluster} has had no workers for {self._patience:g} s; "
            "start one with `dask worker`, or wait longer with NETVET_CLUSTER_WAIT"
        )
