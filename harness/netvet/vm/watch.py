"""The one place where the host waits for a guest, so that any fault ends any wait at once."""

import threading
import time
from collections.abc import Callable

#: Raises if something is wrong. Called without the lock, so it may take its time.
Check = Callable[[], None]


class Watch:
    """Shared by a guest and the guests nested in it."""

    def __init__(self) -> None:
        self._changed = threading.Event()
        self.checks: list[Check] = []
        self.state: Callable[[], str] = str
        """The outer guest's queues and blocked tasks, for a stall's report."""
        self.on_leaving: Callable[[], None] | None = None
        self.stopped: Callable[[], bool] = bool
        self.held = 0.0
        """The seconds for which the guest has been stopped, by netvet or a debugger."""

    def now(self) -> float:
        """The clock of every time limit."""
        return time.monotonic() - self.held

    def leaving(self) -> None:
        """A scenario is about to take its devices down. `on_leaving` hears of the first time."""
        visit, self.on_leaving = self.on_leaving, None
        if visit:
            visit()

    def wake(self) -> None:
        """Called by the reading threads after each change."""
        self._changed.set()

    def check(self) -> None:
        while self.stopped():
            started = time.monotonic()
            time.sleep(0.1)
            self.held += time.monotonic() - started
        for check in list(self.checks):
            check()

    def until(self, done: Callable[[], object], seconds: float) -> bool:
        """False if the time ran out."""
        deadline = self.now() + seconds
        while True:
            self._changed.clear()
            finished = bool(done())
            self.check()
            left = deadline - self.now()
            if finished or left <= 0:
                return finished
            self._changed.wait(min(left, 0.5))
