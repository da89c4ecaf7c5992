"""A repeated command starts its first guest at once, so that it boots while Python loads.

The guess is the QEMU command line that came first last time. The guest is used only if the command,
having read and checked everything as usual, asks for exactly that line. Import nothing slow here.
"""

import fcntl
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import takewhile

from netvet.errors import MachineError
from netvet.host.arch import host_arch
from netvet.host.emulator import Emulator
from netvet.host.paths import cache_dir

_VERSION = 1


class _Guess:
    def __init__(self, args: Sequence[str]) -> None:
        self._memo = cache_dir() / f"first-boot-{args[0]}.json"
        # What a shell is to run has no bearing on its guest.
        self._asked = [_VERSION, *takewhile("--".__ne__, args)]
        self.early: Emulator | None = None

    def start(self) -> None:
        with suppress(OSError, ValueError, TypeError, LookupError, MachineError):
            asked, argv = json.loads(self._memo.read_bytes())
            if asked == self._asked and argv[0] == host_arch().qemu and _machine_is_free():
                self.early = Emulator(argv)

    def remember(self, argv: Sequence[str]) -> None:
        with suppress(OSError):
            self._memo.write_text(json.dumps([self._asked, argv]))


_guess: _Guess | None = None


def _machine_is_free() -> bool:
    """Not even a boot may disturb what another netvet measures."""
    with (cache_dir() / "machine.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


@contextmanager
def guessing(args: Sequence[str]) -> Iterator[None]:
    """Around the whole of the command whose arguments are `args`."""
    global _guess
    if args and args[0] in ("run", "shell"):
        _guess = _Guess(args)
        _guess.start()
    try:
        yield
    finally:
        give_up()
        _guess = None


def give_up() -> None:
    """End the early guest: its files are about to change, or the machine is wanted for more."""
    if _guess and _guess.early:
        early, _guess.early = _guess.early, None
        early.cleanup.close()


def launch(argv: Sequence[str]) -> Emulator:
    """The early guest if it is this one, else a new one."""
    global _guess
    if _guess:
        early = _guess.early
        # Even if it has ended: booting again could hide a fault that comes only now and then.
        if early and early.argv == list(argv):
            _guess = None
            return early
        give_up()
        _guess.remember(argv)
        _guess = None
    return Emulator(argv)
