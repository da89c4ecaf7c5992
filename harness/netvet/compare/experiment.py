"""Build these kernels, run rounds until they are judged, and give the result."""

import shlex
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from fnmatch import fnmatch
from functools import cached_property, partial
from pathlib import Path

from netvet import __version__
from netvet.compare.recall import Recall
from netvet.compare.rounds import Schedule, once, repeat
from netvet.compare.routes import Routes
from netvet.compare.selection import code, summarised
from netvet.compare.source import KernelSource
from netvet.host.cache import whole_machine
from netvet.host.describe import describe_host
from netvet.host.memo import Memo
from netvet.host.progress import Progress
from netvet.judge.gaps import describe
from netvet.judge.schedule import next_cases
from netvet.judge.verdict import judge
from netvet.kernel.kbuild import MakeFailed
from netvet.model.base import Case
from netvet.model.kernel import Kernel
from netvet.model.note import Note, Notice, as_text
from netvet.model.plan import Plan
from netvet.model.reach import Reach
from netvet.model.request import Inspection, KernelRequest
from netvet.model.result import Failure, HostInfo, Judgement, KernelInfo, Result, SeriesInfo
from netvet.model.trial import Side, Trial
from netvet.plugin.guests import KernelUnderTest
from netvet.reach import wording
from netvet.reach.costs import with_costs
from netvet.reach.tally import tally
from netvet.reach.tracking import LeftOut, Tracking, track
from netvet.runner.collect import Available
from netvet.runner.protocol import Runner
from netvet.runner.suite import Suite
from netvet.search.findings import Found, unaccepted
from netvet.search.search import search
from netvet.vm.guest import Accel, is_instrumented

#: A change to these shows only if the nested guest runs the patched kernel too.
_GUEST_SIDE = (
    "drivers/net/virtio*",
    "drivers/virtio/*",
    "include/*linux/virtio*",
    "drivers/iommu/*",
)


