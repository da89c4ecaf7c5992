"""Tonight's kernel beside the older ones that tell what changed."""

import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import get_args

from netvet.compare.experiment import Experiment
from netvet.compare.planning import Planned
from netvet.compare.prepare import config_for
from netvet.compare.source import KernelSource
from netvet.errors import InputError
from netvet.host.progress import Progress
from netvet.judge.findings import examine
from netvet.kernel.git import GitTree
from netvet.kernel.kbuild import MakeFailed
from netvet.model.note import Note, Notice
from netvet.model.plan import Plan, PlannedCase
from netvet.model.request import RunRequest
from netvet.model.result import Result, SeriesInfo
from netvet.model.trial import Side
from netvet.nightly.ledger import Ledger, Match
from netvet.nightly.tree import MovingTree
from netvet.report.store import write_reports
from netvet.runner.protocol import Runner


@dataclass(frozen=True)
class Compared:
    result: Result
    match: Match
    build_error: MakeFailed | None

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
    notes: list[Note] = field(default_factory=list)
    reports: dict[str, str] = field(default_factory=dict)

    def test(self, ledger: Ledger, previous: str | None, reference: str | None) -> Compared:
        """Returns the comparison with the last tested kernel, or the nearest that can be had."""
        plan = self.planned.plan
        first = None
        for older in dict.fromkeys([previous, reference]):
            if older and older != self.tree.tip.commit and first is None:
                first = self._compare(older, plan, "", needed=True)
        first = first or self._alone(plan, "")
        if error := first.build_error:
            ledger.does_not_build(first.result.failures[0], str(error), first.match.against)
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
            if outcome := self._compare(older, some, folder, needed=needed):
                self._enter(ledger, outcome, title)
                self.gaps += [outcome.match] * needed
        retried, rounds = ledger.nearly_recovered()
        if retried:
            again = replace(plan, cases=tuple(PlannedCase(c, True) for c in retried), rounds=rounds)
            outcome = self._alone(again, "compare/alone")
            self._enter(ledger, outcome, "More boots for known faults")

    def _enter(self, ledger: Ledger, outcome: Compared, title: str) -> None:
        ledger.enter(outcome.match)
        write_reports(outcome.result, self.out / outcome.match.folder)
        self.reports[title] = f"{outcome.match.folder}/report.html"

    def _alone(self, plan: Plan, folder: str) -> Compared:
        plan = replace(plan, sides=("base",))
        experiment = self._experiment(folder, self.tree.tip)
        if experiment.build("base"):
            experiment.measure(plan)
        return self._conclude(experiment, plan, None, folder)

    def _compare(self, commit: str, plan: Plan, folder: str, *, needed: bool) -> Compared | None:
        """None if there is no kernel to be had from the older commit."""
        if commit in self.unusable:
            return None
        plan, tip = replace(plan, sides=("base", "patched"), must_reach=False), self.tree.tip
        try:
            experiment = self._experiment(folder, self.tree.at(commit), tip)
            cause = "" if experiment.build("base") else experiment.failures[0].message
        except InputError as error:
            cause = error.cause
        if cause:
            self.unusable.add(commit)
            note = Notice.NOT_COMPARED(commit=commit, cause=cause)
            if needed:
                self.undecided.append(str(note))
            else:
                self.notes.append(self.progress.tell(note))
            if folder and (self.out / folder).exists():
                shutil.rmtree(self.out / folder)
            return None
        if experiment.build("patched"):
            experiment.track_reach()
            experiment.measure(plan)
        span = None if folder else self.tree.span(commit, tip.commit)
        title = f"{self.tree.where} from {commit[:12]} to {tip.commit[:12]}"
        patches = tuple(span.commits.values()) if span else ()
        commits = SeriesInfo(name=self.tree.where, title=title, patches=patches)
        return self._conclude(experiment, plan, commit, folder, [commits])

    def _experiment(self, folder: str, *trees: GitTree) -> Experiment:
        """The first tree is the base."""
        config, sides = config_for(self.request.kernels), get_args(Side)
        sources = {
            side: KernelSource(tree, self.runner.builds(tree, config))
            for side, tree in zip(sides, trees, strict=False)
        }
        return Experiment(
            self.runner, self.planned.suite, sources, self.out / folder, self.progress
        )

    def _conclude(
        self,
        experiment: Experiment,
        plan: Plan,
        against: str | None,
        folder: str,
        series: Sequence[SeriesInfo] = (),
    ) -> Compared:
        command, kernels = shlex.join(["netvet", *self.request.argv]), self.request.kernels
        result = experiment.conclude(plan, kernels, command, series, self.planned.left_out)
        match = Match(against, examine(plan, result.trials), folder)
        return Compared(result, match, experiment.build_error)
