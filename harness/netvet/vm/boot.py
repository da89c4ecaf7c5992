"""Choosing how guests run, and booting one."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from netvet.errors import MachineError
from netvet.model.kernel import Kernel
from netvet.model.note import Note, Notice
from netvet.vm import qemu, virtme
from netvet.vm.errors import GuestError
from netvet.vm.guest import Accel, Guest, Machine
from netvet.vm.meter import Meter

Backend = Literal["qemu", "virtme-ng"]
AccelChoice = Literal["auto", "kvm", "tcg"]

KVM_DEVICE = Path("/dev/kvm")
#: For QEMU itself, and the process that drives it.
_BESIDE_A_GUEST_MB = 512


@dataclass(frozen=True)
class Hypervisor:
    backend: Backend
    accel: Accel

    @property
    def can_count(self) -> bool:
        return self.backend == "qemu"

    def boot(
        self,
        kernel: Kernel,
        logs: Path,
        *,
        counted: bool = False,
        plugin: str | None = None,
        clock_shift: int = 0,
        metered: bool = False,
        debugger: Path | None = None,
    ) -> Guest:
        """Only an emulated guest gets the plugin. With a `debugger` socket, it waits for gdb."""
        meter = Meter(kernel.vmlinux, transfers=not counted) if metered else None
        if counted:
            machine = Machine(kernel, "tcg", 1, counted=True, clock_shift=clock_shift)
        else:
            machine = Machine(kernel, self.accel, cpus=guest_cpus())
        if machine.accel == "tcg":
            machine = replace(machine, plugin=plugin)
        machine = replace(machine, memory_mb=_memory_mb(kernel), meter=meter, debugger=debugger)
        logs.mkdir(parents=True, exist_ok=True)
        start = qemu.start if self.backend == "qemu" else virtme.start
        guest = start(machine, logs)
        try:
            guest.wait_until_booted()
        except BaseException:
            guest.close()
            raise
        return guest


def _memory_mb(kernel: Kernel) -> int:
    return 2048 if Machine(kernel, "tcg", 1).instrumented else 1024


def guests_that_fit(kernel: Kernel) -> int:
    """Of one CPU each, at once."""
    available_kb = re.findall(r"MemAvailable: *(\d+)", Path("/proc/meminfo").read_text())[0]
    by_memory = int(available_kb) // 1024 // (_memory_mb(kernel) + _BESIDE_A_GUEST_MB)
    return max(min(len(os.sched_getaffinity(0)), by_memory), 1)


def guest_cpus() -> int:
    """Two at least, for a sender and a receiver; four give each thread of a scenario its own."""
    return 4 if len(os.sched_getaffinity(0)) >= 4 else 2


def choose_accel(choice: AccelChoice, kernel: Kernel, logs: Path) -> tuple[Accel, list[Note]]:
    if choice == "tcg":
        return "tcg", []
    if not os.access(KVM_DEVICE, os.R_OK | os.W_OK):
        obstacle = f"{KVM_DEVICE} is {'not open to this user' if KVM_DEVICE.exists() else 'absent'}"
    elif (failure := _kvm_failure(kernel, logs)) is None:
        return "kvm", []
    else:
        obstacle = f"under KVM, {failure}"
    if choice == "kvm":
        raise MachineError(f"cannot use KVM: {obstacle}; pass --accel tcg to emulate")
    return "tcg", [Notice.EMULATING(obstacle=obstacle)]


def _kvm_failure(kernel: Kernel, logs: Path) -> str | None:
    """On some hosts /dev/kvm opens and yet runs nothing, so only a boot can tell."""
    logs.mkdir(parents=True, exist_ok=True)
    try:
        with qemu.start(Machine(kernel, "kvm", guest_cpus()), logs) as guest:
            guest.wait_until_booted(silence=4)
    except (GuestError, MachineError) as error:
        return str(error)
    return None
