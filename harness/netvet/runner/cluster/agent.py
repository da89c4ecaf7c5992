"""The process that does one run's jobs on a worker.

Dask cannot stop a task's thread, and pytest patches the whole process that it runs in. A process
can be killed, with all that it started, and no scenario can disturb Dask or another run.
"""

import os
import pickle
import shutil
import sys
import threading
import traceback
from pathlib import Path
from typing import IO

from netvet.errors import MachineError, NetvetError
from netvet.host.progress import Progress
from netvet.kernel.kbuild import MakeFailed
from netvet.runner.cluster import wire
from netvet.runner.cluster.bundles import read_folder


class _Relayed(Progress):
    def __init__(self, pipe: IO[bytes]) -> None:
        # Not a terminal, so a task is told in lines.
        super().__init__(Path(os.devnull).open("w"))  # noqa: SIM115
        self._pipe = pipe
        self._writing = threading.Lock()

    def say(self, text: str) -> None:
        self.send(wire.SAY, text.encode(errors="backslashreplace"))

    def note(self, text: str) -> None:
        self.send(wire.NOTE, text.encode(errors="backslashreplace"))

    def send(self, kind: str, payload: bytes) -> None:
        with self._writing:
            wire.write_frame(self._pipe, kind, payload)


def _do(job: bytes, site: wire.Site) -> wire.Reply:
    value, raised = None, None
    try:
        function, args, kwargs = pickle.loads(job)
        value = function(site, *args, **kwargs)
    except (NetvetError, MakeFailed) as error:
        raised = wire.Raised.of(error)
    except OSError as error:
        raised = wire.Raised.of(MachineError(str(error)))
    except Exception:
        raised = wire.Raised.of(MachineError(f"this is a bug in netvet\n{traceback.format_exc()}"))
    return wire.Reply(value, raised, site.out, read_folder(site.out))


def main(out: Path) -> None:
    with os.fdopen(os.dup(0), "rb") as jobs, os.fdopen(os.dup(1), "wb") as replies:
        # A scenario or a program that uses the standard streams must not meet the frames.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        progress = _Relayed(replies)
        while frame := wire.read_frame(jobs):
            out.mkdir()
            reply = _do(frame[1], wire.Site(progress, out))
            shutil.rmtree(out)
            progress.send(wire.REPLY, pickle.dumps(reply))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
