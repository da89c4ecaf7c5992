"""One comparison of a run: its plan, its kernels, and the steps that lead to its result."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from netvet.compare.experiment import Experiment
from netvet.compare.memory import memory_of
from netvet.compare.planning import allow_for_upstream, cases_for, make_plan
from netvet.compare.prepare import notes_on, prepare
from netvet.host.arch import arch_of
from netvet.host.progress import Progress
from netvet.kernel.config import Options
from netvet.kernel.kbuild import MakeFailed
from netvet.kernel.options import OptionFinder
from netvet.kernel.tree import Tree
from netvet.model.note import Note, Notice
from netvet.model.request import RunRequest
from netvet.model.result import Result
from netvet.model.series import Series
from netvet.runner.choice import open_runner
from netvet.series.stack import load_several
from netvet.validate import repeating, uncompiled
from netvet.validate.auto_selftests import resolve_auto
from netvet.validate.each_patch import EachPatch
from netvet.validate.selftests import only_skipping, open_selftests


@contextmanager
def open_comparison(
    request: RunRequest, stack: Sequence[Series], progress: Progress, tree: Tree | None = None
) -> Iterator["Comparison"]:
    """Bad input shows here, before anything is built or written."""
    with ExitStack() as held:
        yield Comparison(request, stack, progress, tree, held)


class Comparison:
    def __init__(
        self,
        request: RunRequest,
        stack: Sequence[Series],
        progress: Progress,
        tree: Tree | None,
        held: ExitStack,
    ) -> None:
        against = load_several(request.against)
        request, tree = resolve_auto(request, stack, progress, tree)
        self._selftests = selftests = held.enter_context(open_selftests(request.selftests))
        if selftests.folder:
            request = replace(request, scenarios=(*request.scenarios, selftests.folder))
        self._request, self._stack, self._progress = request, stack, progress
        planned = make_plan(request, stack, progress, searching=True, against=against)
        self._runner = runner = held.enter_context(open_runner(request.kernels, progress))

        started = time.monotonic()
        self._prepare = partial(
            prepare, request.kernels, stack, runner, progress, selftests.tests, against=against
        )
        self.prepared = self._prepare(tree=tree)
        self.planned = allow_for_upstream(planned, stack, self.prepared.series, progress)
        self._seconds = {"source": round(time.monotonic() - started, 1)}
        self._notes = [*notes_on(stack), *self.planned.notes, *self.prepared.base.tree.notes]

    def run(self, out: Path) -> Result:
        request, plan = self._request, self.planned.plan
        experiment = self._built(out)
        if options := self._options_for_the_change(experiment):
            self._note(Notice.OPTIONS_TURNED_ON(options=", ".join(options)))
            self.prepared = self._prepare(tree=self.prepared.base.tree, options=options)
            experiment = self._built(out)
        prepared = self.prepared
        each = EachPatch(prepared, self._runner, self.planned.suite, out, self._progress)
        if "base" in experiment.kernels:
            broken = self._selftests.build(prepared, out, self._progress)
            experiment.failures += broken
            if request.each_patch and not broken:
                self._test_each_patch(each, experiment)
            if len(experiment.kernels) == len(plan.sides) and not broken:
                if self._stack and request.kernels.vm == "qemu" and not request.kernels.cluster:
                    memory = memory_of(prepared.base.kernel)
                    plan = experiment.narrowed(plan, memory, self.planned.available)
                if not (request.fail_fast and each.failures):
                    experiment.measure(plan)
                experiment.undecided += self._selftests.unproven(prepared, experiment.trials)
                plan = replace(plan, caveats=(*plan.caveats, *only_skipping(experiment.trials)))

        base = prepared.base.tree.info.spec
        told: list[Note | str] = [*self._progress.given, *self._notes]
        command = repeating.whole_run(request.argv, base)
        result = experiment.conclude(
            plan, request.kernels, command, prepared.series, self.planned.left_out, told
        )
        failures = result.failures
        if request.each_patch:
            failures = each.attribute(failures, experiment.build_error)
            result = result.model_copy(update={"patch_costs": each.costs(experiment.trials)})
        failures = repeating.with_commands(failures, request, base, out)
        return result.model_copy(update={"failures": failures})

    def _note(self, note: Note) -> None:
        self._notes.append(self._progress.tell(note))

    def _built(self, out: Path) -> Experiment:
        """With those of the kernels that can be built."""
        prepared, sides = self.prepared, self.planned.plan.sides
        sources = {side: prepared.base if side == "base" else prepared.patched for side in sides}
        experiment = Experiment(
            self._runner,
            self.planned.suite,
            sources,
            out,
            self._progress,
            inspection=self._request.inspection,
        )
        experiment.seconds = self._seconds
        if prepared.applied.conflict:
            experiment.failures.append(prepared.applied.conflict)
        elif not (experiment.build("base") and self._stack):
            pass
        elif experiment.build("patched"):
            if not self._request.later_stage:
                experiment.undecided += uncompiled.untested(*experiment.kernels.values())
            experiment.track_reach()
        else:
            assert experiment.build_error
            # The patch is to blame if it alone changes the file with the error.
            file, patches = experiment.build_error.file, prepared.applied.patches
            suspects = [number for number, patch in enumerate(patches, 1) if file in patch.files]
            blamed = {"patch": suspects[0] if len(suspects) == 1 else None}
            experiment.failures[-1] = experiment.failures[-1].model_copy(update=blamed)
        return experiment

    def _options_for_the_change(self, experiment: Experiment) -> Options:
        if "patched" not in experiment.kernels or self._request.kernels.cluster:
            return {}
        prepared, (base, patched) = self.prepared, experiment.kernels.values()
        accepted = self.planned.plan.unrun
        if not (names := uncompiled.wanted_options(base, patched, experiment.left_out, accepted)):
            return {}
        source = prepared.patched
        finder = OptionFinder(
            source.tree, prepared.config, arch_of(base), self._progress, sandbox=prepared.sandbox
        )
        try:
            return finder.enabling(names, source.overlay)
        except MakeFailed:  # The code stays out, and the verdict says so.
            return {}

    def _test_each_patch(self, each: EachPatch, experiment: Experiment) -> None:
        patches = [patch for series in self._stack for patch in series.patches]
        with experiment.timed("each patch"):
            each.run(patches, partial(cases_for, self.planned), fuzz=self._request.kernels.fuzz)
        self._note(Notice.EACH_PATCH())
        experiment.failures[:0] = each.failures
        experiment.undecided += each.undecided
