"""The one Dask task: run a job in a process, and kill that once nobody wants the result."""

import asyncio
import multiprocessing
import pickle
import sys
import tempfile
import uuid
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import distributed

from netvet.host.process import Child
from netvet.runner.cluster import process

#: The pipe to each process that is running on this worker.
_pipes: dict[str, Connection] = {}


class ProcessEnded(Exception):
    """Makes Dask try the task again."""


def run_job(topic: str, key: str, checked: dict[str, str], job: bytes) -> tuple[str, bytes] | None:
    """The worker's address and the reply. All else goes to the client as events under `topic`.

    `checked` has the address for each worker's id. Any other worker returns None.
    """
    worker: Any = distributed.get_worker()
    if not (address := checked.get(worker.id)):
        return None
    client: Any = distributed.get_client()
    attempt = uuid.uuid4().hex

    def tell(kind: str, args: bytes) -> None:
        worker.log_event(topic, [key, address, attempt, kind, args])

    def wanted() -> bool:
        """The scheduler drops a task when its client says so or is gone, however that ended."""
        return client.status == "running" and key in client.processing().get(address, ())

    tell("started", pickle.dumps(()))
    pipe, theirs = multiprocessing.Pipe()
    scratch = tempfile.TemporaryDirectory(prefix="netvet-", ignore_cleanup_errors=True)
    with pipe, theirs, scratch as out:
        argv = [sys.executable, "-P", "-c", f"from {process.__name__} import main; main()"]
        argv += [str(theirs.fileno()), worker.id, out]
        with Child(argv, pass_fds=[theirs.fileno()]) as child, suppress(EOFError, OSError):
            theirs.close()
            _pipes[attempt] = pipe
            try:
                pipe.send_bytes(job)
                while wanted():
                    if pipe.poll(0.5):
                        kind, args = pipe.recv()
                        if kind == "reply":
                            return address, args
                        tell(kind, args)
            finally:
                del _pipes[attempt]
    why = f"its netvet process ended with status {child.process.returncode}"
    tell("ended", pickle.dumps((why,)))
    raise ProcessEnded(why)


async def answer(attempt: str, part: bytes) -> None:
    """Returns when the process has taken it, so a long answer never piles up in memory."""
    await asyncio.to_thread(_pipes[attempt].send_bytes, part)
