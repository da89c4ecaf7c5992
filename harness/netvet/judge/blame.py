"""Whose fault a kernel fault, a stall or a failed assertion is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import comb
from typing import Literal, NamedTuple, cast

from netvet.judge.budget import BLAME_ALARMS, MAX_ROUNDS
from netvet.judge.evidence import UNMEASURED, CaseTrials
from netvet.judge.wording import counted, first_line, some
from netvet.model.result import Failure, FailureKind
from netvet.model.trial import FAILED, Side, Trial

Blame = Literal["series", "base", "unclear"]

TESTABLE = 4
"""Fewer failures cannot reach `BLAME_ALARMS`, so they use none of it."""
KNOWN_ON_BASE = 5
"""A failure that the base has too needs a p-value this many times smaller."""


class Tally(NamedTuple):
    failed: int
    boots: int


def fisher(patched: Tally, base: Tally) -> float:
    """Fisher's exact test: the chance that so many of the failures fall on the patched side."""
    failed = patched.failed + base.failed
    ways = sum(
        comb(patched.boots, count) * comb(base.boots, failed - count)
        for count in range(patched.failed, failed + 1)
    )
    return ways / comb(patched.boots + base.boots, failed)


@dataclass(frozen=True)
class Problem:
    """One way of failing in one case, or at boot."""

    example: Trial
    histories: tuple[CaseTrials, ...]
    """Its case; for a failure at boot, every case that it kept from starting."""
    patched: Tally
    base: Tally
    streak: int
    """For how many of the latest rounds it has shown without a break."""
    blame: Blame = "unclear"

    @property
    def at_boot(self) -> bool:
        return not self.example.booted

    @property
    def key(self) -> tuple[bool, str, str]:
        return _key(self.example)


def find_problems(histories: Sequence[CaseTrials]) -> list[Problem]:
    problems = list(_group(histories))
    tested = sum(each.patched.failed + each.base.failed >= TESTABLE for each in problems)
    threshold = BLAME_ALARMS / max(tested, 1)
    on_base = {problem.key for problem in problems if problem.base.failed}
    return [replace(each, blame=_blame(each, threshold, on_base)) for each in problems]


def families(problems: Sequence[Problem]) -> list[list[Problem]]:
    """Problems that are reported as one, the best evidence first.

    What is laid on the series in one case explains the same failure in the cases that were
    not repeated. What is the base's in one case excuses no other: signatures can be broad.
    """
    found: dict[tuple[object, ...], list[Problem]] = {}
    for problem in problems:
        found.setdefault((problem.key, problem.blame == "base"), []).append(problem)
    return [
        sorted(family, key=lambda each: (each.blame != "series", -each.patched.failed))
        for family in found.values()
    ]


def failures(problems: Sequence[Problem]) -> list[Failure]:
    found = []
    for family in families(problems):
        if family[0].blame == "base":
            # Each has its own counts, and each may leave its case untested.
            found += [_failure(problem, []) for problem in family]
        else:
            found.append(_failure(family[0], family[1:]))
    return found


def _key(trial: Trial) -> tuple[bool, str, str]:
    return trial.booted, trial.outcome, trial.signature


def _group(histories: Sequence[CaseTrials]) -> Iterator[Problem]:
    at_boot: dict[tuple[bool, str, str], list[CaseTrials]] = {}
    on_base = {_key(trial) for history in histories for trial in history.ran("base")}
    for history in histories:
        keys = list(dict.fromkeys(_key(each) for each in history.trials if each.outcome in FAILED))
        # Damaged memory faults anywhere, so faults are one where only the patched kernel has any.
        faults = [key for key in keys if key[:2] == (True, "kernel-fault") and key not in on_base]
        faults = [] if history.count("base", "kernel-fault") else faults
        for key in keys:
            booted = key[0]
            if not booted:
                at_boot.setdefault(key, []).append(history)
            elif key not in faults[1:]:
                yield _problem(faults if key in faults else [key], [history])
    for key, affected in at_boot.items():
        yield _problem([key], affected)


def _problem(keys: Sequence[tuple[bool, str, str]], histories: Sequence[CaseTrials]) -> Problem:
    trials = [trial for history in histories for trial in history.trials]
    hits = [trial for trial in trials if _key(trial) in keys]
    if hits[0].booted:
        # A boot that never got as far as the test is no sign that the kernel would pass it.
        chances = [each for each in trials if each.booted and each.outcome not in UNMEASURED]
    else:
        chances = [each for each in trials if each.booted or each.outcome in FAILED]

    def tally(side: Side) -> Tally:
        return Tally(*(len({t.round for t in ts if t.side == side}) for ts in (hits, chances)))

    hit_rounds = {trial.round for trial in hits}
    last_clear = max({trial.round for trial in trials} - hit_rounds, default=0)
    return Problem(
        example=next((trial for trial in hits if trial.side == "patched"), hits[0]),
        histories=tuple(histories),
        patched=tally("patched"),
        base=tally("base"),
        streak=sum(number > last_clear for number in hit_rounds),
    )


def _blame(problem: Problem, threshold: float, on_base: set[tuple[bool, str, str]]) -> Blame:
    p_value = fisher(problem.patched, problem.base)
    if problem.base.failed:
        return "series" if p_value <= threshold / KNOWN_ON_BASE else "base"
    if p_value <= threshold:
        return "series"
    # A splat names the code at fault, and may strike whichever case happens to be running.
    splat = problem.example.outcome == "kernel-fault" and problem.example.signature
    if splat and problem.key in on_base and problem.histories[0].rounds >= MAX_ROUNDS:
        return "base"
    return "unclear"


def _failure(problem: Problem, alike: Sequence[Problem]) -> Failure:
    trial, patched, base = problem.example, problem.patched, problem.base
    verb = "failed at boot in" if problem.at_boot else "failed"
    if patched.boots:
        counts = (
            f"{verb} {patched.failed} of {counted(patched.boots, 'boot')} patched, "
            f"{base.failed} of {base.boots} on the base"
        )
    else:
        counts = f"{verb} {base.failed} of {counted(base.boots, 'boot')} on the base"
    if problem.blame != "base":
        counts += f", p = {fisher(patched, base):.2g}"
    elif not base.failed:
        counts += ", which shows it in another case"
    if alike:
        counts += f"; also in {some([each.example.label for each in alike])}"
    return Failure(
        kind=cast(FailureKind, trial.outcome),
        blame=problem.blame,
        scenario=None if problem.at_boot else trial.scenario,
        params={} if problem.at_boot else trial.params,
        message=f"{first_line(trial.message) or trial.signature or trial.outcome} ({counts})",
        trace=trial.trace,
        log=trial.log,
    )
