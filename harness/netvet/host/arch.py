"""What differs between the host architectures. The guest always has the host's."""

import platform
from dataclasses import dataclass

from netvet.errors import MachineError


@dataclass(frozen=True)
class Arch:
    name: str
    """Also its folder in `kconfigs/`."""
    source_dir: str
    image: str
    qemu: str
    qemu_package: str
    machine: str
    console: str
    emulated_cpu: str
    """A CPU model that offers hardware virtualisation under emulation."""


X86_64 = Arch(
    name="x86_64",
    source_dir="arch/x86",
    image="bzImage",
    qemu="qemu-system-x86_64",
    qemu_package="qemu-system-x86",
    machine="q35",
    console="ttyS0",
    # With `max` on both levels a nested guest panics.
    emulated_cpu="qemu64,+svm,+npt",
)
ARM64 = Arch(
    name="arm64",
    source_dir="arch/arm64",
    image="Image",
    qemu="qemu-system-aarch64",
    qemu_package="qemu-system-arm",
    machine="virt,gic-version=max",
    console="ttyAMA0",
    emulated_cpu="cortex-a72",
)


def host_arch() -> Arch:
    machine = platform.machine()
    if arch := {"x86_64": X86_64, "aarch64": ARM64}.get(machine):
        return arch
    raise MachineError(f"netvet runs on x86-64 and arm64 hosts; this one is {machine}")
