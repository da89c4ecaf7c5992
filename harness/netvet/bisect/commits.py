"""Building and measuring the commits of a git repository, for a bisect."""

import hashlib
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from netvet.bisect.journal import Build, Journal
from netvet.bisect.repository import Repository
from netvet.compare.experiment import Experiment
from netvet.compare.rounds import Schedule
from netvet.compare.source import KernelSource
from netvet.errors import InputError, NetvetError
from netvet.host.cache import write_json
from netvet.host.progress import Progress
from netvet.kernel.apply import apply_patches
from netvet.kernel.config import Config
from netvet.kernel.git import local_tree
from netvet.kernel.kbuild import MakeFailed
from netvet.model.base import Case
from netvet.model.note import Note, Notice
from netvet.model.reach import Reach
from netvet.model.request import KernelRequest
from netvet.model.series import Series
from netvet.model.trial import Side, Trial
from netvet.runner.protocol import Runner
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
    notes: list[Note] = field(default_factory=list)
    _sources: dict[str, KernelSource] = field(default_factory=dict)

    def resume(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            self.journal = Journal.model_validate_json((self.folder / "journal.json").read_bytes())
        except FileNotFoundError:
            pass
        except ValidationError:
            self.note(Notice.JOURNAL_DAMAGED())

    @property
    def width(self) -> int:
        return max(self.runner.width, 1)

    def keep(self, journal: Journal) -> None:
        write_json(self.folder / "journal.json", journal.model_dump(by_alias=True))

    def describe(self, commit: str) -> str:
        return f"{commit[:12]} {self.repository.subjects([commit])[commit]}"

    def say(self, text: str) -> None:
        self.progress.say(text)

    def note(self, note: Note) -> None:
        self.notes.append(self.progress.tell(note))

    def check_time(self) -> None:
        if self.deadline is not None and time.monotonic() >= self.deadline:
            raise OutOfTime

    def build(self, commit: str) -> Build:
        try:
            experiment = self._experiment(commit)
            experiment.build("patched", f"logs/{commit[:12]}/build.log")
        except InputError as error:
            # At an end the input may be at fault. In between, it is the commit.
            if commit in self.ends and not isinstance(error, _Conflict):
                raise
            return Build(kernel=commit, obstacle=str(error).rstrip("."))
        if failed := experiment.build_error:
            # Places move from commit to commit, and make may meet the errors in another order.
            errors = _ERROR.findall(f"{failed}\n{failed.log}") or [str(failed)]
            return Build(
                kernel=commit,
                obstacle=f"it does not build: {failed}",
                errors=tuple(dict.fromkeys(re.sub(r"\b\d+\b", "", each) for each in errors))[:100],
                trace=failed.excerpt,
            )
        kernel = experiment.kernels["patched"]
        # The build id does not cover the code that unpacks the kernel.
        image = kernel.image.read_bytes() if kernel.image.exists() else b""
        return Build(kernel=f"{kernel.build_id}-{hashlib.sha256(image).hexdigest()[:12]}")

    def inputs(self) -> frozenset[str] | None:
        """What the build of an end reads. The one built last is tried first, as that is quick."""
        for commit in reversed(self.ends):
            if not self.journal.builds[commit].obstacle:
                with suppress(MakeFailed):
                    patched = {p for one in self.stack for each in one.patches for p in each.files}
                    return self._source(commit).builds.inputs() | patched
        return None

    def measure(
        self, commit: str, reference: str | None, schedule: Schedule, seen: Sequence[Trial]
    ) -> None:
        self.check_time()
        experiment = self._experiment(commit, reference)
        logs = f"logs/{commit[:12]}" + (f"/against-{reference[:12]}" if reference else "")
        experiment.run_rounds(schedule, logs, seen=seen)
        self.journal.accel, self.journal.host = experiment.accel, experiment.host

    def reach(self, commit: str, case: Case) -> Reach | None:
        """Which of a commit's lines a case runs."""
        try:
            return self._experiment(commit, self.repository.resolve(f"{commit}^")).reach_of([case])
        except (MakeFailed, NetvetError) as error:  # The answer stands without it.
            self.note(Notice.NO_REACH(error=str(error)))
            return None

    def _experiment(self, commit: str, reference: str | None = None) -> Experiment:
        sides: dict[Side, str | None] = {"base": reference, "patched": commit}
        sources = {side: self._source(each) for side, each in sides.items() if each}
        # Any commit may change either side of virtio.
        return Experiment(
            self.runner, self.suite, sources, self.folder, self.progress, own_nested_kernels=True
        )

    def _source(self, commit: str) -> KernelSource:
        """Kept, as it remembers its kernel, and on a cluster the worker that has its objects."""
        if commit not in self._sources:
            tree = local_tree(self.repository.folder, commit, self.progress)
            patches = [patch for series in self.stack for patch in series.patches]
            applied = apply_patches(tree, patches, fuzz=self.request.fuzz)
            if applied.conflict:
                raise _Conflict(applied.conflict.message)
            sandbox = self.request.sandbox and any(series.remote for series in self.stack)
            builds = self.runner.builds(tree, self.config, sandbox=sandbox)
            self._sources[commit] = KernelSource(tree, builds, applied.overlay)
        return self._sources[commit]
