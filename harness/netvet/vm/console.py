"""A guest's console: logged whole, and searched for faults as it arrives."""

import os
import re
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, cast

import pexpect
from pexpect.fdpexpect import fdspawn

from netvet.errors import MachineError
from netvet.vm import splats
from netvet.vm.errors import KernelFault

_TAIL = 8_000
#: lockdep prints its stack after every chain that led to the report.
_TRACE = 64_000


def fed_from(pipe: IO[bytes], cleanup: ExitStack) -> socket.socket:
    """A `Console`'s source. What `cleanup` is given after this must end the pipe's writer."""

    def pump() -> None:
        with feed, suppress(OSError):
            while data := os.read(pipe.fileno(), 1 << 16):
                feed.sendall(data)

    source, feed = socket.socketpair()
    thread = threading.Thread(target=pump, daemon=True)
    thread.start()
    cleanup.callback(thread.join)
    return cleanup.enter_context(source)


class Console:
    def __init__(
        self, source: socket.socket, log: Path, wake: Callable[[], None], slowness: float = 1
    ) -> None:
        self._slowness = slowness
        self._source = source
        self._wake = wake
        self._log = log
        self._headline = ""
        self._trace = ""
        self._whole_trace = ""
        self._provoked: tuple[tuple[re.Pattern[str], list[str]], ...] = ()
        self._trouble: OSError | None = None
        self._ended = threading.Event()
        self.recent = ""
        self.last_output = time.monotonic()
        self._thread = threading.Thread(target=self._read, daemon=True)
        self._thread.start()

    def _read(self) -> None:
        stream = fdspawn(self._source.fileno(), use_poll=True)
        pending = b""
        try:
            with self._log.open("ab", buffering=0) as log:
                stream.logfile_read = log
                while True:
                    pending += cast(bytes, stream.read_nonblocking(65536, timeout=None))
                    self.last_output = time.monotonic()
                    lines, newline, pending = pending.rpartition(b"\n")
                    pending = pending[-_TAIL:]
                    self._scan(lines + newline)
        except (pexpect.EOF, ConnectionError):
            self._scan(pending)
        except OSError as error:
            self._trouble = error
        finally:
            self._ended.set()
            self._wake()

    def _scan(self, lines: bytes) -> None:
        text = lines.decode(errors="replace").replace("\r", "")
        if self._headline:
            self._trace = (self._trace + text)[:_TRACE]
        elif fault := self._first_fault(text):
            # The line before a splat often says why.
            before = (self.recent + text[: fault.start()]).splitlines(keepends=True)[-3:]
            before = [line for line in before if not splats.FAULT.search(line)]
            self._trace = ("".join(before) + text[fault.start() :])[:_TRACE]
            self._headline = fault[1]
        self.recent = (self.recent + text)[-_TAIL:]
        self._wake()

    def _first_fault(self, text: str) -> re.Match[str] | None:
        for fault in splats.FAULT.finditer(text):
            takers = [seen for pattern, seen in self._provoked if pattern.search(fault[1])]
            if not takers:
                return fault
            for seen in takers:
                seen.append(fault[1])
        return None

    @contextmanager
    def excusing(self, pattern: str) -> Iterator[list[str]]:
        """Headlines that match go to the list, and are no fault."""
        seen: list[str] = []
        self._provoked += ((re.compile(pattern), seen),)
        try:
            yield seen
        finally:
            self._provoked = tuple(each for each in self._provoked if each[1] is not seen)

    def tail(self) -> str:
        return "\n".join(self.recent.splitlines()[-25:])

    def check(self, who: str, decode: Callable[[str], str] = str) -> None:
        """Raise the first fault, once its trace has arrived."""
        if self._trouble:
            raise MachineError(f"cannot keep the console in {self._log}: {self._trouble.strerror}")
        if not self._headline:
            return
        self._whole_trace = self._whole_trace or self._wait_for_trace()
        trace = decode(self._whole_trace)
        raise KernelFault(
            f"{who}: {self._headline}",
            signature=f"{who}: {splats.signature(self._headline, trace)}",
            trace=trace,
        )

    def _wait_for_trace(self) -> str:
        started = time.monotonic()
        while not splats.TRACE_END.search(self._trace) and not self._ended.wait(0.05):
            # Half a stack would give another signature, so a pause within one is sat out.
            pause = 1 if splats.has_stack(self._headline, self._trace) else 5 * self._slowness
            if time.monotonic() > min(started + 5 * pause, self.last_output + pause):
                break
        return self._trace

    def wait_for_end(self) -> None:
        self._ended.wait(2)

    def close(self) -> None:
        with suppress(OSError):
            self._source.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._source.close()
