"""The runner that a request asks for."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from netvet.errors import MachineError
from netvet.host.progress import Progress
from netvet.host.requirements import require
from netvet.model.request import KernelRequest
from netvet.runner.local import LocalRunner
from netvet.runner.protocol import Runner


@contextmanager
def open_runner(request: KernelRequest, progress: Progress) -> Iterator[Runner]:
    if request.cluster is None:
        require("scenarios")
        yield LocalRunner(request.vm, request.accel, progress, request.arch)
        return
    if find_spec("distributed") is None:
        raise MachineError("--cluster needs Dask; install netvet with: pip install '.[cluster]'")
    from netvet.runner.cluster.runner import open_cluster

    with open_cluster(request.cluster, request, progress) as runner:
        yield runner
