"""`netvet nightly`: a moving tree in, one more night in its history out."""

import difflib
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from netvet.compare.planning import Planned, make_plan
from netvet.compare.prepare import config_for
from netvet.errors import InputError
from netvet.host.progress import Progress
from netvet.model.night import Night
from netvet.model.request import RunRequest
from netvet.model.result import Result
from netvet.nightly import output, verdict
from netvet.nightly.carried import load_carried
from netvet.nightly.history.store import Store
from netvet.nightly.ledger import Ledger
from netvet.nightly.night import Work, run_night, settings_digest
from netvet.nightly.post import post_night, take_secrets
from netvet.nightly.settings import Settings
from netvet.nightly.tree import fetch_tree
from netvet.report.store import read_result
from netvet.runner.collect import collect


@dataclass(frozen=True)
class NightlyRequest:
    settings: Settings
    out: Path | None = None
    """Gets a copy of the night."""
    repin: bool = False
    """Make tonight's commit the reference, and accept the regressions that it has."""
    argv: Sequence[str] = ()


@dataclass(frozen=True)
class NightlyResult:
    result: Result
    folder: Path
    """The latest night's."""
    undelivered: Sequence[str] = ()


def nightly(request: NightlyRequest, progress: Progress) -> NightlyResult:
    settings = request.settings
    secrets = take_secrets(settings)
    if request.repin and settings.reference:
        raise InputError("--repin cannot go with a `reference`; name a later one instead")
    run = settings.request(request.argv)
    planned = _plan(settings, run, progress)
    config_for(run.kernels)
    carried = load_carried(settings.series)
    store = Store(settings.history, progress, create=True)
    with store.turn() as draft, output.copy_folder(settings, request.out) as copy:
        last = store.latest()
        tree = fetch_tree(settings, progress)
        progress.say(f"Tree: {tree.tip.info.spec}")
        if last:
            tree.keep(last)
        reference = settings.reference and tree.resolve(settings.reference)
        notes = [*planned.notes, *store.notes, *tree.notes]
        work = Work(settings, run, planned, carried, tree, reference, request.repin, notes)
        if last and (idle := _nothing_new(work, last, store)):
            # The last run may have been killed before it got this far.
            output.publish(store, last, settings, progress)
            if copy:
                output.write_result(*idle, copy)
            return NightlyResult(idle[1], store.folder(last.number))

        number = max(store.numbers(), default=0) + 1
        with output.running(store, tree.branch, settings):
            night, result = run_night(work, last, number, draft, progress)
        output.write_result(night, result, draft)
        output.write_exports(night, result, tree.url, settings, draft)
        folder = store.add(night, draft)
        undelivered = post_night(night, settings, secrets)
        if copy:
            shutil.copytree(folder, copy, dirs_exist_ok=True)
        store.prune(night, settings.keep_nights, settings.keep_logs)
        output.publish(store, night, settings, progress)
    return NightlyResult(result, folder, undelivered)


def _plan(settings: Settings, run: RunRequest, progress: Progress) -> Planned:
    if "-" in settings.series:
        raise InputError("a series that is carried cannot come from standard input; save it first")
    planned = make_plan(run, (), progress)
    if settings.known:
        labels = [one.case.label for one in collect(planned.suite, None)]
        for name in (name for name in settings.known if name not in labels):
            near = difflib.get_close_matches(name, labels, n=1, cutoff=0)
            raise InputError(f"`known` names {name!r}, which is no case; did you mean {near[0]!r}?")
    return planned


def _nothing_new(work: Work, last: Night, store: Store) -> tuple[Night, Result] | None:
    """What to report if the last night says it all. One that was undecided is tried again."""
    if work.repin or (last.commit, last.settings) != (work.tree.tip.commit, settings_digest(work)):
        return None
    broken = not last.tested and any(not f.cases and f.status != "unclear" for f in last.findings)
    if last.verdict == "undecided" and not broken:
        return None
    try:
        stored = read_result(store.folder(last.number))
    except InputError:
        return None
    findings = Ledger(last.findings, last.number, last.commit).findings
    series = tuple(each.model_copy(update={"changed": False}) for each in last.series)
    quiet = f"Nothing new since night {last.number}."
    undecided = [] if last.tested else [f"nothing new, and {last.commit[:12]} cannot be tested"]
    decided, summary = verdict.decide(findings, series, undecided, quiet)
    night = last.model_copy(
        update={"verdict": decided, "summary": summary, "findings": findings, "series": series}
    )
    unmeasured = {"comparisons": (), "trials": (), "notes": (), "seconds": {}, "method": ""}
    idle = stored.model_copy(update={**unmeasured, "reach": None})
    return night, verdict.night_result(idle, night, undecided)
