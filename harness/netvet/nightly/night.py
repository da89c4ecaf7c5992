"""One night: test the tree, bisect what is new, carry the series, and give the verdict."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from netvet import __version__
from netvet.compare.keys import first_config, spell
from netvet.compare.planning import Planned
from netvet.compare.prepare import config_for
from netvet.host.cache import digest
from netvet.host.progress import Progress
from netvet.model.night import Night
from netvet.model.note import Note, Notice, as_text
from netvet.model.request import RunRequest
from netvet.model.result import Result
from netvet.nightly import verdict
from netvet.nightly.bisects import hunt
from netvet.nightly.carried import CarriedSeries, carry
from netvet.nightly.comparisons import Compared, Comparisons
from netvet.nightly.ledger import Ledger
from netvet.nightly.settings import Settings
from netvet.nightly.tree import MovingTree
from netvet.nightly.wording import finding_name
from netvet.runner.choice import open_runner


@dataclass(frozen=True)
class Work:
    settings: Settings
    run: RunRequest
    planned: Planned
    carried: CarriedSeries
    tree: MovingTree
    reference: str | None
    """The one that the settings name."""
    repin: bool
    notes: Sequence[Note] = ()
    """From the steps that led here."""


def settings_digest(work: Work) -> str:
    run = work.run
    # A night builds both of its kernels anew, so options that netvet has added change nothing.
    config = first_config(config_for(run.kernels), run.kernels.profile)
    files = [f for path in run.scenarios for f in sorted(path.rglob("*.py")) or [path]]
    return digest(
        __version__,
        spell(work.planned.plan),
        [hashlib.sha256(file.read_bytes()).hexdigest() for file in files if file.is_file()],
        [config.bundled, config.user, run.kernels.vm, run.kernels.fuzz, work.reference],
        [spell(series) for series in work.carried.values()],
    )


def run_night(
    work: Work, last: Night | None, number: int, draft: Path, progress: Progress
) -> tuple[Night, Result]:
    started, tree, commit = _now(), work.tree, work.tree.tip.commit
    previous, reference = None, work.reference
    if last and last.commit != commit:
        previous = last.commit if last.tested else last.previous
    elif last and not work.repin:
        previous = last.previous
    if last and not work.repin:
        reference = reference or last.reference
    earlier = [f for f in (last.findings if last else ()) if not (work.repin and f.metric)]
    ledger = Ledger(earlier, number, commit, work.settings.known)

    with open_runner(work.run.kernels, progress) as runner:
        tonight = Comparisons(work.run, work.planned, tree, runner, draft, progress)
        first = tonight.test(ledger, previous, reference)
        hunt(tonight, ledger, work.settings.bisect_minutes * 60)
    before = last.series if last else ()
    series = tuple(
        carry(work.carried, before, work.run, tree.tip, draft, progress, measure=first.tested)
    )

    against = first.match.against
    span = tree.span(against, commit) if against else None
    if rewritten := bool(against and (span is None or span.fork != against)):
        tonight.notes.append(progress.tell(Notice.FORCED_PUSH()))
    if first.tested and not work.reference and (not reference or reference in tonight.unusable):
        reference = commit
        tonight.notes.append(progress.tell(Notice.NEW_REFERENCE(commit=commit)))
    undecided = _undecided(tonight, first, ledger)
    quiet = verdict.all_quiet(first.match)
    decided, summary = verdict.decide(ledger.findings, series, undecided, quiet)
    night = Night(
        number=number,
        started=started,
        ended=_now(),
        tree=tree.where,
        branch=tree.branch,
        commit=commit,
        settings=settings_digest(work),
        tested=first.tested,
        previous=against,
        reference=reference,
        rewritten=rewritten,
        verdict=decided,
        summary=summary,
        findings=tuple(ledger.findings),
        series=series,
        cells=tuple(verdict.cells(first.match, ledger.findings)),
        points=tuple(verdict.points(first.match, first.result)),
        reports=tonight.reports,
    )
    notes = as_text(
        [*progress.given, *work.notes, *first.result.notes, *runner.notes, *tonight.notes]
    )
    result = first.result.model_copy(update={"notes": notes})
    return night, verdict.night_result(result, night, undecided)


def _undecided(tonight: Comparisons, first: Compared, ledger: Ledger) -> list[str]:
    if not first.tested:
        lost = [trial.message for trial in first.result.trials if trial.outcome == "error"]
        broken = f"the kernel does not {'build' if first.build_error else 'boot'}"
        return [f"nothing was measured: {lost[0] if lost else broken}", *tonight.undecided]
    return [
        *tonight.undecided,
        *(
            f"not shown to be tonight's or an earlier night's: {finding_name(finding)}"
            for finding in ledger.findings
            if finding.status == "unclear"
        ),
        *verdict.open_questions(first.match),
        *(
            f"against the reference, {reason}"
            for match in tonight.gaps
            for reason in verdict.open_questions(match)
        ),
    ]


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
