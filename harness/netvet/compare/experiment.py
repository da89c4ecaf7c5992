"""A result in the making: two kernels are built, measured and judged."""

import shlex
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from fnmatch import fnmatch
from pathlib import Path

from netvet import __version__
from netvet.compare.rounds import measure
from netvet.compare.source import Change, emulated_pass
from netvet.host.describe import describe_host
from netvet.host.progress import Progress
from netvet.judge.verdict import judge
from netvet.kernel.kbuild import MakeFailed
from netvet.model.kernel import Kernel
from netvet.model.plan import Plan
from netvet.model.reach import Reach
from netvet.model.request import RunRequest
from netvet.model.result import (
    BaseInfo,
    Failure,
    HostInfo,
    Judgement,
    KernelInfo,
    Result,
    SeriesInfo,
)
from netvet.model.trial import Side, Trial
from netvet.plugin.guests import KernelUnderTest
from netvet.reach import wording
from netvet.reach.tally import tally
from netvet.reach.tracking import Tracking
from netvet.runner.protocol import Runner
from netvet.runner.suite import Suite
from netvet.vm.guest import Accel

#: A change to these shows only if the nested guest runs the patched kernel too.
_GUEST_SIDE = (
    "drivers/net/virtio*",
    "drivers/virtio/*",
    "include/*linux/virtio*",
    "drivers/iommu/*",
)


def changes_guest_side(changed: Iterable[str]) -> bool:
    return any(fnmatch(path, glob) for path in changed for glob in _GUEST_SIDE)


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


class Experiment:
    """`out` must hold a folder `logs`."""

    def __init__(self, request: RunRequest, runner: Runner, out: Path, progress: Progress) -> None:
        self._request = request
        self._runner = runner
        self._out = out
        self._progress = progress
        self._started = datetime.now(UTC)
        self._accel: Accel | None = None
        self._host: HostInfo | None = None
        self._tracking: Tracking | None = None
        self._emulated: list[Trial] = []
        self.seconds: dict[str, float] = {}
        self.kernels: dict[Side, Kernel] = {}
        self.trials: list[Trial] = []
        self.failures: list[Failure] = []
        """Those that the trials do not show."""
        self.undecided: list[str] = []

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        finally:
            spent = self.seconds.get(stage, 0) + time.monotonic() - started
            self.seconds[stage] = round(spent, 1)

    def build(self, side: Side, make: Callable[[], Kernel]) -> bool:
        """False if the kernel does not build, which is then the last of `failures`."""
        log = f"logs/build-{side}.log"
        try:
            with self.timed("build"):
                kernel = make()
        except MakeFailed as error:
            (self._out / log).write_text(error.log)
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
        shutil.copy(kernel.build_log, self._out / log)
        shutil.copy(kernel.config, self._out / f"{side}.config")
        self.kernels[side] = kernel
        return True

    def measure(self, plan: Plan, suite: Suite, change: Change | None) -> None:
        """There is no change if the base is measured alone."""
        base = self.kernels["base"]
        if change:
            with self.timed("reach"):
                self._tracking = change.track(self.kernels)
        watchlists = self._tracking.watchlists if self._tracking else {}
        if guest_side := changes_guest_side(change.paths if change else ()):
            self._progress.note("The series changes guest-side code, so nested guests run it too.")
        if "patched" in self.kernels and self.kernels["patched"].build_id == base.build_id:
            self._progress.note("The patched kernel is byte for byte the base's.")
        subjects = [
            KernelUnderTest(side, kernel, kernel if guest_side else base, watchlists.get(side))
            for side, kernel in self.kernels.items()
        ]
        with self._runner.rounds(suite, subjects, self._out) as rounds, self.timed("measure"):
            self.trials = measure(plan, rounds)
            self._accel, self._host = rounds.accel, rounds.host
        if self._accel == "kvm" and watchlists:
            self._progress.note("Guests ran on KVM, so reach comes from one more, emulated, pass.")
            cases = [one.case for one in plan.cases]
            with self.timed("reach"):
                self._emulated = emulated_pass(
                    self._runner, suite, subjects, cases, self._out, "logs/reach"
                )
            self.undecided += _new_faults(self._emulated, self.trials)

    def _judge(self, plan: Plan) -> tuple[Judgement, Reach | None]:
        judgement = judge(plan, self.trials, self.failures, self.undecided)
        if self._tracking is None:
            return judgement, None
        # A series that fails may have kept its own code from running, and has more to mend first.
        required = plan.must_reach and judgement.verdict != "fail"
        found = tally(self._tracking, self.trials + self._emulated, plan.unrun, required=required)
        for note in wording.notes(found):
            self._progress.note(note)
        if reasons := list(wording.reasons(found)):
            judgement = judge(plan, self.trials, self.failures, self.undecided + reasons)
        return judgement, found.reach

    def conclude(
        self,
        plan: Plan,
        base: BaseInfo,
        command: str,
        series: Sequence[SeriesInfo] = (),
        left_out: Sequence[str] = (),
    ) -> Result:
        (self._out / "command.sh").write_text(
            f"cd {shlex.quote(str(Path.cwd()))} &&\n{command}\n", errors="surrogateescape"
        )
        judgement, reach = self._judge(plan)
        return Result(
            **dict(judgement),
            reach=reach,
            netvet=__version__,
            command=command,
            started=self._started.isoformat(timespec="seconds"),
            seconds=self.seconds,
            accel=self._accel,
            vm=self._request.kernels.vm,
            host=self._host or describe_host(),
            base=base,
            series=tuple(series),
            kernels={
                side: KernelInfo(release=k.release, build_id=k.build_id, toolchain=k.toolchain)
                for side, k in self.kernels.items()
            },
            left_out=tuple(left_out),
            notes=tuple(self._progress.notes),
            trials=tuple(self.trials),
        )
