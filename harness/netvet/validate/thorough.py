"""`--thorough`: all that is worth doing before posting, as three comparisons with one verdict."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from netvet.host.progress import Progress
from netvet.host.requirements import require
from netvet.judge.gaps import describe
from netvet.kernel.selftests import parse_selftests, split_names
from netvet.model.note import Notice
from netvet.model.request import RunRequest
from netvet.model.result import Failure, Result
from netvet.report.store import write_reports
from netvet.validate.comparison import Comparison

#: Of the usual number of sequences.
_LONGER = 4
TITLES = {"debug": "The debug profile", "selftests": "The selftests"}


def first_stage(request: RunRequest) -> RunRequest:
    """On the kernels of a default run. What a later stage would refuse is refused now."""
    require("selftests")
    parse_selftests([name for name in split_names(request.selftests) if name != "auto"])
    return replace(request, each_patch=True, selftests=(), sequences=_LONGER)


def later_requests(request: RunRequest) -> dict[str, RunRequest]:
    """Each has kernels of its own. Reach and cost were the first stage's to judge."""
    later = replace(request, each_patch=False, allow_unrun=True, rounds=None, later_stage=True)
    return {
        # With another seed, its sequences are not those that have been played.
        "debug": replace(
            later,
            kernels=replace(request.kernels, profile="debug"),
            selftests=(),
            seed=request.seed + 1,
        ),
        "selftests": replace(later, selftests=(*request.selftests, "auto"), only_selftests=True),
    }


def later_stages(
    request: RunRequest,
    result: Result,
    open_stage: Callable[[RunRequest], AbstractContextManager[Comparison]],
    out: Path,
    progress: Progress,
) -> Result:
    for name, stage in later_requests(request).items():
        if result.verdict == "fail":
            result = _left_out(result, name, "the series has failed already", progress)
            continue
        progress.say(f"{TITLES[name]} ...")
        started, folder = time.monotonic(), out / "logs" / name
        with open_stage(stage) as comparison:
            if not (comparison.planned.plan.cases or comparison.planned.plan.search):
                result = _left_out(result, name, "none concerns this change", progress)
                continue
            (folder / "logs").mkdir(parents=True, exist_ok=True)
            found = comparison.run(folder)
        write_reports(found, folder)
        result = _joined(result, found, name, time.monotonic() - started)
    return result


def _left_out(result: Result, name: str, why: str, progress: Progress) -> Result:
    note = progress.tell(Notice.STAGE_LEFT_OUT(stage=TITLES[name], why=why))
    return result.model_copy(update={"notes": (*result.notes, str(note))})


def _joined(result: Result, stage: Result, name: str, seconds: float) -> Result:
    title, folder = TITLES[name], f"logs/{name}"
    known = {(f.blame, f.kind, f.scenario, str(f.params)) for f in result.failures}
    failures = [
        _moved(each, title, folder)
        for each in stage.failures
        if each.blame != "base" or ("base", each.kind, each.scenario, str(each.params)) not in known
    ]
    undecided = [
        f"{title.lower()}: {why}" for why in stage.undecided if why not in result.undecided
    ]
    caveats = [f"{title.lower()}: {what}" for what in stage.caveats if what not in result.caveats]
    verdict, summary = result.verdict, result.summary
    if stage.verdict == "fail":
        ours = next(each for each in failures if each.blame == "series")
        verdict, summary = "fail", f"The series fails: {describe(ours)}"
    elif undecided and verdict == "pass":
        verdict, summary = "undecided", f"{title}: {stage.summary}"
    built = stage.seconds.get("build", 0)
    note = Notice.STAGE(stage=title, verdict=stage.verdict, folder=folder)
    return result.model_copy(
        update={
            "verdict": verdict,
            "summary": summary,
            "failures": (*result.failures, *failures),
            "undecided": (*result.undecided, *undecided),
            "caveats": (*result.caveats, *caveats),
            "notes": (*result.notes, str(note)),
            "seconds": result.seconds
            | {
                "build": round(result.seconds.get("build", 0) + built, 1),
                name: round(seconds - built, 1),
            },
        }
    )


def _moved(failure: Failure, title: str, folder: str) -> Failure:
    paths = {
        key: f"{folder}/{path}" for key in ("log", "reproducer") if (path := getattr(failure, key))
    }
    return failure.model_copy(update={"message": f"{title}: {failure.message}", **paths})
