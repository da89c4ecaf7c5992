"""The lab that a request asks for."""

from collections.abc import Iterator
from contextlib import contextmanager

from netvet.host.progress import Progress
from netvet.host.requirements import require
from netvet.workflows.lab import Lab
from netvet.workflows.local import LocalLab
from netvet.workflows.request import KernelRequest


@contextmanager
def open_lab(request: KernelRequest, progress: Progress) -> Iterator[Lab]:
    require("scenarios")
    yield LocalLab(request.vm, request.accel, progress)
