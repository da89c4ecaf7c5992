"""The process in which a job runs on a worker.

Dask cannot stop a task's thread, and pytest patches the whole process that it runs in. A process
can be killed, with all that it started, and no scenario can disturb Dask or another run.
"""

import os
import pickle
import sys
import threading
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from netvet.errors import MachineError, NetvetError
from netvet.host.progress import Progress
from netvet.kernel.kbuild import MakeFailed
from netvet.model.note import Note
from netvet.runner.cluster.bundles import Files, read_folder


class Job(Progress):
    """Every job's first argument: its line to the client."""

    def __init__(self, pipe: Connection, worker: str, out: Path) -> None:
        # Not a terminal, so progress is told in lines.
        super().__init__(Path(os.devnull).open("w"))  # noqa: SIM115
        self.worker = worker
        """The worker's id."""
        self.out = out
        """An empty folder. What the job leaves there goes to the client, even if the job fails."""
        self._pipe = pipe
        self._sending = threading.Lock()

    def say(self, text: str) -> None:
        self.send("say", text)

    def tell(self, note: Note) -> Note:
        self.send("note", note)
        return note

    def ask(self, question: str, *args: object) -> Iterator[Any]:
        """The parts of the client's answer, as they arrive."""
        self.send(question, *args)
        return iter(self._pipe.recv, None)

    def send(self, kind: str, *args: object) -> None:
        with self._sending:
            self._pipe.send((kind, pickle.dumps(args)))  # Only the client unpickles these.


@dataclass(frozen=True)
class Reply:
    value: Any
    error: tuple[type[Exception], str, dict[str, Any]] | None
    """Class, message and attributes. Pickle would pass the message to the constructor again."""
    out: Path
    files: Files


def main() -> None:
    pipe = Connection(int(sys.argv[1]))
    os.set_inheritable(pipe.fileno(), False)
    job = Job(pipe, sys.argv[2], Path(sys.argv[3]))
    value, error = None, None
    try:
        value = pipe.recv()(job)
    except (NetvetError, MakeFailed) as raised:
        error = type(raised), raised.args[0], vars(raised)
    except OSError as raised:
        error = MachineError, str(raised), {}
    except Exception:
        error = MachineError, f"this is a bug in netvet\n{traceback.format_exc()}", {}
    job.send("reply", Reply(value, error, job.out, read_folder(job.out)))
