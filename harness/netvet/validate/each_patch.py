"""`--each-patch`: the kernel must work after every patch, or the series breaks bisecting."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from netvet.compare.experiment import Experiment
from netvet.compare.prepare import Prepared
from netvet.compare.rounds import once
from netvet.host.progress import Progress
from netvet.judge.findings import examine
from netvet.judge.gaps import gaps
from netvet.judge.verdict import judge
from netvet.kernel.apply import apply_patches
from netvet.kernel.kbuild import MakeFailed
from netvet.model.base import Case
from netvet.model.plan import Plan, PlannedCase
from netvet.model.result import Failure, PatchCost
from netvet.model.series import Patch
from netvet.model.trial import Trial
from netvet.runner.protocol import Runner
from netvet.runner.suite import Suite
from netvet.validate.patch_costs import patch_costs


@dataclass
class EachPatch:
    """Tests all but the last patch, whose kernel the run itself compares with the base."""

    prepared: Prepared
    runner: Runner
    suite: Suite
    out: Path
    progress: Progress
    failures: list[Failure] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)
    _passes: dict[int, Sequence[Trial]] = field(default_factory=dict)
    _seen: set[tuple[object, ...]] = field(default_factory=set)

    def run(
        self, patches: Sequence[Patch], cases_for: Callable[[Patch], Sequence[Case]], *, fuzz: bool
    ) -> None:
        base = self.prepared.base
        # The runner tries KVM with the first kernel that it meets, which must be one that boots.
        Experiment(self.runner, self.suite, {"base": base}, self.out, self.progress).run_rounds(
            once(())
        )
        for number in self._numbers[:-1]:
            self.progress.say(f"After patch {number}: {patches[number - 1].subject}")
            overlay = apply_patches(base.tree, patches[:number], fuzz=fuzz).overlay
            patched = replace(base, overlay=overlay)
            experiment = Experiment(
                self.runner, self.suite, {"base": base, "patched": patched}, self.out, self.progress
            )
            if not experiment.build("patched", f"logs/patch-{number}/build.log"):
                self._add(number, experiment.failures[0], experiment.build_error)
            elif left := [
                case for case in cases_for(patches[number - 1]) if not self._has_failed(case)
            ]:
                self._test(number, experiment, left)

    def attribute(
        self, failures: Sequence[Failure], build_error: MakeFailed | None
    ) -> tuple[Failure, ...]:
        """What only the whole series shows is its last patch's, and the rest is said once."""
        kept = []
        for failure in failures:
            if failure in self.failures or failure.blame != "series":
                kept.append(failure)
            elif failure.kind in ("claim", "regression", "conflict"):
                kept.append(failure)  # The short passes do not look for these.
            elif _identity(failure, build_error) not in self._seen:
                # An earlier failure may have kept this one from showing.
                last = None if self.failures or self.undecided else self._numbers[-1]
                kept.append(failure.model_copy(update={"patch": last or failure.patch}))
        return tuple(kept)

    def costs(self, trials: Sequence[Trial]) -> tuple[PatchCost, ...]:
        """`trials` are those of the base and of the whole series."""
        base, whole = ([t for t in trials if t.side == side] for side in ("base", "patched"))
        return tuple(patch_costs(base, self._passes | dict.fromkeys(self._numbers[-1:], whole)))

    @property
    def _numbers(self) -> list[int]:
        infos = enumerate(self.prepared.applied.patches, 1)
        return [number for number, info in infos if info.status == "applied"]

    def _has_failed(self, case: Case) -> bool:
        return any((f.scenario, f.params) == (case.scenario, case.params) for f in self.failures)

    def _add(self, number: int, failure: Failure, build_error: MakeFailed | None = None) -> None:
        if (identity := _identity(failure, build_error)) not in self._seen:
            self._seen.add(identity)
            what = f"the kernel does not build: {build_error}" if build_error else failure.message
            message = f"After patch {number}: {what}"
            self.failures.append(failure.model_copy(update={"patch": number, "message": message}))

    def _test(self, number: int, experiment: Experiment, cases: Sequence[Case]) -> None:
        """The base is booted only to find out whose fault a failure is."""
        logs = f"logs/patch-{number}"
        experiment.track_reach()  # Races are forced in the functions that it finds.
        short = experiment.run_rounds(once(cases), f"{logs}/pass", sides=["patched"])
        self._passes[number] = short
        troubled = [trial for trial in short if trial.outcome != "passed"]
        again = [case for case in cases if any(case.includes(trial) for trial in troubled)]
        if not again:
            return
        plan = Plan(tuple(PlannedCase(case, full=False) for case in again), faults_only=True)
        seen = [trial for trial in troubled if trial.outcome != "skipped"]
        experiment.measure(plan, logs, seen, for_reach=False)
        failures = judge(plan, experiment.trials).failures
        for failure in failures:
            if failure.blame == "series":
                self._add(number, failure)
        # These are only the cases in trouble, so none of them need pass.
        found = gaps(examine(plan, experiment.trials), failures)
        self.undecided += [f"after patch {number}: {reason}" for reason in found.reasons]


def _identity(failure: Failure, build_error: MakeFailed | None) -> tuple[object, ...]:
    """Equal for one failure as it shows after several patches."""
    if failure.kind == "build":
        return failure.kind, build_error and build_error.cause
    return failure.kind, failure.scenario, *failure.params.items()
