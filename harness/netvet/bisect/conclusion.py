"""A journal as a result."""

from netvet.bisect.hunt import verdicts
from netvet.bisect.journal import Journal
from netvet.bisect.search import Search
from netvet.judge.wording import counted, number
from netvet.model.bisect import BisectResult, Ending, Step, Symptom

MOST_OF_IT = 0.75
"""A commit that makes less of the change between the ends is said to share the blame."""


def conclude(
    search: Search, journal: Journal, *, stopped: str = "", finished: bool = True
) -> BisectResult:
    """`stopped` is why the ends gave nothing to hunt."""
    ancestry, graph, finding = search.ancestry, search.graph, journal.finding
    known = verdicts(journal, ancestry.old)
    if finished and (early := search.too_early(known)):
        stopped = (
            f"{early[:12]}, an ancestor of {ancestry.old[:12]}, already behaves like "
            f"{ancestry.new[:12]}. Bisect between those first two to see what changed it, "
            "or choose an older end."
        )
    suspects = 0 if stopped else search.suspects(known)
    candidates, likely = graph.members(suspects), graph.members(suspects & search.relevant)
    fix = finding is not None and finding.bad == ancestry.old
    symptom = finding.symptom if finding else None

    outcome: Ending = "stopped"
    summary, culprit, tag = stopped, None, None
    what = f" {describe(symptom)}." if symptom else ""
    if not finished:
        outcome = "unfinished"
        left = counted(len(candidates), "candidate")
        summary = f"The time ran out with {left} left; the same command goes on from here.{what}"
    elif len(candidates) > 1:
        outcome = "several"
        some = f", of which {len(likely)} change the kernel" * (0 < len(likely) < len(candidates))
        summary = f"Skipped commits leave {len(candidates)} candidates{some}.{what}"
    elif candidates and symptom:
        outcome, [culprit] = "found", candidates
        tag = f'{culprit[:12]} ("{ancestry.subjects[culprit]}")'
        role = "fixed it" if fix else "is the first bad commit"
        summary = f"{tag} {role}.{what}{_share(search, journal, symptom, culprit)}"

    trusted = {commit for commits in search.trusted(known) for commit in commits}
    doubted = {c for c, v in known.items() if v.like and c in graph.index and c not in trusted}
    return BisectResult(
        outcome=outcome,
        summary=summary,
        first_bad=culprit,
        candidates=tuple(candidates),
        likely=tuple(likely),
        subjects={commit: ancestry.subjects[commit] for commit in candidates},
        steps=tuple(_step(search, journal, commit, commit in doubted) for commit in journal.builds),
        fix=fix,
        fixes=f"Fixes: {tag}" if tag and not fix else None,
        symptom=symptom,
        old=ancestry.old,
        new=ancestry.new,
        commits=len(graph.commits),
        relevant=search.relevant.bit_count(),
        accel=journal.accel,
        host=journal.host,
    )


def describe(symptom: Symptom) -> str:
    if symptom.kind in ("metric", "build") or symptom.case is None:
        return f"On a bad commit, {symptom.message}"
    where = "booting" if symptom.at_boot else symptom.case.label
    rate = symptom.bad_level or 1
    often = f" in about {rate:.0%} of boots" if rate < 1 else ""
    return f"On a bad commit, {where} fails{often}: {symptom.message}"


def _share(search: Search, journal: Journal, symptom: Symptom, culprit: str) -> str:
    """Warns if a metric crossed the midpoint here, but did much of its moving elsewhere."""
    pair = (*search.ancestry.parents[culprit][:1], culprit)
    readings = [journal.record(commit).reading for commit in pair if commit in journal.builds]
    levels = [reading.level for reading in readings if reading and reading.level is not None]
    good, bad = symptom.good_level, symptom.bad_level
    if not symptom.metric or len(levels) < 2 or good is None or bad is None:
        return ""
    share = abs((levels[1] - levels[0]) / (bad - good))
    if share >= MOST_OF_IT:
        return ""
    return (
        f" This commit takes it from {number(levels[0])} to {number(levels[1])}, which is "
        f"{share:.0%} of the change; others may add the rest."
    )


def _step(search: Search, journal: Journal, commit: str, overruled: bool) -> Step:
    record = journal.record(commit)
    reading, twin = record.reading, record.first != commit
    own = [t for trials in record.trials.values() for t in trials if t.side == "patched"]
    return Step(
        commit=commit,
        subject=search.ancestry.subjects[commit],
        position=search.graph.index.get(commit, -1) + 1,
        mark=reading.mark if reading else None,
        reason=reading.reason if reading else journal.builds[commit].obstacle,
        overruled=overruled,
        same_kernel_as=record.first if twin else None,
        boots=0 if twin else len(own),
        level=reading.level if reading else None,
        log=f"logs/{commit[:12]}",
    )
