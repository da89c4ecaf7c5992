"""The entry point: every way of ending becomes one message and an exit code."""

import errno
import gc
import os
import signal
import sys
import traceback
from typing import NoReturn

from netvet.errors import MachineError, NetvetError


def main() -> None:
    stopped_by: list[int] = []

    def stop(number: int, _frame: object) -> None:
        stopped_by.append(number)
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)
    try:
        from netvet.cli.commands import app

        app(prog_name="netvet")
    except NetvetError as error:
        _end(str(error), error.exit_code)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        _end(f"the disk is full: {error}" if full else str(error), MachineError.exit_code)
    except Exception:
        # Python's own status would be 1, which says that the series failed.
        traceback.print_exc()
        _end("this is a bug in netvet; nothing is known of the series", MachineError.exit_code)
    finally:
        # Spares Python a tenth of a second of collecting garbage on its way out.
        gc.freeze()
        if stopped_by:
            # Ending by the signal itself lets a calling shell or `git bisect run` stop too.
            print("netvet: interrupted", file=sys.stderr, flush=True)
            signal.signal(stopped_by[0], signal.SIG_DFL)
            os.kill(os.getpid(), stopped_by[0])


def _end(message: str, code: int) -> NoReturn:
    printable = "".join(c if c.isprintable() or c in "\n\t" else repr(c)[1:-1] for c in message)
    print(f"netvet: {printable}", file=sys.stderr)
    sys.exit(code)
