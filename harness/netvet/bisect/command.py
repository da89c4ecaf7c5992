"""`netvet bisect`: two commits in, the one between them that made the difference out."""

import shlex
import shutil
from pathlib import Path

from netvet import __version__
from netvet.bisect.commits import GitCommits, OutOfTime
from netvet.bisect.conclusion import conclude, describe
from netvet.bisect.ends import Stopped
from netvet.bisect.hunt import Hunt, verdicts
from netvet.bisect.report import write_bisect
from netvet.bisect.repository import build_reads
from netvet.bisect.search import Search
from netvet.bisect.setup import BisectRequest, Setup, set_up
from netvet.errors import InputError
from netvet.host.progress import Progress
from netvet.host.results import results_folder
from netvet.judge.wording import counted
from netvet.model.bisect import BisectResult
from netvet.model.note import Notice, as_text
from netvet.runner.choice import open_runner
from netvet.runner.protocol import Runner

__all__ = ["BisectRequest", "bisect", "bisect_alone", "judge_commit"]

GIT_STEPS = 16
"""`git bisect` never doubts a verdict, so this many share the risk."""


def bisect(request: BisectRequest, runner: Runner, out: Path, progress: Progress) -> BisectResult:
    """Writes `bisect.json`, `bisect.html`, `bisect.log` and the folder `logs` into `out`."""
    return _bisect(set_up(request, progress), runner, out, progress)


def bisect_alone(request: BisectRequest, progress: Progress) -> tuple[BisectResult, Path]:
    """With a runner and a results folder of its own, which it also returns."""
    setup = set_up(request, progress)
    with (
        open_runner(request.run.kernels, progress) as runner,
        results_folder(request.run.out, "bisect") as out,
    ):
        return _bisect(setup, runner, out, progress), out


def _bisect(setup: Setup, runner: Runner, out: Path, progress: Progress) -> BisectResult:
    request = setup.request
    with setup.commits(runner, "search", progress) as commits:
        if commits.journal.builds:
            commits.note(Notice.RESUMED(steps=counted(len(commits.journal.builds), "step")))
        try:
            result = _with_reach(_hunt(setup, commits, progress), setup, commits)
        finally:
            if (commits.folder / "logs").is_dir():
                shutil.copytree(commits.folder / "logs", out / "logs", dirs_exist_ok=True)
        context = {
            "confidence": request.confidence,
            "tree": str(setup.repository.folder),
            "series": tuple(series.name for series in setup.stack),
            "netvet": __version__,
            "command": shlex.join(["netvet", *request.run.argv]) if request.run.argv else "",
            "notes": as_text([*commits.notes, *runner.notes]),
        }
        result = result.model_copy(update=context)
        write_bisect(result, out)
        if result.outcome != "unfinished":
            shutil.rmtree(commits.folder)
    return result


def _with_reach(result: BisectResult, setup: Setup, commits: GitCommits) -> BisectResult:
    commit, case = result.first_bad, result.symptom and result.symptom.case
    if not commit or not case:
        return result
    whole = next((one for one in setup.question.cases if one.includes(case)), case)
    return result.model_copy(update={"reach": commits.reach(commit, whole)})


def _hunt(setup: Setup, commits: GitCommits, progress: Progress) -> BisectResult:
    ancestry, journal = setup.ancestry, commits.journal
    search, hunt = Search(ancestry), Hunt(commits, journal)
    try:
        finding = hunt.compare_ends(setup.good, setup.bad, setup.question)
        if finding.good != setup.good:
            commits.note(Notice.ENDS_SWAPPED())
        progress.say(describe(finding.symptom))
        if len(ancestry.parents) > 1 and (inputs := commits.inputs()) is not None:
            search = Search(ancestry, setup.repository.states(ancestry, build_reads(inputs)))
        hunt.follow(search, setup.request.confidence)
    except Stopped as reason:
        return conclude(search, journal, stopped=str(reason))
    except OutOfTime:
        return conclude(search, journal, finished=False)
    if not search.suspects(verdicts(journal, ancestry.old)) & search.relevant:
        commits.note(Notice.SEARCH_WIDENED())
    return conclude(search, journal)


def judge_commit(
    request: BisectRequest, ref: str, runner: Runner, progress: Progress
) -> bool | None:
    """Whether a commit behaves like the end given as bad; None if it has to be skipped.

    What the ends showed is kept, so only the first call of a `git bisect run` compares them.
    """
    setup = set_up(request, progress)
    commit = setup.repository.resolve(ref)
    with setup.commits(runner, "single steps", progress) as commits:
        progress.say(f"Logs: {commits.folder / 'logs'}")
        hunt = Hunt(commits, commits.journal)
        try:
            finding = hunt.compare_ends(setup.good, setup.bad, setup.question)
        except Stopped as reason:
            (commits.folder / "journal.json").unlink()
            raise InputError(str(reason)) from None
        mark = hunt.judge(commit, (1 - request.confidence) / GIT_STEPS, firm=True).mark
    return None if mark == "skip" else (mark == "bad") == (finding.bad == setup.bad)
