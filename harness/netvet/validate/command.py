"""`netvet run`: a series in, a verdict out."""

import shlex
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from netvet.compare.experiment import Experiment
from netvet.compare.planning import allow_for_upstream, make_plan
from netvet.compare.prepare import Prepared, load_stack, notes_on, prepare
from netvet.host.progress import Progress
from netvet.host.results import results_folder, withdraw_verdict
from netvet.kernel.config import parse_options
from netvet.model.kernel import Kernel
from netvet.model.note import Note, Notice
from netvet.model.request import RunRequest
from netvet.model.result import Result
from netvet.report.store import write_reports
from netvet.runner.choice import open_runner
from netvet.validate.auto_selftests import resolve_auto
from netvet.validate.each_patch import EachPatch
from netvet.validate.selftests import only_skipping, open_selftests


def validate(request: RunRequest, progress: Progress) -> tuple[Result, Path]:
    """Also returns the folder that holds the reports and logs."""
    withdraw_verdict(request.out)
    stack = load_stack(request.kernels, progress)
    request, tree = resolve_auto(request, stack, progress)
    with ExitStack() as held:
        selftests = held.enter_context(open_selftests(request.selftests))
        if selftests.folder:
            request = replace(request, scenarios=(*request.scenarios, selftests.folder))
        planned = make_plan(request, stack, progress, searching=True)
        runner = held.enter_context(open_runner(request.kernels, progress))

        started = time.monotonic()
        prepared = prepare(request.kernels, stack, runner, progress, selftests.tests, tree=tree)
        planned = allow_for_upstream(planned, stack, prepared.series, progress)
        plan, base = planned.plan, prepared.base
        notes = [*notes_on(stack), *planned.notes, *base.tree.notes]

        out = held.enter_context(results_folder(request.out))
        sources = {side: base if side == "base" else prepared.patched for side in plan.sides}
        experiment = Experiment(runner, planned.suite, sources, out, progress)
        experiment.seconds["source"] = round(time.monotonic() - started, 1)
        each = EachPatch(prepared, runner, planned.suite, out, progress)
        if prepared.applied.conflict:
            experiment.failures.append(prepared.applied.conflict)
        elif experiment.build("base"):
            experiment.failures += selftests.build(prepared, out, progress)
        if not experiment.failures:
            if request.each_patch:
                patches = [patch for series in stack for patch in series.patches]
                with experiment.timed("each patch"):
                    each.run(patches, [one.case for one in plan.cases], fuzz=request.kernels.fuzz)
                notes.append(progress.tell(Notice.EACH_PATCH()))
                experiment.failures += each.failures
                experiment.undecided += each.undecided
            if not stack or _build_patched(experiment, prepared):
                experiment.measure(plan)
                experiment.search(plan)
                experiment.undecided += selftests.unproven(prepared, experiment.trials)
                plan = replace(plan, caveats=(*plan.caveats, *only_skipping(experiment.trials)))

        command = _repeat_command(request.argv, base.tree.info.spec)
        told: list[Note | str] = [*progress.given, *notes]
        result = experiment.conclude(
            plan, request.kernels, command, prepared.series, planned.left_out, told
        )
        if request.each_patch:
            failures = each.attribute(result.failures, experiment.build_error)
            result = result.model_copy(update={"failures": failures})
        write_reports(result, out)
    return result, out


def _repeat_command(argv: Sequence[str], base: str) -> str:
    """With the base pinned, as a branch or a Debian suite moves on."""
    words: list[str] = []
    rest = iter(argv)
    for word in rest:
        if word in ("--base", "--out"):
            next(rest, None)
        elif not word.startswith(("--base=", "--out=")):
            words.append(word)
    return shlex.join(["netvet", *words[:1], "--base", base, *words[1:]])


def _build_patched(experiment: Experiment, prepared: Prepared) -> bool:
    if experiment.build("patched"):
        base, patched = experiment.kernels["base"], experiment.kernels["patched"]
        experiment.undecided += _not_compiled(patched) + _left_off(base, patched)
        experiment.track_reach()
        return True
    assert experiment.build_error
    # The patch is to blame if it alone changes the file with the error.
    file, patches = experiment.build_error.file, prepared.applied.patches
    suspects = [number for number, patch in enumerate(patches, 1) if file in patch.files]
    blamed = {"patch": suspects[0] if len(suspects) == 1 else None}
    experiment.failures[-1] = experiment.failures[-1].model_copy(update=blamed)
    return False


def _not_compiled(kernel: Kernel) -> list[str]:
    return [
        f"{path} is changed but not compiled, so it is untested; "
        f"set {option or 'the option that compiles it'} with --kconfig"
        for path, option in kernel.not_compiled.items()
    ]


def _left_off(base: Kernel, patched: Kernel) -> list[str]:
    before, after = (parse_options(k.config.read_text(), "config") for k in (base, patched))
    return [
        f"the series adds {name}, which is off, so its code is untested; set it with --kconfig"
        for name, value in after.items()
        if value == "n" and name not in before
    ]
