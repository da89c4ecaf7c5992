"""What netvet needs of the machine, and the package that provides each thing."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from netvet.errors import MachineError
from netvet.host.arch import Arch, host_arch
from netvet.host.distribution import APT, families, how_to_install, packager
from netvet.host.process import attempt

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
    names = packager() or APT

    def need(stage: str, name: str, debian: str, present: Callable[[], object]) -> Requirement:
        return Requirement(name, names.package(debian, name), stage, present)

    def program(stage: str, name: str, package: str = "") -> Requirement:
        path = None if stage == "build" else GUEST_PATH
        return need(stage, name, package or name, partial(shutil.which, name, path=path))

    def header(name: str, package: str) -> Requirement:
        return need("build", name, package, Path("/usr/include", name).exists)

    def module(name: str) -> Requirement:
        return need("selftests", f"Python's {name}", f"python3-{name}", partial(_imports, name))

    arch = host_arch()
    return [
        *(program("build", name) for name in ("gcc", "make", "flex", "bison", "bc", "perl")),
        *(program("build", name) for name in ("git", "tar", "lz4", "ccache")),
        program("build", "readelf", "binutils"),
        program("build", "xz", "xz-utils"),
        header("stdio.h", "libc6-dev"),
        header("gelf.h", "libelf-dev"),
        need("boot", "libc.a", "libc6-dev", _has_static_libc),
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


def _imports(module: str) -> bool:
    """In the guest's Python, which has neither the user's packages nor netvet's."""
    python = shutil.which("python3", path=GUEST_PATH)
    return python is not None and not attempt([python, "-I", "-c", f"import {module}"]).returncode


def _has_static_libc(gcc: str = "gcc") -> bool:
    """gcc repeats the bare name of a library that it does not find."""
    asked = [gcc, "-print-file-name=libc.a"]
    return shutil.which(gcc) is not None and attempt(asked).stdout.strip() != b"libc.a"


def unfit_qemu() -> str | None:
    """Why this host's QEMU cannot serve, whichever of its packages are installed."""
    if qemu := shutil.which(host_arch().qemu):
        devices = attempt([qemu, "-device", "help"])
        if devices.returncode or b'"virtio-9p-pci"' in devices.stdout:
            return None
    elif "rhel" in families():
        qemu = "the QEMU of RHEL and its rebuilds"
    else:
        return None
    return (
        f"{qemu} has no 9p, by which a guest sees /usr; "
        "install a QEMU built with --enable-virtfs in /usr/local, or use netvet's Containerfile"
    )


def install_command(missing: list[Requirement]) -> str:
    return how_to_install(need.package for need in missing)


def require(*stages: str) -> None:
    """Fail now, and not after a build, if something is missing."""
    if "boot" in stages and (obstacle := unfit_qemu()):
        raise MachineError(obstacle)
    _refuse_without([need for need in requirements() if need.stage in stages])


def require_cross(arch: Arch) -> None:
    """For a guest of another architecture. The packages have Debian's names."""
    gcc = f"{arch.prefix}gcc"
    libc = partial(_has_static_libc, gcc)
    _refuse_without(
        [
            Requirement(
                gcc, f"gcc-{arch.triple.replace('_', '-')}", "build", partial(shutil.which, gcc)
            ),
            Requirement(f"{arch.name}'s libc.a", f"libc6-dev-{arch.debian}-cross", "boot", libc),
            Requirement(arch.qemu, arch.qemu_package, "boot", partial(shutil.which, arch.qemu)),
        ]
    )


def _refuse_without(needs: list[Requirement]) -> None:
    if missing := [need for need in needs if not need.present()]:
        names = ", ".join(need.name for need in missing)
        raise MachineError(f"this machine lacks {names}; run: {install_command(missing)}")
