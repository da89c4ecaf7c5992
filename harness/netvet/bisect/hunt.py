"""The course of a bisect: compare the ends, then judge commits until the search is over."""

import math
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import Protocol

from netvet.bisect.ends import Difference, Stopped, compare
from netvet.bisect.gauges import FailureGauge, MetricGauge, read_build
from netvet.bisect.journal import Against, Build, Finding, Journal, KernelRecord, Reading
from netvet.bisect.search import Search, Verdict
from netvet.compare.rounds import Schedule
from netvet.judge.wording import counted
from netvet.model.base import Case
from netvet.model.bisect import Mark, Symptom
from netvet.model.plan import Question
from netvet.model.trial import Trial

STEERING_RISK = 0.05
"""Of a verdict that only steers the search. If it is wrong, the confirmation shows that."""


class Commits(Protocol):
    """Where a hunt takes place. With a `width` above one, that many threads use it."""

    @property
    def width(self) -> int: ...

    def build(self, commit: str) -> Build: ...

    def measure(
        self, commit: str, reference: str | None, schedule: Schedule, seen: Sequence[Trial]
    ) -> None:
        """The commit's trials have the side `patched`, and the reference's `base`."""

    def keep(self, journal: Journal) -> None: ...

    def describe(self, commit: str) -> str: ...

    def say(self, text: str) -> None: ...

    def check_time(self) -> None:
        """Called before each build and round. It raises to end the hunt."""


def verdicts(journal: Journal, old: str) -> dict[str, Verdict]:
    found = {}
    if journal.finding:
        old_mark = "bad" if journal.finding.bad == old else "good"
        for commit in journal.builds:
            record = journal.record(commit)
            if reading := record.reading:
                verdict = Verdict("old" if reading.mark == old_mark else "new", record.firm)
                found[commit] = Verdict(None, True) if reading.mark == "skip" else verdict
    return found


