"""What differs between architectures. A guest has the host's, unless another is asked for."""

import platform
from dataclasses import dataclass

from netvet.errors import MachineError
from netvet.model.kernel import Kernel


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
    debian: str = ""
    triple: str = ""

    @property
    def foreign(self) -> bool:
        return self != host_arch()

    @property
    def prefix(self) -> str:
        """Of the names of gcc and binutils for it."""
        return f"{self.triple}-" * self.foreign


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
    debian="amd64",
    triple="x86_64-linux-gnu",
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
    debian="arm64",
    triple="aarch64-linux-gnu",
)
ARCHES = {arch.name: arch for arch in (X86_64, ARM64)}


def arch_named(name: str | None) -> Arch:
    return ARCHES[name] if name else host_arch()


def arch_of(kernel: Kernel) -> Arch:
    return arch_named(next((name for name in ARCHES if kernel.has(f"CONFIG_{name.upper()}")), None))


def host_arch() -> Arch:
    machine = platform.machine()
    if arch := {"x86_64": X86_64, "aarch64": ARM64}.get(machine):
        return arch
    raise MachineError(f"netvet runs on x86-64 and arm64 hosts; this one is {machine}")
