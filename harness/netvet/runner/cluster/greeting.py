"""What a machine of the cluster is asked before it is given work. Dask's own process answers."""

import hashlib
import platform
import sys
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from netvet import __version__
from netvet.host.describe import describe_host
from netvet.host.paths import PACKAGE
from netvet.host.requirements import require
from netvet.kernel.kbuild import toolchain
from netvet.model.result import HostInfo
from netvet.runner.cluster.sources import sources_held

ARCHITECTURE = "the architecture"


def identity() -> dict[str, str]:
    """What must be the same at both ends. Plain text, so that any version can read it."""
    # Two checkouts may bear one version number and yet hold different scenarios.
    code = hashlib.sha256()
    for path in sorted([*PACKAGE.rglob("*.py"), *PACKAGE.glob("guest/*.[ch]")]):
        code.update(path.read_bytes())
    return {
        ARCHITECTURE: platform.machine(),
        "netvet": f"{__version__} (code {code.hexdigest()[:8]})",
        "Python": f"{sys.version_info.major}.{sys.version_info.minor}",
        "distributed": version("distributed"),
    }


def mismatch(ours: dict[str, str], theirs: object) -> str | None:
    """`theirs` is what `identity` returned or raised there."""
    if not isinstance(theirs, dict):
        return f"it cannot load netvet {__version__} ({theirs})"
    for name, value in ours.items():
        if theirs.get(name) != value:
            return f"it has {name} {theirs.get(name)}, and this machine has {value}"
    return None


@dataclass(frozen=True)
class Profile:
    id: str
    """Of the worker's process. Another may come to have its address."""
    name: str
    host: HostInfo
    toolchain: str
    sources: set[str]


def profile(dask_worker: Any) -> Profile:
    require("build", "boot", "scenarios")
    name = str(dask_worker.name)
    return Profile(dask_worker.id, name, describe_host(), toolchain(), sources_held())
