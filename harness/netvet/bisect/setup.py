"""From a request to a bisect that can start, or go on. Bad input shows here."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from netvet import __version__
from netvet.bisect.commits import GitCommits
from netvet.bisect.repository import Repository
from netvet.compare.keys import as_first_released, first_config, spell
from netvet.compare.planning import make_plan
from netvet.compare.prepare import config_for, load_stack
from netvet.compare.selection import check_targets
from netvet.errors import InputError
from netvet.host.cache import digest, locked
from netvet.host.paths import cache_dir
from netvet.host.progress import Progress
from netvet.kernel.config import Config
from netvet.model.ancestry import Ancestry
from netvet.model.base import Case
from netvet.model.plan import Question
from netvet.model.request import RunRequest
from netvet.model.series import Series, Target
from netvet.runner.collect import collect
from netvet.runner.protocol import Runner
from netvet.runner.suite import Suite


@dataclass(frozen=True)
class BisectRequest:
    run: RunRequest
    """Its series go on top of every step. Its base and its claims play no part."""
    tree: Path
    good: str
    bad: str
    metric: str | None = None
    cases: Sequence[Case] = ()
    """Exactly these, in place of -k."""
    budget_seconds: float | None = None
    """No build or round starts after it."""
    confidence: float = 0.99
    failures_only: bool = False
    either_way: bool = False
    """If the bad end is in no way worse, hunt what is worse at the good end."""


@dataclass(frozen=True)
class Setup:
    request: BisectRequest
    repository: Repository
    good: str
    bad: str
    ancestry: Ancestry
    stack: Sequence[Series]
    suite: Suite
    question: Question
    deadline: float | None

    @contextmanager
    def commits(self, runner: Runner, purpose: str, progress: Progress) -> Iterator[GitCommits]:
        """With the journal of an earlier start, if all that bears on a verdict is the same."""
        request, kernels = self.request, self.request.run.kernels
        config = config_for(kernels)

        def folder_for(question: Question, config: Config) -> Path:
            return (
                cache_dir()
                / "bisects"
                / digest(
                    (__version__, purpose, str(self.repository.git_dir), self.good, self.bad),
                    (spell(question), request.confidence, config.bundled, config.user),
                    (kernels.vm, kernels.accel, kernels.profile, kernels.fuzz, kernels.cluster),
                    [_fingerprint(patch.diff) for series in self.stack for patch in series.patches],
                    [_fingerprint(file.read_bytes()) for file in _sources(request.run.scenarios)],
                )
            )

        folder, first = folder_for(self.question, config), first_config(config, kernels.profile)
        earlier = folder_for(as_first_released(self.question), first)
        if not folder.exists() and earlier.exists():
            folder, config = earlier, first
        with locked(folder, progress, "running the same bisect"):
            commits = GitCommits(
                runner=runner,
                repository=self.repository,
                ends=(self.good, self.bad),
                request=kernels,
                config=config,
                stack=self.stack,
                suite=self.suite,
                folder=folder,
                deadline=self.deadline,
                progress=progress,
            )
            commits.resume()
            yield commits


def set_up(request: BisectRequest, progress: Progress) -> Setup:
    budget = request.budget_seconds
    deadline = None if budget is None else time.monotonic() + budget
    if not 0.5 <= request.confidence < 1:
        raise InputError("--confidence is a share from 0.5 to below 1, such as 0.99")
    repository = Repository(request.tree.absolute())
    good, bad = repository.resolve(request.good), repository.resolve(request.bad)
    ancestry = repository.between(good, bad)

    run = replace(request.run, expression=None) if request.cases else request.run
    stack = [replace(series, claims=(), accepts=()) for series in load_stack(run.kernels, progress)]
    planned = make_plan(run, stack, progress)
    cases = tuple(request.cases or (each.case for each in planned.plan.cases))
    if request.cases or request.metric:
        available = collect(planned.suite, None)
        if unknown := {case.label for case in cases} - {one.case.label for one in available}:
            raise InputError(f"there is no case `{min(unknown)}`")
        if request.metric:
            target = Target(scenario=cases[0].scenario, metric=request.metric)
            check_targets([target], available, bundled_only=not run.scenarios)
    failures_only = request.failures_only or planned.plan.faults_only
    if request.metric and failures_only:
        raise InputError("--metric cannot go with --failures-only or --profile debug")
    question = Question(cases, request.metric, failures_only, request.either_way, run.rounds)
    return Setup(request, repository, good, bad, ancestry, stack, planned.suite, question, deadline)


def _fingerprint(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _sources(paths: Sequence[Path]) -> list[Path]:
    found = (sorted(path.rglob("*.py")) if path.is_dir() else [path] for path in paths)
    return [file for files in found for file in files if file.is_file()]
