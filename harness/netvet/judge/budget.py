"""What a run may spend: rounds, and the chance of being wrong."""

from dataclasses import dataclass

MIN_ROUNDS = 3
"""Fewer boots say too little about their own spread to give an interval."""
EXACT_ROUNDS = 2
FULL_ROUNDS = 6
GAIN_ROUNDS = 8
"""For a row measured in full that looks better, but is not shown to be."""
CLAIMED_GAIN_ROUNDS = 5
"""The same for a row whose claim holds already."""
LOSS_ROUNDS = 12
"""For a row that looks worse, but is not shown to be."""
MAX_ROUNDS = 16

METRIC_ALARMS = 0.035
"""The chance, over a whole run, of a wrong `better`, `worse` or false claim."""
BLAME_ALARMS = 0.015
"""The p-value that lays a failure on the series, shared among the failures tested."""
CLAIM_RISK = 0.05
"""The chance that a false claim holds. A pass needs every claim, so they do not share it."""

_LOOKS = sum(1 / rounds for rounds in range(MIN_ROUNDS, MAX_ROUNDS + 1))


@dataclass(frozen=True)
class Risk:
    """The chance that one end of one interval is wrong, for each use of an interval."""

    row: float
    run: float
    claim: float
    min_boots: int


def risk(rounds: int, fixed: bool, part: float) -> Risk:
    """The risk allowed after `rounds` of a case, for a test that has `part` of the run's alarms.

    Each round at which a case might stop gets a share of the risk, and the shares add up to
    one. All the intervals then hold at once, so no rule for stopping can bias them.
    """
    share = 1.0 if fixed else 1 / (max(rounds, MIN_ROUNDS) * _LOOKS)
    return Risk(
        row=0.025 * share,
        run=METRIC_ALARMS / 2 * part * share,
        claim=CLAIM_RISK * share,
        min_boots=2 if fixed else MIN_ROUNDS,
    )


def split_alarms(claimed: int, others: int) -> tuple[float, float]:
    """The part of the run's alarms for each claimed test, and for each other one.

    Claims are few and are named before the run, so together they may have half.
    """
    if not claimed or claimed >= others:
        return (1 / max(claimed + others, 1),) * 2
    return 0.5 / claimed, 0.5 / others
