"""One kernel and no comparison, for `netvet shell` and for plain pytest."""

import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from netvet.compare.prepare import load_stack, prepare
from netvet.errors import InputError, NetvetError
from netvet.host.progress import Progress
from netvet.kernel.kbuild import MakeFailed
from netvet.model.kernel import Kernel
from netvet.model.request import DEFAULT_STACK, KernelRequest, RunRequest
from netvet.plugin.guests import Guests, KernelUnderTest
from netvet.runner.local import LocalRunner
from netvet.series.load import load_series
from netvet.vm.errors import GuestError
from netvet.vm.guest import Guest
from netvet.vm.terminal import attach


class KernelFailed(NetvetError):
    exit_code = 1


def _one_kernel(request: KernelRequest, runner: LocalRunner, progress: Progress) -> Kernel:
    if not request.base and not request.series:
        request = replace(request, base=load_series(DEFAULT_STACK[0]).base)
    source = prepare(request, load_stack(request, progress), runner, progress, to_compare=False)
    if source.applied.conflict:
        raise KernelFailed(source.applied.conflict.message)
    try:
        return source.patched.kernel
    except MakeFailed as error:
        raise KernelFailed(f"the kernel does not build:\n{error.excerpt}") from None


def lone_guests(request: KernelRequest, logs: Path, progress: Progress) -> Guests:
    runner = LocalRunner(request.vm, request.accel, progress)
    kernel = _one_kernel(request, runner, progress)
    subject = KernelUnderTest("patched" if request.series else "base", kernel, nested_kernel=kernel)
    return Guests(runner.hypervisor(kernel, logs), subject, logs)


def shell(request: KernelRequest, argv: Sequence[str], progress: Progress) -> int:
    """Returns the command's status."""
    runner = LocalRunner(request.vm, request.accel, progress)
    kernel = _one_kernel(request, runner, progress)
    logs = Path(tempfile.mkdtemp(prefix="netvet-shell-"))
    try:
        with runner.hypervisor(kernel, logs).boot(kernel, logs) as guest:
            status = attach(guest, argv)
            guest.verify()
    except GuestError as error:
        raise KernelFailed(f"{error}\n{error.trace}\nThe logs are in {logs}") from None
    shutil.rmtree(logs)
    return status


def shell_in_case(request: RunRequest, argv: Sequence[str], progress: Progress) -> int:
    """The command's status, or 1 if the case fails."""
    from netvet.compare.planning import make_plan  # These load pytest.
    from netvet.runner.trials import run_cases

    planned = make_plan(request, (), progress)
    case, *others = (one.case for one in planned.plan.cases)
    if others:
        raise InputError(f"--case names {len(others) + 1} cases, such as `{case.label}`; name one")
    logs = Path(tempfile.mkdtemp(prefix="netvet-shell-"))
    guests, statuses = lone_guests(request.kernels, logs, progress), []
    guests.subject = replace(guests.subject, capturing=request.pcap)

    def visit(guest: Guest) -> None:
        progress.say(f"{case.label} has run, and its devices are still there.")
        with suppress(GuestError):  # The case ends with it too.
            statuses.append(attach(guest, argv))

    guests.visitor = visit
    [trial, *_] = run_cases(
        planned.suite, [case], guests, round=1, out=logs, announce=lambda _: None
    )
    if trial.outcome != "passed" or not statuses:
        why = trial.message or "it asks for no guest"
        raise KernelFailed(f"{case.label}: {why}\n{trial.trace}\nThe logs are in {logs}")
    if request.pcap:
        progress.say(f"The capture is in {guests.logs}")
    else:
        shutil.rmtree(logs)
    return statuses[0]
