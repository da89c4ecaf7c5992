"""What netvet needs of the machine, and the Debian package that provides each thing."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from netvet.errors import MachineError
from netvet.host.arch import host_arch

#: The guest sees the host's /usr and nothing else, so its programs must be there.
GUEST_PATH = "/usr/sbin:/usr/bin:/usr/local/sbin:/usr/local/bin"


@dataclass(frozen=True)
class Requirement:
    name: str
    package: str
    stage: str
    """`build`, `boot`, `scenarios` or `selftests`."""
    present: Callable[[], object]


def requirements() -> list[Requirement]:
    def program(stage: str, name: str, package: str = "") -> Requirement:
        path = None if stage == "build" else GUEST_PATH
        return Requirement(name, package or name, stage, partial(shutil.which, name, path=path))

    def header(name: str, package: str) -> Requirement:
        return Requirement(name, package, "build", Path("/usr/include", name).exists)

    def module(name: str) -> Requirement:
        folder = Path("/usr/lib/python3/dist-packages", name)
        return Requirement(f"Python's {name}", f"python3-{name}", "selftests", folder.exists)

    arch = host_arch()
    return [
        *(program("build", name) for name in ("gcc", "make", "flex", "bison", "bc", "perl")),
        *(program("build", name) for name in ("git", "tar", "lz4", "ccache")),
        program("build", "readelf", "binutils"),
        program("build", "xz", "xz-utils"),
        header("stdio.h", "libc6-dev"),
        header("gelf.h", "libelf-dev"),
        program("boot", arch.qemu, arch.qemu_package),
        program("scenarios", "ip", "iproute2"),
        program("scenarios", "tc", "iproute2"),
        program("scenarios", "ethtool"),
        program("scenarios", "iperf3"),
        program("scenarios", "ping", "iputils-ping"),
        program("scenarios", "iptables-legacy-restore", "iptables"),
        program("selftests", "clang"),
        program("selftests", "python3"),
        module("yaml"),
        module("jsonschema"),
    ]


def install_command(missing: list[Requirement]) -> str:
    packages = " ".join(dict.fromkeys(need.package for need in missing))
    return f"{'sudo ' if os.geteuid() else ''}apt-get install {packages}"


def require(*stages: str) -> None:
    """Fail now, and not after a build, if something is missing."""
    missing = [need for need in requirements() if need.stage in stages and not need.present()]
    if missing:
        names = ", ".join(need.name for need in missing)
        raise MachineError(f"this machine lacks {names}; run: {install_command(missing)}")