class Experiment:
    """`run`, `--each-patch`, a bisect and a night all compare kernels with one of these."""

    def __init__(
        self,
        runner: Runner,
        suite: Suite,
        sources: dict[Side, KernelSource],
        out: Path,
        progress: Progress,
        *,
        own_nested_kernels: bool = False,
        inspection: Inspection | None = None,
    ) -> None:
        """A nested guest runs the base, unless the change concerns it or it is to run its own."""
        self._runner = runner
        self._suite = suite
        self._sources = sources
        self._out = out
        self._progress = progress
        self._own_nested_kernels = own_nested_kernels
        self._inspection = inspection or Inspection()
        self._started = datetime.now(UTC)
        self._tracking: Tracking | None = None
        self._emulated: list[Trial] = []
        self._why_no_reach = ""
        self._found = Found()
        self._memory: Memo | None = None
        self._learning: Routes | None = None
        self._recall: Recall | None = None
        self.accel: Accel | None = None
        self.host: HostInfo | None = None
        self.seconds: dict[str, float] = {}
        self.kernels: dict[Side, Kernel] = {}
        self.build_error: MakeFailed | None = None
        self.trials: list[Trial] = []
        self.failures: list[Failure] = []
        """Those that the trials do not show."""
        self.undecided: list[str] = []
        self.notes: list[Note] = []

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        finally:
            spent = self.seconds.get(stage, 0) + time.monotonic() - started
            self.seconds[stage] = round(spent, 1)

    def build(self, side: Side, log: str = "") -> bool:
        """False if the kernel does not build, which is then the last of `failures`."""
        log = log or f"logs/build-{side}.log"
        (self._out / log).parent.mkdir(parents=True, exist_ok=True)
        try:
            with self.timed("build"):
                self.kernels[side] = self._sources[side].kernel
        except MakeFailed as error:
            (self._out / log).write_text(error.log)
            self.build_error = error
            self.failures.append(
                Failure(
                    kind="build",
                    blame="base" if side == "base" else "series",
                    message=f"The {side} kernel does not build: {error}",
                    trace=error.excerpt,
                    log=log,
                )
            )
            return False
        shutil.copy(self.kernels[side].build_log, self._out / log)
        return True

    def run_rounds(
        self,
        schedule: Schedule,
        logs: str = "logs",
        *,
        seen: Sequence[Trial] = (),
        sides: Sequence[Side] = (),
        faults_only: bool = False,
        emulated: bool = False,
        fail_fast: bool = False,
    ) -> list[Trial]:
        """On every kernel, or on those of `sides`."""
        subjects = [
            # Everything on both kernels, or its cost would show as a difference between them.
            replace(self._subject(side, everything=bool(self._learning)), emulated=emulated)
            for side in sides or self._sources
        ]
        recall = None if emulated else self._recall
        untimed = faults_only and is_instrumented(subjects[0].kernel)
        suite = replace(self._suite, fail_fast=fail_fast, untimed=untimed)
        with self._runner.rounds(suite, subjects, self._out, logs) as rounds:

            def run_round(cases: Sequence[Case], number: int) -> list[Trial]:
                unmeasured = {"samples": ()} if faults_only else {}
                spared = recall.spared(cases, rounds.accel) if recall else []
                new = [
                    t.model_copy(update=unmeasured) for t in rounds.run_round(cases, number, spared)
                ]
                return new + (recall.beside(new) if recall else [])

            with self.timed("reach" if emulated else "measure"):
                trials = repeat(run_round, schedule, seen)
            if not emulated:
                self.accel, self.host = rounds.accel, rounds.host
        return trials

    def measure(
        self, plan: Plan, logs: str = "logs", seen: Sequence[Trial] = (), *, for_reach: bool = True
    ) -> None:
        """Rounds for as long as the judge wants more, and the plan's search.

        What is quick comes first: the counted cases, then the search, and then the timed cases.
        Under KVM an emulated pass follows, `for_reach`.
        """
        if len(self.kernels) > 1:
            if self._changes_guest_side:
                self._note(Notice.GUEST_SIDE())
            if self.kernels["patched"].build_id == self.kernels["base"].build_id:
                self._note(Notice.SAME_KERNEL())
        said: set[str] = set()

        def schedule(trials: Sequence[Trial]) -> Sequence[Case]:
            for failure in judge(plan, trials, self._found.failures).failures:
                place = f"{failure.kind} {failure.scenario} {failure.params}"
                if failure.blame == "series" and place not in said:
                    said.add(place)
                    self._progress.say(f"The series fails: {describe(failure)}")
            failed = any(failure.blame == "series" for failure in self._found.failures)
            return next_cases(plan, trials, failed=failed)

        run = partial(
            self.run_rounds, logs=logs, faults_only=plan.faults_only, fail_fast=plan.fail_fast
        )
        if plan.search:
            quick = plan.search.after
            seen = run(lambda trials: [c for c in schedule(trials) if c in quick], seen=seen)
            self._search(plan, seen)
        self.trials = run(schedule, seen=seen)
        unseen = self.accel == "kvm" and bool(self._tracking and self._tracking.watchlists)
        if plan.fail_fast and said:
            self._note(Notice.STOPPED_EARLY())
            self._why_no_reach = "--fail-fast left out the emulated pass" if unseen else ""
        elif for_reach and unseen:
            self._note(Notice.EMULATED_PASS())
            self._emulate([one.case for one in plan.cases])
            self.undecided += _new_faults(self._emulated, self.trials)
        self._remember()
        self.trials += self._found.trials

    def _remember(self) -> None:
        if self._learning:
            emulated = self.trials if self.accel == "tcg" else self._emulated
            self._learning.learn([trial for trial in emulated if trial.side == "base"])
        on_base = [trial for trial in self.trials if trial.side == "base"]
        if self._recall and self.accel:
            self._recall.learn(on_base, self.accel)
        if recalled := [trial for trial in on_base if trial.recalled]:
            others = [trial for trial in on_base if not trial.recalled]
            self._note(Notice.RECALLED(cases=summarised(recalled, others)))

    def narrowed(self, plan: Plan, memory: Memo, available: Sequence[Available]) -> Plan:
        """Without the cases that cannot meet the change. Measuring uses and fills the memory."""
        if not (self._tracking and "base" in self._tracking.watchlists):
            return plan
        self._memory, routes = memory, Routes(memory, available)
        if not self._inspection:
            watchlist = self._tracking.watchlists["base"]
            self._recall = Recall(memory, plan, available, watchlist, self._suite.seed)
        free = [one.case for one in plan.cases if not one.asked]
        self._learning = routes if any(map(routes.lacks, free)) else None
        functions = self._tracking.confined_to
        if not (functions and all(path.endswith((".c", ".h")) for path in code(self._changed))):
            return plan
        claimed = [case for case in free if any(claim.covers(case) for claim in plan.claims)]
        starts = [at for at, name in self._tracking.starts["base"].items() if name in functions]
        idle = [case for case in free if case not in claimed and routes.avoids(case, starts)]
        kept = tuple(one for one in plan.cases if one.case not in idle)
        if not (idle and (kept or plan.search)):
            return plan
        self._note(Notice.OFF_ROUTE(cases=summarised(idle, [one.case for one in kept])))
        return replace(plan, cases=kept)

    def _search(self, plan: Plan, trials: Sequence[Trial]) -> None:
        """For what tells the kernels apart, in the plan's generated sequences."""
        assert plan.search
        if judge(plan, trials, self.failures).verdict == "fail":
            self._note(Notice.NO_SEARCH(why="the series has failed already"))
            return
        subjects = {
            side: self._subject(side, everything=bool(self._memory) and side == "base")
            for side in self._sources
        }
        with whole_machine(self._progress), self.timed("search"):
            found = search(plan.search, subjects, self._out, self._progress, self._memory)
        self._found = found
        self.failures += found.failures
        self.undecided += [*found.undecided, *unaccepted(found.differences)]

    def track_reach(self) -> None:
        """From now on, rounds also note which of the changed lines run."""
        base, patched = self._sources["base"], self._sources["patched"]
        with self.timed("reach"):
            self._tracking = track(
                {"base": base.kernel, "patched": patched.kernel},
                {"base": base.read, "patched": patched.read},
                self._changed,
                only_with_code=base.tree is not patched.tree,
            )

    @property
    def left_out(self) -> list[LeftOut]:
        """The changed lines under an #if that is off, once reach is tracked."""
        return (
            [line for hunk in self._tracking.hunks for line in hunk.left_out]
            if self._tracking
            else []
        )

    def reach_of(self, cases: Sequence[Case]) -> Reach:
        """From one pass of these, with no verdict."""
        self.track_reach()
        assert self._tracking
        self._emulate(cases)
        return tally(self._tracking, self._emulated, required=False).reach

    def conclude(
        self,
        plan: Plan,
        request: KernelRequest,
        command: str,
        series: Sequence[SeriesInfo] = (),
        left_out: Sequence[str] = (),
        notes: Sequence[Note | str] = (),
    ) -> Result:
        """`notes` are those of the steps before this one."""
        (self._out / "command.sh").write_text(
            f"cd {shlex.quote(str(Path.cwd()))} &&\n{command}\n", errors="surrogateescape"
        )
        for side, kernel in self.kernels.items():
            shutil.copy(kernel.config, self._out / f"{side}.config")
        judgement, reach = self._judge(plan)
        return Result(
            **dict(judgement),
            reach=reach,
            differences=tuple(self._found.differences),
            fixed=tuple(self._found.fixed),
            netvet=__version__,
            command=command,
            started=self._started.isoformat(timespec="seconds"),
            seconds=self.seconds,
            accel=self.accel,
            vm=request.vm,
            host=self.host or describe_host(),
            base=self._sources["base"].tree.info,
            series=tuple(series),
            kernels={
                side: KernelInfo(release=k.release, build_id=k.build_id, toolchain=k.toolchain)
                for side, k in self.kernels.items()
            },
            left_out=tuple(left_out),
            notes=as_text([*notes, *self._runner.notes, *self.notes]),
            trials=tuple(self.trials),
        )

    @cached_property
    def _changed(self) -> list[str]:
        return self._sources["patched"].changed_since(self._sources["base"])

    @cached_property
    def _changes_guest_side(self) -> bool:
        return any(fnmatch(path, glob) for path in self._changed for glob in _GUEST_SIDE)

    def _subject(self, side: Side, *, everything: bool) -> KernelUnderTest:
        own = self._own_nested_kernels or side == "base" or self._changes_guest_side
        kernel, nested = (self._sources[each].kernel for each in (side, side if own else "base"))
        watchlist = self._tracking.watchlists.get(side) if self._tracking else None
        return KernelUnderTest(
            side,
            kernel,
            nested,
            watchlist and replace(watchlist, everything=everything),
            inspection=self._inspection,
            alone=len(self._sources) == 1,
        )

    def _emulate(self, cases: Sequence[Case]) -> None:
        """Each case once, on each kernel that has something to look out for."""
        assert self._tracking
        if sides := [side for side, one in self._tracking.watchlists.items() if one.addresses]:
            self._emulated = self.run_rounds(once(cases), "logs/reach", sides=sides, emulated=True)

    def _note(self, note: Note) -> None:
        self.notes.append(self._progress.tell(note))

    def _judge(self, plan: Plan) -> tuple[Judgement, Reach | None]:
        judgement = judge(plan, self.trials, self.failures, self.undecided)
        if self._tracking is None:
            return judgement, None
        # A series that fails may have kept its own code from running, and has more to mend first.
        required = plan.must_reach and judgement.verdict != "fail"
        found = tally(self._tracking, self.trials + self._emulated, plan.unrun, required=required)
        self.notes += wording.notes(found)
        if not plan.later_stage and (reasons := list(wording.reasons(found))):
            judgement = judge(plan, self.trials, self.failures, self.undecided + reasons)
        kernels = {side: source.kernel for side, source in self._sources.items()}
        reach = found.reach.model_copy(
            update={"unknown": found.reach.unknown or self._why_no_reach}
        )
        return judgement, with_costs(reach, self.trials, kernels, self._tracking.watchlists)


def _new_faults(emulated: Sequence[Trial], judged: Sequence[Trial]) -> list[str]:
    """The pass for reach is not judged, but a splat that it alone has met must not be lost."""
    known = {trial.signature for trial in judged}
    known |= {trial.signature for trial in emulated if trial.side == "base"}
    return [
        f"only the emulated pass met a kernel fault, in {trial.label}: {trial.message} "
        f"(see {trial.log}); settle it with --accel tcg"
        for trial in emulated
        if trial.outcome == "kernel-fault" and trial.signature not in known
    ]
