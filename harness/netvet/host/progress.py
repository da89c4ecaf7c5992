"""Progress: live bars on a terminal, plain lines anywhere else."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

from netvet.model.note import Note

#: Takes the share that is done, where it is known, and a few words on the state.
Update = Callable[[float | None, str], None]

_SECONDS_BETWEEN_LINES = 30


class Progress:
    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream = stream or sys.stderr
        self.notes: list[str] = []
        """All that was said once."""
        self.given: list[str] = []
        """Those of them that came from the calling program."""

    def say(self, text: str) -> None:
        printable = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
        print(printable, file=self._stream, flush=True)

    def note(self, text: str) -> None:
        """For a program that calls netvet: say something once, and keep it for the report."""
        self.given.append(text)
        self._say_once(text)

    def tell(self, note: Note) -> Note:
        """Say it once, now. It is for the caller to take it to the result."""
        self._say_once(str(note))
        return note

    def _say_once(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
            self.say(text)

    @contextmanager
    def task(self, title: str) -> Iterator[Update]:
        started = time.monotonic()
        with (self._bar if self._stream.isatty() else self._lines)(title) as update:
            yield update
        self.say(f"{title}: done in {time.monotonic() - started:.0f} s")

    @contextmanager
    def _lines(self, title: str) -> Iterator[Update]:
        last = time.monotonic()

        def update(share: float | None, state: str) -> None:
            nonlocal last
            if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
                last = time.monotonic()
                self.say(f"{title}: {state}")

        self.say(f"{title} ...")
        yield update

    @contextmanager
    def _bar(self, title: str) -> Iterator[Update]:
        from rich import progress
        from rich.console import Console

        with progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(bar_width=20),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.fields[state]}", markup=False),
            console=Console(file=self._stream),
            transient=True,
            refresh_per_second=2,
            redirect_stdout=False,
            redirect_stderr=False,
        ) as bars:
            bar = bars.add_task(title, total=None, state="")
            yield lambda share, state: bars.update(
                bar, total=None if share is None else 1, completed=share, state=state
            )
