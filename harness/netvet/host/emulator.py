"""A QEMU process, and the sockets that lead to it."""

import shutil
import socket
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from netvet.host.process import Child, quoted


class Emulator:
    """Adds the character devices `console`, `port` and `monitor` to `argv`, and starts it."""

    def __init__(self, argv: Sequence[str]) -> None:
        self.argv = list(argv)
        self._log: Path | None = None
        with ExitStack() as ours, ExitStack() as theirs:
            fds: dict[str, int] = {}

            def connect(name: str) -> socket.socket:
                near, far = socket.socketpair()
                fds[name] = theirs.enter_context(far).fileno()
                return ours.enter_context(near)

            self.console, self.port, self.monitor = map(connect, ("console", "port", "monitor"))
            command = list(argv)
            for name, fd in fds.items():
                command += ["-chardev", f"socket,id={name},fd={fd}"]
            # It may start before the folder for its log exists.
            self._output = ours.enter_context(tempfile.TemporaryFile("a+b", buffering=0))
            self.note(quoted(command) + "\n")
            ours.callback(self._save)
            self.child = ours.enter_context(
                Child(command, pass_fds=[*fds.values()], stdout=self._output, stderr=self._output)
            )
            self.cleanup = ours.pop_all()

    def log_to(self, log: Path) -> None:
        """Write what has been said so far to `log`, and the rest at the end."""
        self._log = log
        self._save()

    def note(self, text: str) -> None:
        self._output.write(text.encode(errors="surrogateescape"))

    def said(self) -> str:
        self._output.seek(0)
        return self._output.read().decode(errors="replace").partition("\n")[2]

    def _save(self) -> None:
        if self._log:
            self._output.seek(0)
            with self._log.open("wb") as file:
                shutil.copyfileobj(self._output, file)
