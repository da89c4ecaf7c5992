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
from netvet.kernel import tdc
from netvet.kernel.kbuild import MakeFailed
from netvet.kernel.selftests import Selftest, build_selftests, parse_selftests
from netvet.model.base import PART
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
        changed: dict[object, tuple[str, ...]] = {
            str(test): _changed_cases(test, source) for test in self.tests
        }
        own = [
            trial
            for trial in trials
            if (trial.scenario, trial.side) == ("selftest", "patched")
            and str(trial.params.get(PART, "")).startswith(
                changed.get(trial.params.get("test"), ())
            )
        ]
        # Only tdc's cases are known one by one to be the series'. A script may skip an old one.
        exact = {str(test) for test in self.tests if test.cases}
        never = {
            t.label
            for t in own
            if t.outcome in FAILED or (t.outcome == "skipped" and t.params["test"] in exact)
        }
        never -= {t.label for t in own if t.outcome == "passed"}
        return [
            f"{label} never passes, and the series changes that test" for label in sorted(never)
        ]


def _changed_cases(test: Selftest, source: Prepared) -> tuple[str, ...]:
    """How the names of the cases start that the series may have changed."""
    overlay = source.applied.overlay
    if not test.cases:
        return ("",) if overlay.keys() & test.paths else ()
    # Many of tdc's other cases fail for no better reason than an old iproute2.
    files = [path for path in overlay if Path(path).is_relative_to(test.cases)]
    ids = [tdc.changed_ids(source.base.tree.read(path), overlay[path]) for path in files]
    return tuple(f"{name} - " for names in ids for name in names)


def only_skipping(trials: Sequence[Trial]) -> list[str]:
    """Caveats for the tests and cases that measured nothing, and would go unseen beside others."""
    own = [trial for trial in trials if trial.scenario == "selftest"]
    ran = {trial.label for trial in own if trial.outcome != "skipped"}
    idle = {trial.label: trial.params for trial in own if trial.label not in ran}
    wholes = {params["test"]: label for label, params in idle.items() if PART not in params}
    cases = [
        label for label, params in idle.items() if PART in params and params["test"] not in wholes
    ]
    caveats = [f"{label} untested, as it only skips" for label in sorted(wholes.values())]
    if len(cases) > 1:
        return [*caveats, f"{len(cases)} selftest cases untested, as they only skip"]
    return caveats + [f"{label} untested, as it only skips" for label in cases]


@contextmanager
def open_selftests(names: Sequence[str]) -> Iterator[Selftests]:
    if not (tests := parse_selftests(names)):
        yield Selftests()
        return
    require("selftests")
    with tempfile.TemporaryDirectory(prefix="netvet-selftests-") as name:
        Path(name, "test_kselftest.py").write_text(_SCENARIO.format(tests=list(map(str, tests))))
        yield Selftests(tests, Path(name))