class Hunt:
    """Each method goes on from what the journal holds."""

    def __init__(self, commits: Commits, journal: Journal) -> None:
        self._commits = commits
        self._journal = journal
        self._writing = threading.Lock()
        self._measuring: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def compare_ends(self, good: str, bad: str, question: Question) -> Finding:
        """Raises Stopped if there is nothing to hunt."""
        journal = self._journal
        if journal.finding is None:
            self._together([partial(self._build, end) for end in (good, bad)])
            symptom, inverted = self._difference(good, bad, question)
            sides = {good: "base", bad: "patched"}
            good, bad = (bad, good) if inverted else (good, bad)
            self._enter_end(good, "good", sides[good], symptom)
            self._enter_end(bad, "bad", sides[bad], symptom)
            journal.finding = Finding(symptom=symptom, good=good, bad=bad)
            self._commits.keep(journal)
        return journal.finding

    def _difference(self, good: str, bad: str, question: Question) -> Difference:
        journal = self._journal
        at_good, at_bad = journal.builds[good], journal.builds[bad]
        if at_good.obstacle:
            raise Stopped(f"The good end cannot be tested: {at_good.obstacle}.")
        if at_bad.errors:
            told = {"message": at_bad.obstacle, "trace": at_bad.trace}
            return Difference(Symptom(kind="build", signature=at_bad.errors[0], **told))
        if at_bad.obstacle:
            raise Stopped(f"The bad end cannot be tested: {at_bad.obstacle}.")
        if at_good.kernel == at_bad.kernel:
            raise Stopped("The ends do not differ: with this config they give the same kernel.")

        def wanted() -> Sequence[Case]:
            state = compare(question, journal.ends)
            return state if isinstance(state, list) else ()

        while isinstance(state := compare(question, journal.ends), list):
            self._rounds(bad, good, journal.ends, wanted)
        return state

    def _enter_end(self, commit: str, mark: Mark, side: str, symptom: Symptom) -> None:
        record = self._journal.record(commit)
        own = [
            trial.model_copy(update={"side": "patched"})
            for trial in self._journal.ends
            if trial.side == side and symptom.case and trial.label == symptom.case.label
        ]
        record.trials["nothing"], record.firm = own, True
        level = symptom.good_level if mark == "good" else symptom.bad_level
        if level is None:
            record.reading = read_build(symptom, self._journal.builds[commit])
        elif symptom.metric:
            record.reading = MetricGauge(symptom).reading(mark, level)
        else:
            gauge = FailureGauge(symptom, ())
            record.reading = gauge.reading(mark, gauge.tally(own))

    def follow(self, search: Search, confidence: float) -> None:
        # The answer rests on a commit and its parents, and at times on a second attempt.
        risks = {True: (1 - confidence) / 4, False: STEERING_RISK}
        while True:
            known = verdicts(self._journal, search.ancestry.old)
            probes = search.next(known, self._commits.width)
            if not probes:
                return
            self._commits.say(_outlook(search, search.suspects(known), self._commits.width))
            self._together([partial(self.judge, c, risks[firm], firm=firm) for c, firm in probes])

    def judge(self, commit: str, risk: float, *, firm: bool) -> Reading:
        assert self._journal.finding
        build = self._build(commit)
        with self._writing:
            record, alone = self._journal.record(commit), self._measuring[build.kernel]
        with alone:
            reading = record.reading
            if reading is None or (firm and not record.firm):
                reading = read_build(self._journal.finding.symptom, build)
                reading = reading or self._measure(commit, record, risk, firm)
                with self._writing:
                    record.reading, record.firm = reading, firm or reading.mark == "skip"
                    self._commits.keep(self._journal)
        shared = f", the same kernel as {record.first[:12]}" if record.first != commit else ""
        self._commits.say(f"{commit[:12]} is {_SPOKEN[reading.mark]}{shared}: {reading.reason}")
        return reading

    def _measure(self, commit: str, record: KernelRecord, risk: float, firm: bool) -> Reading:
        finding = self._journal.finding
        assert finding and finding.symptom.case
        with self._writing:
            others = [other for other in self._journal.records.values() if other is not record]
            symptom = finding.symptom
            gauge = MetricGauge(symptom) if symptom.metric else FailureGauge(symptom, others)
        references = {"nothing": None, "good": finding.good, "bad": finding.bad}
        cases = [finding.symptom.case]

        def wanted(against: Against) -> Sequence[Case]:
            return cases if gauge.read(record.trials, risk, firm) == against else ()

        while not isinstance(state := gauge.read(record.trials, risk, firm), Reading):
            with self._writing:
                trials = record.trials.setdefault(state, [])
            self._rounds(commit, references[state], trials, partial(wanted, state))
        return state

    def _build(self, commit: str) -> Build:
        journal = self._journal
        if commit not in journal.builds:
            self._commits.check_time()
            self._commits.say(f"Trying {self._commits.describe(commit)}")
            build = self._commits.build(commit)
            with self._writing:
                journal.records.setdefault(build.kernel, KernelRecord(first=commit))
                journal.builds[commit] = build
                self._commits.keep(journal)
        return journal.builds[commit]

    def _rounds(
        self,
        commit: str,
        reference: str | None,
        trials: list[Trial],
        wanted: Callable[[], Sequence[Case]],
    ) -> None:
        """Adds to `trials`, which is part of the journal, until no more are wanted."""

        def schedule(so_far: Sequence[Trial]) -> Sequence[Case]:
            if so_far != trials:
                with self._writing:
                    trials[:] = so_far
                    self._commits.keep(self._journal)
            if cases := wanted():
                self._commits.check_time()
            return cases

        self._commits.measure(commit, reference, schedule, list(trials))

    def _together(self, jobs: Sequence[Callable[[], object]]) -> None:
        if self._commits.width == 1 or len(jobs) == 1:
            for job in jobs:
                job()
            return
        pool = ThreadPoolExecutor(self._commits.width)
        try:
            # If one fails the others still finish, and are kept for the next start.
            for future in wait([pool.submit(job) for job in jobs]).done:
                future.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


_SPOKEN = {"good": "good", "bad": "bad", "skip": "skipped"}


def _outlook(search: Search, suspects: int, width: int) -> str:
    total, likely = suspects.bit_count(), (suspects & search.relevant).bit_count()
    if total == 1:
        return "1 commit left; confirming it"
    steps = math.ceil(math.log(likely or total, width + 1)) + (0 < likely < total)
    among = f", {likely} of them compiled" if 0 < likely < total else ""
    return f"{total} commits left{among}: about {counted(steps, 'more step')}"
