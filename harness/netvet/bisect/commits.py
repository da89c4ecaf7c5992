"""A lab and a git repository, as the place where a bisect builds and boots commits."""

import hashlib
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from netvet.bisect.hunt import Round
from netvet.bisect.journal import Build, Journal
from netvet.bisect.repository import Repository
from netvet.compare.source import Change, Sources, emulated_pass
from netvet.errors import InputError
from netvet.host.cache import write_json
from netvet.host.progress import Progress
from netvet.kernel.apply import apply_patches
from netvet.kernel.config import Config
from netvet.kernel.git import GitTree, files_between, local_tree
from netvet.kernel.kbuild import MakeFailed
from netvet.model.base import Case
from netvet.model.kernel import Kernel
from netvet.model.reach import Reach
from netvet.model.request import KernelRequest
from netvet.model.series import Series
from netvet.model.trial import Side, Trial
from netvet.plugin.guests import KernelUnderTest
from netvet.reach.tally import tally
from netvet.runner.protocol import Builds, Rounds, Runner, StartOver
from netvet.runner.suite import Suite

_ERROR = re.compile(r"(?:\berror|\bError): .*|(?:undefined reference|multiple definition) [^;\n]*")


class OutOfTime(Exception):
    """The budget is spent."""


class _Conflict(InputError):
    """The series does not apply to a commit."""


@dataclass
class GitCommits:
    runner: Runner
    repository: Repository
    ends: tuple[str, str]
    request: KernelRequest
    config: Config
    stack: Sequence[Series]
    suite: Suite
    folder: Path
    """For the journal and the logs. The caller holds its lock."""
    deadline: float | None
    progress: Progress
    journal: Journal = field(default_factory=Journal)
    _builders: dict[str, Builds] = field(default_factory=dict)
    _kernels: dict[str, Kernel] = field(default_factory=dict)

    def resume(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            self.journal = Journal.model_validate_json((self.folder / "journal.json").read_bytes())
        except FileNotFoundError:
            pass
        except ValidationError:
            self.progress.note("The record of an earlier start cannot be read; starting anew.")

    @property
    def width(self) -> int:
        return max(self.runner.width, 1)

    def keep(self, journal: Journal) -> None:
        write_json(self.folder / "journal.json", journal.model_dump(by_alias=True))

    def describe(self, commit: str) -> str:
        return f"{commit[:12]} {self.repository.subjects([commit])[commit]}"

    def say(self, text: str) -> None:
        self.progress.say(text)

    def check_time(self) -> None:
        if self.deadline is not None and time.monotonic() >= self.deadline:
            raise OutOfTime

    def build(self, commit: str) -> Build:
        logs = self.folder / "logs" / commit[:12]
        logs.mkdir(parents=True, exist_ok=True)
        try:
            kernel = self._kernel(commit)
        except MakeFailed as error:
            (logs / "build.log").write_text(error.log)
            # Places move from commit to commit, and make may meet the errors in another order.
            errors = _ERROR.findall(f"{error}\n{error.log}") or [str(error)]
            return Build(
                kernel=commit,
                obstacle=f"it does not build: {error}",
                errors=tuple(dict.fromkeys(re.sub(r"\b\d+\b", "", each) for each in errors))[:100],
                trace=error.excerpt,
            )
        except InputError as error:
            # At an end the input may be at fault. In between, it is the commit.
            if commit in self.ends and not isinstance(error, _Conflict):
                raise
            return Build(kernel=commit, obstacle=str(error).rstrip("."))
        shutil.copy(kernel.build_log, logs / "build.log")
        # The build id does not cover the code that unpacks the kernel.
        image = kernel.image.read_bytes() if kernel.image.exists() else b""
        return Build(kernel=f"{kernel.build_id}-{hashlib.sha256(image).hexdigest()[:12]}")

    def inputs(self) -> frozenset[str] | None:
        """What the build of an end reads. The one built last is tried first, as that is quick."""
        for commit in reversed(self.ends):
            if not self.journal.builds[commit].obstacle:
                with suppress(MakeFailed):
                    patched = {p for one in self.stack for each in one.patches for p in each.files}
                    return self._builds(commit).inputs() | patched
        return None

    @contextmanager
    def rounds(self, commit: str, reference: str | None) -> Iterator[Round]:
        self.check_time()
        sides: list[tuple[Side, str | None]] = [("base", reference), ("patched", commit)]
        # Any commit may change either side of virtio, so a nested guest runs its host's kernel.
        kernels = {side: self._kernel(each) for side, each in sides if each}
        subjects = [
            KernelUnderTest(side, kernel, nested_kernel=kernel) for side, kernel in kernels.items()
        ]
        logs = f"logs/{commit[:12]}" + (f"/against-{reference[:12]}" if reference else "")
        with self.runner.rounds(self.suite, subjects, self.folder, logs) as rounds:
            yield partial(_run_round, rounds)
            self.journal.accel, self.journal.host = rounds.accel, rounds.host

    def reach(self, commit: str, parent: str, case: Case) -> Reach | None:
        """Which of a commit's lines a case runs. None if either kernel is not to be had."""
        try:
            kernels: dict[Side, Kernel] = {
                "base": self._kernel(parent),
                "patched": self._kernel(commit),
            }
        except (MakeFailed, InputError):
            return None
        paths = files_between(self._tree(parent), self._tree(commit))
        tracking = Change(self._sources(parent), self._sources(commit), list(paths)).track(kernels)
        subjects = [
            KernelUnderTest(side, kernel, kernel, tracking.watchlists.get(side))
            for side, kernel in kernels.items()
        ]
        trials = emulated_pass(self.runner, self.suite, subjects, [case], self.folder, "logs/reach")
        return tally(tracking, trials, required=False).reach

    def _tree(self, commit: str) -> GitTree:
        return local_tree(self.repository.folder, commit, self.progress)

    def _sources(self, commit: str) -> Sources:
        tree = self._tree(commit)
        patches = [patch for series in self.stack for patch in series.patches]
        applied = apply_patches(tree, patches, fuzz=self.request.fuzz)
        if applied.conflict:
            raise _Conflict(applied.conflict.message.replace(", or see --base", ""))
        return Sources(tree, applied.overlay)

    def _builds(self, commit: str) -> Builds:
        """Kept, as on a cluster it remembers the worker that has the commit's objects."""
        if commit not in self._builders:
            sandbox = self.request.sandbox and any(series.remote for series in self.stack)
            tree = self._tree(commit)
            self._builders[commit] = self.runner.builds(tree, self.config, sandbox=sandbox)
        return self._builders[commit]

    def _kernel(self, commit: str) -> Kernel:
        if commit not in self._kernels:
            if self.stack:
                overlay = self._sources(commit).overlay
                self._kernels[commit] = self._builds(commit).patched(overlay)
            else:
                self._kernels[commit] = self._builds(commit).base()
        return self._kernels[commit]


def _run_round(rounds: Rounds, cases: Sequence[Case], number: int) -> list[Trial] | None:
    try:
        return rounds.run_round(cases, number)
    except StartOver:
        return None
