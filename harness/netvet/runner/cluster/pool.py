"""Which workers are fit for work, and which thread has which."""

import math
import os
import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import Self, TypeVar

from netvet.errors import InputError, MachineError
from netvet.host.progress import Progress
from netvet.runner.cluster import greeting
from netvet.runner.cluster.connection import Connection
from netvet.runner.cluster.worker import Lost, Worker

T = TypeVar("T")

#: The higher, the more a worker is wanted. It also gets the number of tasks that the worker has.
Rank = Callable[[Worker, int], tuple[int, ...]]

#: Work that has lost this many workers is taken to be what ends them.
_ATTEMPTS = 3


def _patience() -> float:
    given = os.environ.get("NETVET_CLUSTER_WAIT") or "60"
    try:
        seconds = float(given)
    except ValueError:
        seconds = math.nan
    if not seconds >= 0:
        raise InputError(f"NETVET_CLUSTER_WAIT is {given!r}, and must be a number of seconds")
    return seconds


class Pool:
    def __init__(self, connection: Connection, progress: Progress) -> None:
        self.progress = progress
        self._connection = connection
        self._patience = _patience()
        self._identity = greeting.identity()
        self._changed = threading.Condition()
        self._fit: dict[str, Worker] = {}
        self._unfit: dict[str, str] = {}
        self._taken: set[Worker] = set()
        self._toolchain: str | None = None
        with self._changed:
            self._await_workers(building=True)

    @property
    def builders(self) -> int:
        with self._changed:
            self._refresh()
            return len(self._able(building=True))

    def _able(self, building: bool) -> list[Worker]:
        """One compiler builds all of a run's kernels, or a comparison would be of compilers."""
        workers = sorted(self._fit.values(), key=lambda worker: worker.name)
        return [w for w in workers if not building or w.profile.toolchain == self._toolchain]

    def _refresh(self) -> dict[str, int]:
        loads = self._connection.loads()
        self._fit = {at: worker for at, worker in self._fit.items() if at in loads}
        self._unfit = {at: reason for at, reason in self._unfit.items() if at in loads}
        self._greet(sorted(loads.keys() - self._fit.keys() - self._unfit.keys()))
        if not self._fit:
            return loads
        toolchains = Counter(worker.profile.toolchain for worker in self._able(building=False))
        self._toolchain = self._toolchain or toolchains.most_common(1)[0][0]
        for address, reason in self._unfit.items():
            self.progress.note(f"The worker at {address} is left out: {reason}.")
        for worker in self._fit.values():
            if worker.profile.toolchain != self._toolchain:
                self.progress.note(
                    f"Worker {worker.name} only measures: it has {worker.profile.toolchain}, "
                    f"and this run builds with {self._toolchain}."
                )
        return loads

    def _greet(self, addresses: list[str]) -> None:
        alike = []
        for address, theirs in self._connection.ask(addresses, greeting.identity).items():
            if isinstance(theirs, OSError):
                self._unfit[address] = f"the scheduler cannot reach it ({theirs})"
            elif reason := greeting.mismatch(self._identity, theirs):
                self._unfit[address] = reason
            else:
                alike.append(address)
        for address, answer in self._connection.ask(alike, greeting.profile).items():
            if isinstance(answer, greeting.Profile):
                self._fit[address] = Worker(self._connection, address, answer, self.progress)
            else:
                self._unfit[address] = str(answer)

    def _await_workers(self, building: bool) -> dict[str, int]:
        """Until some worker, free or not, can do such work."""
        deadline = None
        while True:
            loads = self._refresh()
            if self._able(building):
                return loads
            # A cluster that is set up wrongly from the start is not worth the wait.
            hopeless = self._unfit and not self._toolchain
            if hopeless or (deadline is not None and time.monotonic() >= deadline):
                raise MachineError(self._why_none())
            if deadline is None:
                deadline = time.monotonic() + self._patience
                self.progress.say(f"Waiting up to {self._patience:g} s for a worker")
            self._changed.wait(min(self._patience, 1))

    def _why_none(self) -> str:
        cluster = f"the cluster at {self._connection.address}"
        if self._fit:
            return f"{cluster} has no worker left with this run's toolchain, {self._toolchain}"
        if self._unfit:
            address, reason = min(self._unfit.items())
            return f"no worker of {cluster} can be used. The one at {address}: {reason}"
        return (
            f"{cluster} has had no workers for {self._patience:g} s; "
            "start one with `dask worker`, or wait longer with NETVET_CLUSTER_WAIT"
        )

    def take(self, rank: Rank, *, building: bool) -> Worker:
        """The best of the free workers, which is the caller's until it is given back."""
        with self._changed:
            while True:
                loads = self._await_workers(building)
                if free := [w for w in self._able(building) if w not in self._taken]:
                    worker = max(free, key=lambda w: rank(w, loads[w.address]))
                    self._taken.add(worker)
                    return worker
                self._changed.wait(1)

    def give_back(self, worker: Worker, *, lost: bool = False) -> None:
        with self._changed:
            self._taken.discard(worker)
            if lost and self._fit.get(worker.address) is worker:
                del self._fit[worker.address]  # If it is still there, it is greeted anew.
            self._changed.notify_all()


class Seat:
    """One thread's hold on a worker, which passes to another worker if that one is lost."""

    def __init__(self, pool: Pool, rank: Rank, *, building: bool) -> None:
        self._pool = pool
        self._rank = rank
        self._building = building
        self._worker: Worker | None = None

    def do(self, work: Callable[[Worker], T]) -> T:
        failed: list[str] = []

        def rank(worker: Worker, load: int) -> tuple[int, ...]:
            return (worker.address not in failed, *self._rank(worker, load))

        while True:
            worker = self._worker = self._worker or self._pool.take(rank, building=self._building)
            try:
                return work(worker)
            except Lost as loss:
                self._worker = None
                self._pool.give_back(worker, lost=True)
                failed.append(worker.address)
                if len(failed) == _ATTEMPTS:
                    raise MachineError(
                        f"the same work was lost {_ATTEMPTS} times, last on worker {worker.name}: "
                        f"{loss}; see that worker's log"
                    ) from None
                self._pool.progress.note(
                    f"Worker {worker.name} was lost ({loss}), so its work is done again."
                )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._worker:
            self._pool.give_back(self._worker)
            self._worker = None
