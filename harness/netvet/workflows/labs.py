"""The lab that a request asks for."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from netvet.errors import MachineError
from netvet.host.progress import Progress
from netvet.host.requirements import require
from netvet.workflows.lab import Lab
from netvet.workflows.local import LocalLab
from netvet.workflows.request import KernelRequest


@contextmanager
def open_lab(request: KernelRequest, progress: Progress) -> Iterator[Lab]:
    if request.cluster is None:
        require("scenarios")
        yield LocalLab(request.vm, request.accel, progress)
        return
    if find_spec("distributed") is None:
        raise MachineError("--cluster needs Dask; install netvet with: pip install '.[cluster]'")
    from netvet.workflows.cluster.lab import open_cluster

    with open_cluster(request.cluster, request, progress) as lab:
        yield lab
