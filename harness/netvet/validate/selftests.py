"""`--selftests`: the kernel's own tests, as a scenario like a user's."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from netvet.compare.prepare import Prepared
from netvet.host.progress import Progress
from netvet.host.requirements import require
from netvet.kernel.kbuild import MakeFailed
from netvet.kernel.selftests import Selftest, build_selftests, parse_selftests
from netvet.model.result import Failure
from netvet.model.trial import FAILED, Trial

_SCENARIO = """\
from pathlib import Path

import pytest

from netvet.scenarios.selftest import run_selftest


@pytest.mark.parametrize("test", {tests!r})
def test_selftest(guest, record, test):
    run_selftest(guest, record, Path(__file__).with_name("selftests.tar"), test)
"""


@dataclass(frozen=True)
class Selftests:
    tests: Sequence[Selftest] = ()
    folder: Path | None = None
    """Holds the scenario and, once they are built, the tests."""

    def build(self, source: Prepared, out: Path, progress: Progress) -> list[Failure]:
        """From the patched tree, so that a test which the series adds is run on both kernels."""
        if not self.folder:
            return []
        build = partial(build_selftests, progress=progress, sandbox=source.sandbox)
        try:
            shutil.copy(build(self.tests, source.base.tree, source.applied.overlay), self.folder)
        except MakeFailed as error:
            log = "logs/build-selftests.log"
            (out / log).write_text(error.log)
            failure = Failure(
                kind="build",
                blame="base",
                message=f"The selftests do not build: {error}",
                trace=error.excerpt,
                log=log,
            )
            with suppress(MakeFailed):
                if old := [
                    test for test in self.tests if any(map(source.base.tree.read, test.paths))
                ]:
                    build(old, source.base.tree, {})
                failure = failure.model_copy(update={"blame": "series"})
            return [failure]
        return []

    def unproven(self, source: Prepared, trials: Sequence[Trial]) -> list[str]:
        """A test for a new feature fails on the base in any case, so that is no excuse."""
        changed = [str(t) for t in self.tests if source.applied.overlay.keys() & t.paths]
        own = [
            trial
            for trial in trials
            if (trial.scenario, trial.side) == ("selftest", "patched")
            and trial.params["test"] in changed
        ]
        never = {t.label for t in own if t.outcome in FAILED}
        never -= {t.label for t in own if t.outcome == "passed"}
        return [
            f"{label} never passes, and the series changes that test" for label in sorted(never)
        ]


@contextmanager
def open_selftests(names: Sequence[str]) -> Iterator[Selftests]:
    if not (tests := parse_selftests(names)):
        yield Selftests()
        return
    require("selftests")
    with tempfile.TemporaryDirectory(prefix="netvet-selftests-") as name:
        Path(name, "test_kselftest.py").write_text(_SCENARIO.format(tests=list(map(str, tests))))
        yield Selftests(tests, Path(name))
