"""Which of the base's code each bundled case runs, so that a run can choose by reach."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from netvet.host.memo import Memo
from netvet.model.base import Case
from netvet.model.footprint import Code, Footprint, Watchlist
from netvet.model.trial import FAILED, Trial
from netvet.runner.collect import Available


@dataclass(frozen=True)
class _Route:
    in_case: Code
    at_boot: Code
    finished: bool
    """What a case would run after its failure is unknown."""


class Routes:
    def __init__(self, memory: Memo, available: Sequence[Available]) -> None:
        self._memory = memory
        self._bundled = {one.case.label: one for one in available if one.bundled}

    def lacks(self, case: Case) -> bool:
        return case.label in self._bundled and self._route(case) is None

    def avoids(self, case: Case, addresses: Collection[int]) -> bool:
        """Whether the case is known to run none of these."""
        route = self._route(case)
        if not (route and route.finished):
            return False
        return not (route.in_case.among(addresses) or route.at_boot.among(addresses))

    def footprint(self, case: Case, watchlist: Watchlist) -> Footprint | None:
        """As if the case had run with this watchlist."""
        if route := self._route(case):
            watched = watchlist.addresses
            return Footprint(route.in_case.among(watched), route.at_boot.among(watched))
        return None

    def learn(self, trials: Sequence[Trial]) -> None:
        """From emulated trials of the base, in which all of its code was watched."""
        ran: dict[str, list[Code]] = {}
        booting, nesting = [], []
        for trial in trials:
            if not trial.footprint or trial.footprint.obstacle:
                return
            if not trial.recalled:
                ran.setdefault(trial.label, []).append(trial.footprint.code_in_case)
                booting.append(trial.footprint.code_at_boot)
                nesting.append(trial.footprint.code_for_nesting)
        at_boot = Code.joined(booting)
        for label in ran.keys() & self._bundled.keys():
            outcomes = {trial.outcome for trial in trials if trial.label == label}
            if "passed" in outcomes or outcomes.issubset(FAILED):
                # Cases share a nested guest, whose start and end only one of them sees.
                in_case = Code.joined(ran[label] + nesting * self._bundled[label].nested)
                self._memory.keep(_Route(in_case, at_boot, "passed" in outcomes), "route", label)

    def _route(self, case: Case) -> _Route | None:
        return self._memory.get("route", case.label) if case.label in self._bundled else None
