"""Tonight's kernel beside the older ones that tell what changed."""

import copy
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from netvet.compare.experiment import Experiment
from netvet.compare.planning import Planned
from netvet.compare.prepare import config_for
from netvet.compare.source import Change, Sources
from netvet.errors import InputError
from netvet.host.progress import Progress
from netvet.judge.findings import examine
from netvet.kernel.git import GitTree, files_between
from netvet.model.plan import Plan, PlannedCase
from netvet.model.request import RunRequest
from netvet.model.result import Result, SeriesInfo
from netvet.nightly.ledger import Ledger, Match
from netvet.nightly.tree import MovingTree
from netvet.report.store import write_reports
from netvet.runner.protocol import Builds, Runner


def aside(progress: Progress) -> Progress:
    """For a step with a report of its own, and so with notes of its own."""
    other = copy.copy(progress)
    other.notes = []
    return other


@dataclass(frozen=True)
class Compared:
    result: Result
    match: Match
    built: bool

    @property
    def tested(self) -> bool:
        return bool(self.match.trials)


@dataclass
class Comparisons:
    request: RunRequest
    planned: Planned
    tree: MovingTree
    runner: Runner
    out: Path
    progress: Progress
    gaps: list[Match] = field(default_factory=list)
    """The further matches whose gaps leave the night undecided."""
    undecided: list[str] = field(default_factory=list)
    unusable: set[str] = field(default_factory=set)
    reports: dict[str, str] = field(default_factory=dict)

    def test(self, ledger: Ledger, previous: str | None, reference: str | None) -> Compared:
        """Returns the comparison with the last tested kernel, or the nearest that can be had."""
        plan = self.planned.plan
        first = None
        for older in dict.fromkeys([previous, reference]):
            if older and older != self.tree.tip.commit and first is None:
                first = self._compare(older, plan, "", self.progress, needed=True)
        first = first or self._alone(plan, "", self.progress)
        if not first.built:
            ledger.does_not_build(first.result.failures[0], first.match.against)
            return first
        ledger.enter(first.match)
        if first.tested:
            self._look_further(ledger, reference)
        ledger.close()
        return first

    def _look_further(self, ledger: Ledger, reference: str | None) -> None:
        plan = self.planned.plan
        for older, cases in ledger.wanted(reference).items():
            needed = older == reference
            title = f"Against {'the reference ' * needed}{older[:12]}"
            self.progress.say(title)
            some = replace(plan, cases=tuple(cases))
            folder = f"compare/{older[:12]}"
            if outcome := self._compare(older, some, folder, aside(self.progress), needed=needed):
                self._enter(ledger, outcome, title)
                self.gaps += [outcome.match] * needed
        retried, rounds = ledger.nearly_recovered()
        if retried:
            again = replace(plan, cases=tuple(PlannedCase(c, True) for c in retried), rounds=rounds)
            outcome = self._alone(again, "compare/alone", aside(self.progress))
            self._enter(ledger, outcome, "More boots for known faults")

    def _enter(self, ledger: Ledger, outcome: Compared, title: str) -> None:
        ledger.enter(outcome.match)
        write_reports(outcome.result, self.out / outcome.match.folder)
        self.reports[title] = f"{outcome.match.folder}/report.html"

    def _alone(self, plan: Plan, folder: str, progress: Progress) -> Compared:
        plan, tip = replace(plan, sides=("base",)), self.tree.tip
        experiment = self._experiment(folder, progress)
        if built := experiment.build("base", self._builds(tip).base):
            experiment.measure(plan, self.planned.suite, None)
        result = self._conclude(experiment, plan, tip)
        return Compared(result, Match(None, examine(plan, result.trials), folder), built)

    def _compare(
        self, commit: str, plan: Plan, folder: str, progress: Progress, *, needed: bool
    ) -> Compared | None:
        """None if there is no kernel to be had from the older commit."""
        if commit in self.unusable:
            return None
        plan, tip = replace(plan, sides=("base", "patched"), must_reach=False), self.tree.tip
        experiment = self._experiment(folder, progress)
        try:
            older = self.tree.at(commit)
            built = experiment.build("base", self._builds(older).base)
            cause = "" if built else experiment.failures[0].message
        except InputError as error:
            cause = str(error).partition("; ")[0]
        if cause:
            self.unusable.add(commit)
            say = self.undecided.append if needed else self.progress.note
            say(f"Tonight cannot be compared with {commit[:12]}: {cause}")
            if folder:
                shutil.rmtree(self.out / folder)
            return None
        if built := experiment.build("patched", self._builds(tip).base):
            change = Change(Sources(older), Sources(tip), list(files_between(older, tip)))
            experiment.measure(plan, self.planned.suite, change)
        span = None if folder else self.tree.span(commit, tip.commit)
        title = f"{self.tree.where} from {commit[:12]} to {tip.commit[:12]}"
        patches = tuple(span.commits.values()) if span else ()
        commits = SeriesInfo(name=self.tree.where, title=title, patches=patches)
        result = self._conclude(experiment, plan, older, [commits])
        return Compared(result, Match(commit, examine(plan, result.trials), folder), built)

    def _experiment(self, folder: str, progress: Progress) -> Experiment:
        (self.out / folder / "logs").mkdir(parents=True, exist_ok=True)
        return Experiment(self.request, self.runner, self.out / folder, progress)

    def _builds(self, tree: GitTree) -> Builds:
        return self.runner.builds(tree, config_for(self.request.kernels))

    def _conclude(
        self, experiment: Experiment, plan: Plan, base: GitTree, series: Sequence[SeriesInfo] = ()
    ) -> Result:
        command = shlex.join(["netvet", *self.request.argv])
        return experiment.conclude(plan, base.info, command, series, self.planned.left_out)
