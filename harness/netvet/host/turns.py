"""Two processes take turns at the machine: together to get ready, and alone to measure."""

import fcntl
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Turns:
    """One process's hold on two locks. It ends with the process, so the other is never stuck."""

    queue: int
    machine: int
    waited: float = 0

    def take(self, *, alone: bool) -> None:
        """If the other is waiting, it goes first."""
        started = time.monotonic()
        fcntl.flock(self.machine, fcntl.LOCK_UN)
        fcntl.flock(self.queue, fcntl.LOCK_EX)
        fcntl.flock(self.machine, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        fcntl.flock(self.queue, fcntl.LOCK_UN)
        self.waited += time.monotonic() - started

    @property
    def descriptors(self) -> list[int]:
        return [fd for fd in (self.queue, self.machine) if fd >= 0]

    def close(self) -> None:
        """A child that has inherited the descriptors keeps the turn."""
        for fd in self.descriptors:
            os.close(fd)
        self.queue = self.machine = -1


@contextmanager
def pair() -> Iterator[list[Turns]]:
    """Both begin with a turn that they share."""
    with tempfile.TemporaryDirectory(prefix="netvet-turns-") as folder:
        files = [Path(folder, name) for name in ("queue", "machine")]
        both = [Turns(*(os.open(file, os.O_RDWR | os.O_CREAT) for file in files)) for _ in range(2)]
    try:
        for turns in both:
            turns.take(alone=False)
        yield both
    finally:
        for turns in both:
            turns.close()
