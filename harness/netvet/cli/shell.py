"""One kernel and no comparison, for `netvet shell` and for plain pytest."""

import shlex
import shutil
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from netvet.compare.prepare import load_stack, prepare
from netvet.errors import InputError, NetvetError
from netvet.host.progress import Progress
from netvet.kernel.kbuild import MakeFailed
from netvet.model.kernel import Kernel
from netvet.model.request import DEFAULT_STACK, KernelRequest, RunRequest
from netvet.model.trial import FAILED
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
    runner = LocalRunner(request.vm, request.accel, progress, request.arch)
    kernel = _one_kernel(request, runner, progress)
    subject = KernelUnderTest("patched" if request.series else "base", kernel, nested_kernel=kernel)
    return Guests(runner.hypervisor(kernel, logs), subject, logs)


def shell(
    request: KernelRequest, argv: Sequence[str], progress: Progress, *, gdb: bool = False
) -> int:
    """Returns the command's status."""
    runner = LocalRunner(request.vm, request.accel, progress, request.arch)
    kernel = _one_kernel(request, runner, progress)
    logs = Path(tempfile.mkdtemp(prefix="netvet-shell-"))
    hypervisor = runner.hypervisor(kernel, logs)
    debugger = _offer_gdb(request, kernel, logs, progress) if gdb else None
    try:
        with hypervisor.boot(kernel, logs, debugger=debugger) as guest:
            status = attach(guest, argv)
            guest.verify()
    except GuestError as error:
        raise KernelFailed(f"{error}\n{error.trace}\nThe logs are in {logs}") from None
    shutil.rmtree(logs)
    return status


def _offer_gdb(request: KernelRequest, kernel: Kernel, logs: Path, progress: Progress) -> Path:
    if request.vm != "qemu" or request.cluster:
        raise InputError("--gdb needs --vm qemu, on this machine")
    tree = (kernel.folder / "source-folder").read_text(errors="surrogateescape")
    # The kernel names its files from a folder just inside the source.
    words = ["gdb", "-d", f"{tree}/scripts", "-d", f"{kernel.folder}/scripts"]
    words += ["-iex", f"add-auto-load-safe-path {kernel.folder}", str(kernel.vmlinux)]
    progress.say("The guest is stopped until gdb lets it continue. In another terminal:")
    progress.say(shlex.join([*words, "-ex", f"target remote {logs / 'gdb'}"]))
    return logs / "gdb"


def _run_case(
    request: RunRequest, visitor: Callable[[Guest], None] | None, progress: Progress
) -> None:
    """Once, on the patched kernel. Raises KernelFailed unless it passes."""
    from netvet.compare.planning import make_plan  # These load pytest.
    from netvet.runner.trials import run_cases

    planned = make_plan(request, (), progress)
    case, *others = (one.case for one in planned.plan.cases)
    if others:
        raise InputError(f"{len(others) + 1} cases are named, such as `{case.label}`; name one")
    logs = Path(tempfile.mkdtemp(prefix="netvet-shell-"))
    guests, asked = lone_guests(request.kernels, logs, progress), request.inspection
    guests.subject, guests.visitor = replace(guests.subject, inspection=asked, alone=True), visitor
    if asked.gdb:
        guests.debugger = _offer_gdb(request.kernels, guests.subject.kernel, logs, progress)
    [trial, *_] = run_cases(
        planned.suite, [case], guests, round=1, out=logs, announce=lambda _: None
    )
    if trial.outcome != "passed":
        ending = KernelFailed if trial.outcome in FAILED else NetvetError
        raise ending(f"{case.label}: {trial.message}\n{trial.trace}\nThe logs are in {logs}")
    if asked.pcap or asked.trace:
        progress.say(f"What was recorded is in {guests.logs}")
    else:
        shutil.rmtree(logs)


def shell_in_case(request: RunRequest, argv: Sequence[str], progress: Progress) -> int:
    """Returns the command's status."""
    statuses = []

    def visit(guest: Guest) -> None:
        progress.say("The case has run, and its devices are still there.")
        with suppress(GuestError):  # The case ends with it too.
            statuses.append(attach(guest, argv))

    _run_case(request, visit, progress)
    if not statuses:
        raise InputError("that case asks for no guest")
    return statuses[0]


def debug_case(request: RunRequest, progress: Progress) -> NoReturn:
    """`netvet run --gdb`."""
    if not request.expression:
        raise InputError("--gdb needs --case or -k, to say what to look at")
    _run_case(request, None, progress)
    raise NetvetError("the case passed once under gdb, which is no verdict")
