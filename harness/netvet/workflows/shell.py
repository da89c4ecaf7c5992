"""One kernel and no comparison, for `netvet shell` and for plain pytest."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from netvet.errors import NetvetError
from netvet.host.progress import Progress
from netvet.kernel.kbuild import MakeFailed
from netvet.model.kernel import Kernel
from netvet.plugin.bench import Bench, Subject
from netvet.series.load import load_series
from netvet.vm.errors import GuestError
from netvet.vm.terminal import attach
from netvet.workflows.local import LocalLab
from netvet.workflows.prepare import load_stack, prepare
from netvet.workflows.request import DEFAULT_STACK, KernelRequest


class KernelFailed(NetvetError):
    exit_code = 1


def _one_kernel(request: KernelRequest, lab: LocalLab, progress: Progress) -> Kernel:
    if not request.base and not request.series:
        request = replace(request, base=load_series(DEFAULT_STACK[0]).base)
    source = prepare(request, load_stack(request, progress), lab, progress, to_compare=False)
    if source.applied.conflict:
        raise KernelFailed(source.applied.conflict.message)
    try:
        return source.builds.patched(source.applied.overlay)
    except MakeFailed as error:
        raise KernelFailed(f"the kernel does not build:\n{error.excerpt}") from None


def lone_bench(request: KernelRequest, logs: Path, progress: Progress) -> Bench:
    lab = LocalLab(request.vm, request.accel, progress)
    kernel = _one_kernel(request, lab, progress)
    subject = Subject("patched" if request.series else "base", kernel, nested_kernel=kernel)
    return Bench(lab.hypervisor(kernel, logs), subject, logs)


def shell(request: KernelRequest, argv: Sequence[str], progress: Progress) -> int:
    """Returns the command's status."""
    lab = LocalLab(request.vm, request.accel, progress)
    kernel = _one_kernel(request, lab, progress)
    logs = Path(tempfile.mkdtemp(prefix="netvet-shell-"))
    try:
        with lab.hypervisor(kernel, logs).boot(kernel, logs) as guest:
            status = attach(guest, argv)
            guest.verify()
    except GuestError as error:
        raise KernelFailed(f"{error}\n{error.trace}\nThe logs are in {logs}") from None
    shutil.rmtree(logs)
    return status
