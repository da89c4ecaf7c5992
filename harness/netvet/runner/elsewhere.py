"""Several visits to guests at once. pytest cannot run twice in a process, so each has its own."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from netvet.errors import MachineError, NetvetError
from netvet.host.process import Child
from netvet.host.progress import Update
from netvet.host.turns import Turns, pair
from netvet.model.base import Case
from netvet.model.trial import Trial
from netvet.plugin.guests import Guests, KernelUnderTest
from netvet.runner.suite import Suite
from netvet.runner.trials import run_cases
from netvet.vm.boot import Hypervisor


@dataclass(frozen=True)
class Visit:
    """Some cases, one after another, on one kernel."""

    suite: Suite
    cases: Sequence[Case]
    hypervisor: Hypervisor
    subject: KernelUnderTest
    logs: Path
    round: int
    out: Path
    until_failure: bool
    turns: Turns | None = None

    def run(self, update: Update = lambda share, state: None) -> list[Trial]:
        started = count()
        return run_cases(
            self.suite,
            self.cases,
            Guests(self.hypervisor, self.subject, self.logs, self.turns),
            round=self.round,
            out=self.out,
            announce=lambda case: update(next(started) / len(self.cases), case.label),
            until_failure=self.until_failure,
        )


def at_once(visits: Sequence[Visit], update: Update) -> list[Trial]:
    """The first runs in this process, and shows its progress."""
    with ExitStack() as running:
        others = [running.enter_context(_started(visit)) for visit in visits[1:]]
        return visits[0].run(update) + [trial for wait in others for trial in wait()]


def case_by_case(visits: Sequence[Visit], update: Update) -> list[Trial]:
    """Two visits take turns, and the guest that waits is frozen.

    A host's speed changes within seconds, and so two trials of a case meet much the same host.
    """
    with pair() as both:
        here, there = (replace(v, turns=turns) for v, turns in zip(visits, both, strict=True))
        with _started(there) as wait:
            both[1].close()
            trials = here.run(update)
            both[0].close()
            return trials + wait()


@contextmanager
def _started(visit: Visit) -> Iterator[Callable[[], list[Trial]]]:
    with tempfile.TemporaryFile() as order, tempfile.TemporaryFile("w+b") as answer:
        pickle.dump(visit, order)
        order.seek(0)
        argv = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
        streams = {"stdin": order, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        fds = [answer.fileno(), *(visit.turns.descriptors if visit.turns else ())]
        with Child([*argv, str(answer.fileno())], pass_fds=fds, **streams) as child:

            def wait() -> list[Trial]:
                said = child.process.communicate()[0].decode(errors="replace")
                if status := child.process.returncode:
                    raise MachineError(
                        f"a process that ran cases ended with {status}: {said[-999:]}"
                    )
                answer.seek(0)
                found: list[Trial] | NetvetError = pickle.load(answer)
                if isinstance(found, NetvetError):
                    raise found
                return found

            yield wait


def serve() -> None:
    found: list[Trial] | NetvetError
    try:
        found = pickle.load(sys.stdin.buffer).run()
    except NetvetError as error:
        found = error
    with os.fdopen(int(sys.argv[1]), "wb") as answer:
        pickle.dump(found, answer)
