"""Giving a job to Dask, and serving it until its reply is back."""

import pickle
import queue
import threading
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Generic, TypeVar

from netvet.errors import MachineError
from netvet.host.progress import Progress
from netvet.kernel.tree import write_blob
from netvet.model.note import Note, Notice
from netvet.runner.cluster.connection import Connection
from netvet.runner.cluster.process import Reply
from netvet.runner.cluster.task import answer, run_job
from netvet.runner.cluster.workers import Worker, Workers

T = TypeVar("T")

#: A job that is lost this often is taken to be what ends its workers.
_ATTEMPTS = 3


@dataclass
class Submission(Generic[T]):
    job: partial[T]
    """A function of `jobs`, with all its arguments but the first."""
    answers: Mapping[str, Callable[..., Iterable[object]]]
    """For each question that the job may ask, a function of the worker and what it asks for."""
    building: bool
    needs: str
    """The cache entry that is dearest to send."""
    prefer: Sequence[Callable[[Worker], bool]] = ()
    """Each narrows Dask's choice of workers, unless it would leave none."""
    out: Path | None = None
    """Where the files that the job leaves are to arrive."""
    losses: int = field(default=0, init=False)


class Submitter:
    """Any thread may use it."""

    def __init__(self, connection: Connection, progress: Progress) -> None:
        self.progress = progress
        self._connection = connection
        self.notes: list[Note] = []
        self._workers = Workers(connection, progress, self.note)
        self._workers.wait(building=True)
        self._lock = threading.Lock()
        self._topic = f"netvet-{uuid.uuid4().hex}"
        self._inboxes: dict[str, queue.SimpleQueue[Any]] = {}
        with connection.talking() as client:
            client.subscribe_topic(self._topic, self._on_event)

    def note(self, note: Note) -> None:
        if note not in self.notes:
            self.notes.append(self.progress.tell(note))

    def builders(self) -> int:
        with self._lock:
            return len(self._workers.usable(building=True))

    def run(self, work: Submission[T]) -> tuple[Worker, T]:
        """Who did the job and what it returned. Raises what it raised.

        Dask picks among the workers that it is given, and tries again on them. Only when none of
        them is left is the job submitted anew.
        """
        done = None
        while not done:
            key = f"{work.job.func.__name__}-{uuid.uuid4().hex}"
            with self._lock:
                workers = {worker.address: worker for worker in self._candidates(work)}
                checked = {worker.id: worker.address for worker in workers.values()}
                args = self._topic, key, checked, pickle.dumps(work.job)
                inbox = self._inboxes[key] = queue.SimpleQueue[Any]()
                with self._connection.talking() as client:
                    task = client.submit(
                        run_job, *args, key=key, workers=list(workers), retries=_ATTEMPTS - 1
                    )
            try:
                threading.Thread(target=_await_result, args=(task, inbox), daemon=True).start()
                done = self._follow(work, workers, inbox)
            finally:
                del self._inboxes[key]
                with suppress(MachineError), self._connection.talking():
                    task.cancel()
        worker, reply = done
        worker.cached.add(work.needs)
        return worker, _unpacked(reply, worker, work.out)

    def _candidates(self, work: Submission[Any]) -> list[Worker]:
        workers = self._workers.wait(building=work.building)
        wishes = list(work.prefer)
        if not self._inboxes:  # Otherwise Dask spreads this run's jobs over the workers.
            tasks = self._tasks()
            wishes.append(lambda one: work.needs in one.cached and not tasks.get(one.address))
        for wish in wishes:
            workers = list(filter(wish, workers)) or workers
        return workers

    def _tasks(self) -> dict[str, list[str]]:
        """By the address of each worker that is in the cluster."""
        with self._connection.talking() as client:
            return dict(client.processing())

    def _on_event(self, event: tuple[float, list[Any]]) -> None:
        key, address, attempt, kind, args = event[1]
        if inbox := self._inboxes.get(key):
            inbox.put((kind, address, attempt, args))

    def _follow(
        self, work: Submission[Any], workers: dict[str, Worker], inbox: queue.SimpleQueue[Any]
    ) -> tuple[Worker, Reply] | None:
        """None if the job must be submitted anew."""
        running: Worker | None = None
        latest = None
        while True:
            try:
                kind, address, attempt, packed = inbox.get(timeout=0.5)
            except queue.Empty:
                present = self._tasks()
                if running and running.address not in present:
                    self._count_loss(work, running, "it left the cluster")
                    running = None
                if present.keys().isdisjoint(workers):
                    return None  # Dask would keep the task until one of them came back.
                continue
            if kind == "failed":
                self._tasks()  # If the scheduler is what went, say that.
                self._count_loss(work, running or next(iter(workers.values())), packed)
                with self._lock:
                    self._workers.check_again()
                return None
            worker, args = workers[address], pickle.loads(packed)
            if kind == "reply":
                # A later attempt may already have moved the rounds to another machine.
                return (worker, args[0]) if worker is latest else None
            if kind == "started":
                if running:
                    self._count_loss(work, running, "it left the cluster")
                running = latest = worker
            elif kind == "ended":
                self._count_loss(work, worker, *args)
                running = None
            elif kind == "say":
                self.progress.say(f"[{worker.name}] {args[0]}")
            elif kind == "note":
                self.note(Notice.ON_WORKER(worker=worker.name, note=args[0]))
            elif not self._answer(worker, attempt, work.answers[kind](worker, *args)):
                self._count_loss(work, worker, "it stopped receiving")
                return None

    def _answer(self, worker: Worker, attempt: str, parts: Iterable[object]) -> bool:
        for part in chain(parts, [None]):
            with self._connection.talking() as client:
                said = client.run(
                    answer, attempt, pickle.dumps(part), workers=[worker.address], on_error="return"
                )
            if said[worker.address] is not None:
                return False
        return True

    def _count_loss(self, work: Submission[Any], worker: Worker, why: str) -> None:
        work.losses += 1
        if work.losses == _ATTEMPTS:
            raise MachineError(
                f"the same work was lost {_ATTEMPTS} times, last on worker {worker.name}: {why}; "
                "see that worker's log"
            )
        self.note(Notice.WORKER_LOST(name=worker.name, why=why))


def _await_result(task: Any, inbox: queue.SimpleQueue[Any]) -> None:
    try:
        if result := task.result():
            inbox.put(("reply", result[0], None, result[1]))
        else:
            inbox.put(("failed", None, None, "it was restarted"))
    except BaseException as error:
        inbox.put(("failed", None, None, f"Dask says {type(error).__name__}: {error}"))


def _unpacked(reply: Reply, worker: Worker, out: Path | None) -> Any:
    if out:
        for name, blob in reply.files.items():
            write_blob(out / name, blob)
    if not reply.error:
        return reply.value
    kind, message, attributes = reply.error
    message = message.replace(str(reply.out), str(out or reply.out))
    if issubclass(kind, MachineError):
        message = f"on worker {worker.name}: {message}"
    error = kind.__new__(kind, message)
    vars(error).update(attributes)
    raise error
