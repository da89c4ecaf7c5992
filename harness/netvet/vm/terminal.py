"""A guest's command on this process's own input and output."""

import os
import select
import shutil
import termios
import tty
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from netvet.vm.channel import Stream
from netvet.vm.guest import Guest


def attach(guest: Guest, argv: Sequence[str]) -> int:
    """Run a command, or else a shell, and return its status."""
    interactive = os.isatty(0) and os.isatty(1)
    if not argv:
        argv = ["env", f"TERM={os.environ.get('TERM', 'linux')}", "bash", "--norc"]
    job = guest.start(
        *argv,
        out=Stream(sink=partial(_write, 1)),
        err=Stream(sink=partial(_write, 2)),
        terminal=shutil.get_terminal_size() if interactive else None,
    )
    inputs = [0]
    with _raw_keys(interactive):
        while not guest.watch.until(lambda: not job.running, 0.01):
            while guest.channel.flush() and select.select(inputs, [], [], 0)[0]:
                data = os.read(0, 1 << 16)
                job.feed(data)
                inputs = inputs if data else []
    return job.wait(check=False).status


def _write(fd: int, data: bytes) -> None:
    while data:
        data = data[os.write(fd, data) :]


@contextmanager
def _raw_keys(interactive: bool) -> Iterator[None]:
    """Ctrl-C and the like belong to the guest's terminal."""
    if not interactive:
        yield
        return
    saved = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSANOW)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, saved)
