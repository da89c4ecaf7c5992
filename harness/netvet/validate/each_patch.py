"""`--each-patch`: the kernel must work after every patch, or the series breaks bisecting."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from netvet.compare.experiment import changes_guest_side
from netvet.compare.prepare import Source
from netvet.compare.rounds import measure
from netvet.host.progress import Progress
from netvet.judge.verdict import judge
from netvet.kernel.apply import apply_patches
from netvet.kernel.kbuild import MakeFailed
from netvet.model.base import Case
from netvet.model.kernel import Kernel
from netvet.model.plan import Plan, PlannedCase
from netvet.model.result import Failure
from netvet.model.series import Patch
from netvet.plugin.guests import KernelUnderTest
from netvet.runner.protocol import Runner
from netvet.runner.suite import Suite


@dataclass
class EachPatch:
    """Tests all but the last patch, whose kernel the run itself compares with the base."""

    source: Source
    runner: Runner
    suite: Suite
    out: Path
    progress: Progress
    failures: list[Failure] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)

    def run(self, patches: Sequence[Patch], cases: Sequence[Case], *, fuzz: bool) -> None:
        base = self.source.builds.base()
        # The lab tries KVM with the first kernel that it meets, which must be one that boots.
        with self.runner.rounds(self.suite, [KernelUnderTest("base", base, base)], self.out):
            pass
        for number in self._numbers[:-1]:
            self.progress.say(f"After patch {number}: {patches[number - 1].subject}")
            overlay = apply_patches(self.source.tree, patches[:number], fuzz=fuzz).overlay
            (self.out / f"logs/patch-{number}").mkdir(exist_ok=True)
            try:
                kernel = self.source.builds.patched(overlay)
            except MakeFailed as error:
                self._does_not_build(number, error)
                continue
            nested = kernel if changes_guest_side(overlay) else base
            if left := [case for case in cases if not self._has_failed(case)]:
                self._test(number, kernel, nested, left)
        self.progress.note("The kernel was built and given a short pass after each patch.")

    def attribute(self, failures: Sequence[Failure]) -> tuple[Failure, ...]:
        """What only the whole series shows is its last patch's, and the rest is said once."""
        kept = []
        for failure in failures:
            if failure in self.failures or failure.blame != "series":
                kept.append(failure)
            elif failure.kind in ("claim", "regression", "conflict"):
                kept.append(failure)  # The short passes do not look for these.
            elif not any(_same(failure, earlier) for earlier in self.failures):
                # An earlier failure may have kept this one from showing.
                last = None if self.failures or self.undecided else self._numbers[-1]
                kept.append(failure.model_copy(update={"patch": last or failure.patch}))
        return tuple(kept)

    @property
    def _numbers(self) -> list[int]:
        infos = enumerate(self.source.applied.patches, 1)
        return [number for number, info in infos if info.status == "applied"]

    def _has_failed(self, case: Case) -> bool:
        return any((f.scenario, f.params) == (case.scenario, case.params) for f in self.failures)

    def _add(self, number: int, failure: Failure) -> None:
        if not any(_same(failure, earlier) for earlier in self.failures):
            message = f"After patch {number}: {failure.message}"
            self.failures.append(failure.model_copy(update={"patch": number, "message": message}))

    def _does_not_build(self, number: int, error: MakeFailed) -> None:
        log = f"logs/patch-{number}/build.log"
        (self.out / log).write_text(error.log)
        message = f"the kernel does not build: {error}"
        self._add(
            number,
            Failure(kind="build", blame="series", message=message, trace=error.excerpt, log=log),
        )

    def _test(self, number: int, kernel: Kernel, nested: Kernel, cases: Sequence[Case]) -> None:
        """The base is booted only to find out whose fault a failure is."""
        logs = f"logs/patch-{number}"
        patched = KernelUnderTest("patched", kernel, nested)
        with self.runner.rounds(self.suite, [patched], self.out, f"{logs}/pass") as rounds:
            troubled = [t for t in rounds.run_round(cases, 1) if t.outcome != "passed"]
        again = [case for case in cases if any(case.includes(trial) for trial in troubled)]
        if not again:
            return
        plan = Plan(tuple(PlannedCase(case, full=False) for case in again), faults_only=True)
        base = self.source.builds.base()
        subjects = [KernelUnderTest("base", base, base), patched]
        with self.runner.rounds(self.suite, subjects, self.out, logs) as rounds:
            trials = measure(plan, rounds, seen=[t for t in troubled if t.outcome != "skipped"])
        judgement = judge(plan, trials)
        for failure in judgement.failures:
            if failure.blame == "series":
                self._add(number, failure)
        reasons = (r for r in judgement.undecided if not r.startswith("nothing was measured"))
        self.undecided += [f"after patch {number}: {reason}" for reason in reasons]


def _same(one: Failure, other: Failure) -> bool:
    if one.kind == other.kind == "build":
        return one.message.rpartition("error")[2] == other.message.rpartition("error")[2]
    return (one.kind, one.scenario, one.params) == (other.kind, other.scenario, other.params)
