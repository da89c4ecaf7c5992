"""The connection to the scheduler, which any thread may use."""

import json
import logging
import queue
import re
import threading
import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import dask.config
import distributed
from distributed.versions import VersionMismatchWarning

from netvet.errors import InputError, MachineError
from netvet.runner.cluster import greeting
from netvet.runner.cluster.relay import relay
from netvet.runner.cluster.worker import Lost

_ADDRESS = re.compile(r"((tcp|tls)://)?([\w.-]+|\[[0-9a-fA-F:.]+\]):(?P<port>\d{1,5})")


def _resolved(given: str) -> str:
    address = given.strip()
    with suppress(OSError, ValueError, LookupError, TypeError):
        address = str(json.loads(Path(given).read_bytes())["address"])
    found = _ADDRESS.fullmatch(address)
    if not found or not 0 < int(found["port"]) < 1 << 16:
        raise InputError(
            f"--cluster {given!r} is neither an address like tls://HOST:8786 nor a scheduler's file"
        )
    return address


def _client(address: str) -> Any:
    if address.startswith("tls://") and not dask.config.get("distributed.comm.tls.client.cert"):
        raise InputError(
            f"{address} needs a certificate; set ca-file, client.cert and client.key under "
            "distributed.comm.tls in Dask's configuration"
        )
    make: Any = distributed.Client
    try:
        with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
            return make(address, name="netvet", set_as_default=False, direct_to_workers=False)
    except Exception as error:
        cause = error.__cause__ or error
        said = re.sub(r"^in <.*?>: ", "", str(cause)) or "it does not answer"
        raise MachineError(
            f"cannot reach a Dask scheduler at {address}: {said}; "
            "check the address, the TLS settings, and that it runs"
        ) from None


@contextmanager
def connect(given: str) -> Iterator["Connection"]:
    """Leaving it stops all that this run has going on the workers."""
    address = _resolved(given)
    with ExitStack() as cleanup:
        # Dask logs, with tracebacks, the troubles that netvet reports in its own words.
        logger = logging.getLogger("distributed")
        cleanup.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL + 1)
        quiet = {"distributed.admin.large-graph-warning-threshold": "1 TB"}
        cleanup.enter_context(dask.config.set(quiet))
        connection = Connection(_client(address), address)
        cleanup.callback(connection.close)
        connection.check_scheduler()
        yield connection


class Connection:
    def __init__(self, client: Any, address: str) -> None:
        self.address = address
        self._client = client
        self._run = f"netvet-{uuid.uuid4().hex}"
        self._closed = False
        self._inboxes: dict[str, queue.SimpleQueue[Any]] = {}
        client.subscribe_topic(self._run, self._on_event)

    def close(self) -> None:
        self._closed = True
        with suppress(OSError):
            self._client.close(timeout=5)

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            if self._closed or self._client.status != "running":
                raise ConnectionError
            yield
        except Exception:  # Dask has many, for each moment at which a connection can end.
            if self._closed:
                raise MachineError("the run was stopped") from None
            raise MachineError(f"lost the connection to the scheduler at {self.address}") from None

    def check_scheduler(self) -> None:
        ours = greeting.identity()
        del ours[greeting.ARCHITECTURE]
        try:
            theirs = self._client.run_on_scheduler(greeting.identity)
        except Exception as error:
            theirs = error
        if reason := greeting.mismatch(ours, theirs):
            raise MachineError(
                f"cannot use the scheduler at {self.address}: {reason}; "
                "install the same on every machine, and restart the cluster"
            )

    def loads(self) -> dict[str, int]:
        """Each worker's address, and how many tasks it has, of any client's."""
        with self._talking():
            return {worker: len(keys) for worker, keys in self._client.processing().items()}

    def ask(self, workers: list[str], question: Callable[..., object]) -> dict[str, Any]:
        """What each worker returned or raised. It answers at once, even during a task."""
        if not workers:
            return {}
        with self._talking():
            return dict(self._client.run(question, workers=workers, on_error="return"))

    def _on_event(self, event: tuple[float, list[str]]) -> None:
        key, kind, text = event[1]
        if inbox := self._inboxes.get(key):
            inbox.put((kind, text))

    def perform(
        self, worker: str, worker_id: str, name: str, job: bytes, hear: Callable[[str, str], None]
    ) -> bytes:
        """The agent's reply. `hear` gets each line of progress, in the caller's thread."""
        key = f"{name}-{uuid.uuid4().hex}"
        inbox = self._inboxes[key] = queue.SimpleQueue()
        with self._talking():
            task = self._client.submit(relay, self._run, worker_id, job, key=key, workers=[worker])
        threading.Thread(target=_await_result, args=(task, inbox), daemon=True).start()
        try:
            heard = 0
            while isinstance(arrival := self._next(inbox, worker), tuple):
                hear(*arrival)
                heard += 1
        except BaseException:
            with suppress(MachineError), self._talking():
                task.cancel()
            raise
        finally:
            del self._inboxes[key]
        if isinstance(arrival, BaseException):
            self.loads()  # If the scheduler is what went, say that.
            raise Lost(f"Dask says {type(arrival).__name__}: {arrival}")
        lines, reply = arrival
        for line in lines[heard:]:  # The result may overtake the last events.
            hear(*line)
        if isinstance(reply, str):
            raise Lost(reply)
        return bytes(reply)

    def _next(self, inbox: queue.SimpleQueue[Any], worker: str) -> Any:
        while True:
            with suppress(queue.Empty):
                return inbox.get(timeout=0.5)
            # Dask would keep the task until a worker with that address came back.
            if worker not in self.loads():
                raise Lost("it left the cluster")


def _await_result(task: Any, inbox: queue.SimpleQueue[Any]) -> None:
    """Puts a list or an error, where a line of progress is a tuple."""
    try:
        inbox.put(list(task.result()))
    except BaseException as error:
        inbox.put(error)
