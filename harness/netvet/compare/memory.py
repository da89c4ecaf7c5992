"""What earlier runs have measured of a base, and all that it depends on."""

import shutil
from functools import cache
from importlib.metadata import version
from pathlib import Path

from netvet.host.arch import arch_of
from netvet.host.cache import digest
from netvet.host.describe import describe_host
from netvet.host.memo import Memo
from netvet.host.paths import PACKAGE
from netvet.host.requirements import GUEST_PATH, requirements
from netvet.model.kernel import Kernel
from netvet.vm.boot import guest_cpus
from netvet.vm.cpu import emulated_cpu
from netvet.vm.initramfs import guest_files

#: The packages that decide what a bundled case or a sequence does, and what is kept of it.
_SOURCES = ("scenarios", "sequences", "net", "plugin", "runner", "vm", "model")


def memory_of(base: Kernel) -> Memo:
    return Memo(
        base.build_id,
        _source(),
        guest_files(arch_of(base)).name,
        _tools(),
        describe_host().qemu,
        emulated_cpu(),
        guest_cpus(),
    )


@cache
def _source() -> str:
    patterns = (f"{name}/*.{ending}" for name in _SOURCES for ending in ("py", "[ch]"))
    files = [path for pattern in patterns for path in sorted(PACKAGE.glob(pattern))]
    return digest([path.read_text() for path in files], version("pydantic"))


def _tools() -> list[int]:
    """When each of the host's programs that scenarios run was made."""
    names = (need.name for need in requirements() if need.stage == "scenarios")
    found = (shutil.which(name, path=GUEST_PATH) for name in names)
    return [Path(path).stat().st_mtime_ns for path in found if path]
