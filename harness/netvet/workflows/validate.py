"""`netvet run`: a series in, a verdict out."""

import shlex
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from fnmatch import fnmatch
from pathlib import Path

from netvet import __version__
from netvet.host.describe import describe_host
from netvet.host.progress import Progress
from netvet.host.requirements import require
from netvet.judge.verdict import judge
from netvet.kernel.kbuild import MakeFailed
from netvet.model.kernel import Kernel
from netvet.model.result import Failure, KernelInfo, Result
from netvet.model.trial import Side, Trial
from netvet.plugin.bench import Subject
from netvet.report.store import write_reports
from netvet.vm.boot import Hypervisor, choose_accel
from netvet.workflows.measure import measure
from netvet.workflows.output import results_folder
from netvet.workflows.planning import allow_for_upstream, make_plan
from netvet.workflows.prepare import Source, load_stack, prepare
from netvet.workflows.request import RunRequest

#: A change to these shows only if the nested guest runs the patched kernel too.
_GUEST_SIDE = (
    "drivers/net/virtio*",
    "drivers/virtio/*",
    "include/*linux/virtio*",
    "drivers/iommu/*",
)


@dataclass
class _Built:
    kernels: dict[Side, Kernel] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)


def validate(request: RunRequest, progress: Progress) -> tuple[Result, Path]:
    """Also returns the folder that holds the reports and logs."""
    started = datetime.now(UTC)
    seconds: dict[str, float] = {}
    stack = load_stack(request.kernels, progress)
    planned = make_plan(request, stack, progress)
    require("scenarios")
    with _timed(seconds, "source"):
        source = prepare(request.kernels, stack, progress)
    plan = allow_for_upstream(planned.plan, stack, source.series, progress)

    with results_folder(request.out) as out:
        command = _repeat_command(request.argv, source.base.spec)
        (out / "command.sh").write_text(
            f"cd {shlex.quote(str(Path.cwd()))} &&\n{command}\n", errors="surrogateescape"
        )
        with _timed(seconds, "build"):
            built = _build(source, plan.sides, out)
        accel = None
        trials: list[Trial] = []
        if not built.failures:
            subjects = _subjects(built.kernels, source, progress)
            probe_logs = out / "logs" / "kvm-probe"
            accel = choose_accel(request.kernels.accel, built.kernels["base"], probe_logs, progress)
            hypervisor = Hypervisor(request.kernels.vm, accel)
            with _timed(seconds, "measure"):
                trials = measure(plan, planned.suite, hypervisor, subjects, out, progress)

        judgement = judge(plan, trials, built.failures, _not_compiled(built.kernels.get("patched")))
        result = Result(
            **dict(judgement),
            netvet=__version__,
            command=command,
            started=started.isoformat(timespec="seconds"),
            seconds=seconds,
            accel=accel,
            vm=request.kernels.vm,
            host=describe_host(),
            base=source.base,
            series=source.series,
            kernels={
                side: KernelInfo(release=k.release, build_id=k.build_id, toolchain=k.toolchain)
                for side, k in built.kernels.items()
            },
            left_out=planned.left_out,
            notes=tuple(progress.notes),
            trials=tuple(trials),
        )
        write_reports(result, out)
    return result, out


@contextmanager
def _timed(seconds: dict[str, float], stage: str) -> Iterator[None]:
    started = time.monotonic()
    yield
    seconds[stage] = round(time.monotonic() - started, 1)


def _repeat_command(argv: Sequence[str], base: str) -> str:
    """With the base pinned, as a branch or a Debian suite moves on."""
    words: list[str] = []
    rest = iter(argv)
    for word in rest:
        if word in ("--base", "--out"):
            next(rest, None)
        elif not word.startswith(("--base=", "--out=")):
            words.append(word)
    return shlex.join(["netvet", *words[:1], "--base", base, *words[1:]])


def _build(source: Source, sides: Sequence[Side], out: Path) -> _Built:
    built = _Built()
    if source.applied.conflict:
        built.failures.append(source.applied.conflict)
        return built
    for side in sides:
        log = f"logs/build-{side}.log"
        try:
            kernel = (
                source.builder.base()
                if side == "base"
                else source.builder.patched(source.applied.overlay)
            )
        except MakeFailed as error:
            (out / log).write_text(error.log)
            built.failures.append(
                Failure(
                    kind="build",
                    blame="base" if side == "base" else "series",
                    patch=_only_patch_in(str(error), source) if side == "patched" else None,
                    message=f"The {side} kernel does not build: {error}",
                    trace=error.excerpt,
                    log=log,
                )
            )
            break
        shutil.copy(kernel.build_log, out / log)
        shutil.copy(kernel.config, out / f"{side}.config")
        built.kernels[side] = kernel
    return built


def _only_patch_in(error: str, source: Source) -> int | None:
    """The patch to blame, if just one changes the file with the error."""
    file = error.partition(":")[0]
    suspects = [n for n, patch in enumerate(source.applied.patches, 1) if file in patch.files]
    return suspects[0] if len(suspects) == 1 else None


def _subjects(kernels: dict[Side, Kernel], source: Source, progress: Progress) -> list[Subject]:
    guest_side = any(fnmatch(path, glob) for path in source.applied.overlay for glob in _GUEST_SIDE)
    if guest_side:
        progress.note("The series changes guest-side code, so nested guests run it too.")
    if len(kernels) == 2 and kernels["base"].build_id == kernels["patched"].build_id:
        progress.note("The patched kernel is byte for byte the base's.")
    return [
        Subject(side, kernel, nested_kernel=kernel if guest_side else kernels["base"])
        for side, kernel in kernels.items()
    ]


def _not_compiled(kernel: Kernel | None) -> list[str]:
    return [
        f"{path} is changed but not compiled, so it is untested; "
        f"set {option or 'the option that compiles it'} with --kconfig"
        for path, option in (kernel.not_compiled if kernel else {}).items()
    ]
