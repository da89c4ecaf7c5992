"""`netvet bisect`: two commits in, the one between them that made the difference out."""

import shlex
import shutil
from pathlib import Path

from netvet import __version__
from netvet.bisect.conclusion import conclude, describe
from netvet.bisect.ends import Stopped
from netvet.bisect.hunt import Hunt, verdicts
from netvet.bisect.search import Search
from netvet.errors import InputError, MachineError
from netvet.host.progress import Progress
from netvet.judge.wording import counted
from netvet.kernel.ancestry import build_reads
from netvet.model.bisect import BisectResult
from netvet.report.bisect import write_bisect
from netvet.workflows.bisect_rig import LabRig, OutOfTime
from netvet.workflows.bisect_setup import BisectRequest, Setup, set_up
from netvet.workflows.lab import Lab
from netvet.workflows.labs import open_lab
from netvet.workflows.output import results_folder

__all__ = ["BisectRequest", "bisect", "bisect_alone", "judge_commit"]

GIT_STEPS = 16
"""`git bisect` never doubts a verdict, so this many share the risk."""


def bisect(request: BisectRequest, lab: Lab, out: Path, progress: Progress) -> BisectResult:
    """Writes `bisect.json`, `bisect.html`, `bisect.log` and the folder `logs` into `out`."""
    return _bisect(set_up(request, progress), lab, out, progress)


def bisect_alone(request: BisectRequest, progress: Progress) -> tuple[BisectResult, Path]:
    """With a lab and a results folder of its own, which it also returns."""
    setup = set_up(request, progress)
    with (
        open_lab(request.run.kernels, progress) as lab,
        results_folder(request.run.out, "bisect") as out,
    ):
        return _bisect(setup, lab, out, progress), out


def _bisect(setup: Setup, lab: Lab, out: Path, progress: Progress) -> BisectResult:
    request, earlier_notes = setup.request, len(progress.notes)
    with setup.rig(lab, "search", progress) as rig:
        if rig.journal.builds:
            progress.note(f"Resumed after {counted(len(rig.journal.builds), 'step')}.")
        try:
            result = _with_reach(_hunt(setup, rig, progress), setup, rig)
        finally:
            if (rig.folder / "logs").is_dir():
                shutil.copytree(rig.folder / "logs", out / "logs", dirs_exist_ok=True)
        context = {
            "confidence": request.confidence,
            "tree": str(setup.repository.folder),
            "series": tuple(series.name for series in setup.stack),
            "netvet": __version__,
            "command": shlex.join(["netvet", *request.run.argv]) if request.run.argv else "",
            "notes": tuple(progress.notes[earlier_notes:]),
        }
        result = result.model_copy(update=context)
        write_bisect(result, out)
        if result.outcome != "unfinished":
            shutil.rmtree(rig.folder)
    return result


def _with_reach(result: BisectResult, setup: Setup, rig: LabRig) -> BisectResult:
    commit, case = result.first_bad, result.symptom and result.symptom.case
    if not commit or not case:
        return result
    parent = setup.repository.resolve(f"{commit}^")
    whole = next((one for one in setup.question.cases if one.includes(case)), case)
    try:
        return result.model_copy(update={"reach": rig.reach(commit, parent, whole)})
    except MachineError as error:  # The answer stands without it.
        rig.progress.note(f"The commit's reach could not be measured: {error}")
        return result


def _hunt(setup: Setup, rig: LabRig, progress: Progress) -> BisectResult:
    ancestry, journal = setup.ancestry, rig.journal
    search, hunt = Search(ancestry), Hunt(rig, journal)
    try:
        finding = hunt.compare_ends(setup.good, setup.bad, setup.question)
        if finding.good != setup.good:
            progress.note("The end given as good is the worse one, so the two have changed places.")
        progress.say(describe(finding.symptom))
        if len(ancestry.parents) > 1 and (inputs := rig.inputs()) is not None:
            search = Search(ancestry, setup.repository.states(ancestry, build_reads(inputs)))
        hunt.follow(search, setup.request.confidence)
    except Stopped as reason:
        return conclude(search, journal, stopped=str(reason))
    except OutOfTime:
        return conclude(search, journal, finished=False)
    if not search.suspects(verdicts(journal, ancestry.old)) & search.relevant:
        progress.note(
            "No commit that changes a file in the build's records made the difference, "
            "so the others were searched too."
        )
    return conclude(search, journal)


def judge_commit(request: BisectRequest, ref: str, lab: Lab, progress: Progress) -> bool | None:
    """Whether a commit behaves like the end given as bad; None if it has to be skipped.

    What the ends showed is kept, so only the first call of a `git bisect run` compares them.
    """
    setup = set_up(request, progress)
    commit = setup.repository.resolve(ref)
    with setup.rig(lab, "single steps", progress) as rig:
        progress.say(f"Logs: {rig.folder / 'logs'}")
        hunt = Hunt(rig, rig.journal)
        try:
            finding = hunt.compare_ends(setup.good, setup.bad, setup.question)
        except Stopped as reason:
            (rig.folder / "journal.json").unlink()
            raise InputError(str(reason)) from None
        mark = hunt.judge(commit, (1 - request.confidence) / GIT_STEPS, firm=True).mark
    return None if mark == "skip" else (mark == "bad") == (finding.bad == setup.bad)
