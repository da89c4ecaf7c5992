"""Rounds of alternating boots, for as long as more are wanted."""

from collections.abc import Callable, Sequence

from netvet.compare.selftest_cases import line_up
from netvet.model.base import Case
from netvet.model.trial import Trial
from netvet.runner.protocol import StartOver

#: Is given the trials so far, before each round and after the last. It says what to run next.
Schedule = Callable[[Sequence[Trial]], Sequence[Case]]


def once(cases: Sequence[Case]) -> Schedule:
    return lambda trials: () if trials else cases


def repeat(
    run_round: Callable[[Sequence[Case], int], list[Trial]],
    schedule: Schedule,
    seen: Sequence[Trial] = (),
) -> list[Trial]:
    """`seen` are trials of earlier rounds, which count too."""
    trials = list(seen)
    while cases := schedule(trials):
        number = max((trial.round for trial in trials), default=0) + 1
        try:
            trials = _new_skips_fail(line_up([*trials, *run_round(cases, number)]))
        except StartOver:
            trials = list(seen)
    return trials


def _new_skips_fail(trials: Sequence[Trial]) -> list[Trial]:
    """A selftest skips when a feature is missing, so a new skip means that one has gone."""
    worked = {(t.label, t.round) for t in trials if (t.side, t.outcome) == ("base", "passed")}
    failure = {"outcome": "assertion", "message": "newly skipped", "signature": "newly skipped"}
    return [
        trial.model_copy(update=failure)
        if (trial.scenario, trial.outcome) == ("selftest", "skipped")
        and (trial.label, trial.round) in worked
        else trial
        for trial in trials
    ]
