"""QEMU's monitor, which answers even when its guest does not."""

import json
import re
import socket
from typing import Any


class Monitor:
    """Speaks QMP. Raises OSError if QEMU does not answer."""

    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(2)
        self._connection = connection
        self._unread = b""
        self._greeted = False

    def ask(self, command: str) -> str:
        """A command of the human monitor."""
        if not self._greeted:
            self._execute("qmp_capabilities")
            self._greeted = True
        return str(self._execute("human-monitor-command", {"command-line": command}))

    def read(self, address: int, length: int) -> bytes:
        """From the kernel's memory."""
        said = self.ask(f"x /{length}xb {address:#x}")
        data = bytes.fromhex("".join(re.findall(r" 0x(\w\w)\b", said)))
        if len(data) != length:
            raise OSError(said.strip())
        return data

    def _execute(self, command: str, arguments: dict[str, str] | None = None) -> Any:
        request = {"execute": command, "arguments": arguments or {}}
        self._connection.sendall(json.dumps(request).encode())
        while True:
            while b"\n" not in self._unread:
                if not (data := self._connection.recv(1 << 16)):
                    raise OSError("QEMU has ended")
                self._unread += data
            line, _, self._unread = self._unread.partition(b"\n")
            answer = json.loads(line)
            if "error" in answer:
                raise OSError(answer["error"]["desc"])
            if "return" in answer:
                return answer["return"]
