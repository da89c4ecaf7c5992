"""The host's end of the command channel, a virtio port apart from the console.

A frame is three 32-bit words (type, job, length) and a payload.

    to the guest:    S spawn, I input (empty: end of input), K signal, P ping
    from the guest:  O output, E error output, X exit status, P ready or pong
"""

import itertools
import socket
import struct
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

_HEADER = struct.Struct("=III")
_MAX_FRAME = 1 << 20
MAX_OUTPUT = 64 << 20


@dataclass
class Stream:
    """One output of a job. It is kept, or handed to `sink` as it arrives."""

    data: bytearray = field(default_factory=bytearray)
    sink: Callable[[bytes], object] | None = None

    def add(self, chunk: bytes) -> None:
        if self.sink:
            with suppress(OSError):
                self.sink(chunk)
        elif len(self.data) <= MAX_OUTPUT:
            self.data += chunk

    @property
    def text(self) -> str:
        return self.data.decode(errors="replace")


@dataclass
class Remote:
    """What is known of a job. Only the guest's own record of its end sets `status`."""

    id: int
    out: Stream
    err: Stream
    status: int | None = None


class Channel:
    def __init__(
        self,
        port: socket.socket,
        wake: Callable[[], None],
        now: Callable[[], float] = time.monotonic,
    ) -> None:
        self._now = now
        self._port = port
        self._wake = wake
        self._ids = itertools.count(1)
        self._running: dict[int, Remote] = {}
        self._sending = threading.Lock()
        self._unsent = bytearray()
        self._pinged: float | None = None
        self._heard = now()
        self.ready = False
        self.closed = False
        self._thread = threading.Thread(target=self._read, daemon=True)
        self._thread.start()

    def _read(self) -> None:
        with suppress(OSError, struct.error), self._port.makefile("rb") as port:
            while True:
                kind, job, length = _HEADER.unpack(port.read(_HEADER.size))
                if length > _MAX_FRAME:
                    break
                self._dispatch(chr(kind & 0xFF), job, port.read(length))
        self.closed = True
        self._wake()

    def _dispatch(self, kind: str, job: int, payload: bytes) -> None:
        self.ready, self._heard, self._pinged = True, self._now(), None
        if remote := self._running.get(job):
            if kind == "X":
                (remote.status,) = struct.unpack("=i", payload)
                del self._running[job]
            else:
                (remote.out if kind == "O" else remote.err).add(payload)
        self._wake()

    def send(self, kind: str, job: int, payload: bytes = b"") -> None:
        with self._sending:
            self._unsent += _HEADER.pack(ord(kind), job, len(payload)) + payload
        self.flush()

    def flush(self) -> bool:
        """Send what the guest will take now: a hung one must not block the host."""
        with self._sending, suppress(OSError):
            while self._unsent:
                del self._unsent[: self._port.send(self._unsent, socket.MSG_DONTWAIT)]
        return not self._unsent

    def spawn(self, words: list[str], out: Stream, err: Stream) -> Remote:
        remote = Remote(next(self._ids), out, err)
        self._running[remote.id] = remote
        self.send("S", remote.id, "".join(f"{w}\0" for w in words).encode(errors="surrogateescape"))
        return remote

    def unanswered_for(self) -> float:
        """Seconds since a ping that got no answer. Pings a guest that has been quiet."""
        now, pinged = self._now(), self._pinged
        self.flush()
        if pinged is not None:
            return now - pinged
        if self.ready and now - self._heard > 3:
            self._pinged = now
            self.send("P", 0)
        return 0

    def close(self) -> None:
        with suppress(OSError):
            self._port.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._port.close()
