"""The entry point: every way of ending becomes one message and an exit code."""

import errno
import gc
import io
import os
import select
import signal
import sys
import traceback
from contextlib import suppress
from typing import NoReturn

from netvet.errors import MachineError, NetvetError


def main() -> None:
    stopped_by: list[int] = []

    def stop(number: int, _frame: object) -> None:
        stopped_by.append(number)
        raise KeyboardInterrupt

    def stop_if_unread(number: int, frame: object) -> None:
        if _silence_closed_outputs():
            stop(number, frame)

    # Not the system's default action: a child's pipe or a socket that breaks must stay an error.
    signal.signal(signal.SIGPIPE, stop_if_unread)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)
    try:
        _run()
    except NetvetError as error:
        _end(str(error), error.exit_code)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        _end(f"the disk is full: {error}" if full else str(error), MachineError.exit_code)
    except Exception:
        # Python's own status would be 1, which says that the series failed.
        with suppress(OSError):
            traceback.print_exc()
        _end("this is a bug in netvet; nothing is known of the series", MachineError.exit_code)
    finally:
        # Spares Python a tenth of a second of collecting garbage on its way out.
        gc.freeze()
        if stopped_by:
            # Ending by the signal itself lets a calling shell or `git bisect run` stop too.
            if stopped_by[0] != signal.SIGPIPE:
                _say("interrupted")
            signal.signal(stopped_by[0], signal.SIG_DFL)
            os.kill(os.getpid(), stopped_by[0])


def _run() -> None:
    from netvet.cli.commands import app
    from netvet.host.paths import cache_must_be_writable

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        with cache_must_be_writable():
            app(prog_name="netvet")
    except SystemExit as ended:
        # Typer and Rich answer any broken pipe with 1, which says that the series failed.
        if isinstance(ended.__context__, BrokenPipeError):
            raise ended.__context__ from None
        raise


def _silence_closed_outputs() -> bool:
    """Whether the reader of standard output or standard error has gone."""
    outputs = select.poll()
    for descriptor in (1, 2):
        outputs.register(descriptor, 0)
    closed = [fd for fd, event in outputs.poll(0) if event & (select.POLLERR | select.POLLHUP)]
    for descriptor in closed:
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    return bool(closed)


def _say(message: str) -> None:
    printable = "".join(c if c.isprintable() or c in "\n\t" else repr(c)[1:-1] for c in message)
    with suppress(OSError):
        print(f"netvet: {printable}", file=sys.stderr, flush=True)


def _end(message: str, code: int) -> NoReturn:
    _say(message)
    sys.exit(code)
