"""The host's package manager, and its names for the packages that netvet needs."""

import os
import platform
from collections.abc import Iterable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Packager:
    install: str
    renamed: Mapping[str, str]
    """Its names, by Debian's, where the two differ. `ci/bootstrap` has the same."""

    def package(self, debian: str, holding: str = "") -> str:
        """`holding` is the file that is wanted, in case Debian's package is split here."""
        return self.renamed.get(f"{debian}:{holding}") or self.renamed.get(debian, debian)

    def command(self, packages: Iterable[str]) -> str:
        return as_root(f"{self.install} {' '.join(dict.fromkeys(packages))}")


APT = Packager("apt-get install", {})
DNF = Packager(
    "dnf install",
    {
        "iproute2": "iproute",
        "iproute2:tc": "iproute-tc",
        "iptables": "iptables-legacy",
        "iputils-ping": "iputils",
        "libc6-dev": "glibc-devel",
        "libc6-dev:libc.a": "glibc-static",
        "libelf-dev": "elfutils-libelf-devel",
        "python3-yaml": "python3-pyyaml",
        "qemu-system-arm": "qemu-system-aarch64-core",
        "qemu-system-x86": "qemu-system-x86-core",
        "xz-utils": "xz",
    },
)
PACMAN = Packager(
    "pacman -S --needed",
    {
        "iputils-ping": "iputils",
        "libc6-dev": "glibc",
        "libelf-dev": "libelf",
        "python3": "python",
        "python3-jsonschema": "python-jsonschema",
        "python3-yaml": "python-yaml",
        "qemu-system-arm": "qemu-system-aarch64",
        "xz-utils": "xz",
    },
)
_BY_FAMILY = {"debian": APT, "ubuntu": APT, "fedora": DNF, "rhel": DNF, "arch": PACMAN}


def families() -> list[str]:
    """The distribution's id, and those of the ones that it derives from."""
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        return []
    return f"{release['ID']} {release.get('ID_LIKE', '')}".split()


def packager() -> Packager | None:
    """Not by what is on PATH: whoever builds roots of other distributions has their tools."""
    return next((_BY_FAMILY[name] for name in families() if name in _BY_FAMILY), None)


def how_to_install(packages: Iterable[str]) -> str:
    if known := packager():
        return known.command(packages)
    listed = " ".join(dict.fromkeys(packages))
    return f"your package manager, for what Debian calls {listed}; or use netvet's Containerfile"


def as_root(command: str) -> str:
    return f"sudo {command}" if os.geteuid() else command
