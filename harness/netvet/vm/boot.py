"""Choosing how guests run, and booting one."""

import os
import re
import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal

from netvet.errors import MachineError
from netvet.host.arch import arch_of
from netvet.host.memo import Memo
from netvet.host.memory import available_mb
from netvet.model.kernel import Kernel
from netvet.model.note import Note, Notice
from netvet.vm import qemu, virtme
from netvet.vm.errors import GuestError
from netvet.vm.guest import Accel, Guest, Machine, is_instrumented
from netvet.vm.meter import Meter
from netvet.vm.plugins import MemoryFile, build_plugin

Backend = Literal["qemu", "virtme-ng"]
AccelChoice = Literal["auto", "kvm", "tcg"]

KVM_DEVICE = Path("/dev/kvm")
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
#: For QEMU itself, and the process that drives it.
_BESIDE_A_GUEST_MB = 512
_BOOTS = 3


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
        if machine.emulates_svm and (mend := _vmrun_plugin()):
            machine = replace(machine, vmrun_plugin=mend.path)
        machine = replace(machine, memory_mb=_memory_mb(kernel), meter=meter, debugger=debugger)
        logs.mkdir(parents=True, exist_ok=True)
        start = qemu.start if self.backend == "qemu" else virtme.start
        for more in reversed(range(1 if debugger else _BOOTS)):
            with ExitStack() as unwanted:
                guest = unwanted.enter_context(start(machine, logs))
                guest.wait_until_booted()
                if not (more and _lost_its_timer(guest)):
                    unwanted.pop_all()
                    break
        return guest


@cache
def _vmrun_plugin() -> MemoryFile | None:
    code, _ = build_plugin("vmrun")
    return MemoryFile(code) if code else None


def _lost_its_timer(guest: Guest) -> bool:
    """If the host is busy while a kernel checks its timer, every sleep lasts a tick or more."""
    machine = guest.machine
    if machine.counted or not machine.kernel.has("CONFIG_HIGH_RES_TIMERS"):
        return False
    timers = guest.read_bytes("/proc/timer_list")
    return any(int(ns) > 1 for ns in re.findall(rb"\.resolution: *(\d+)", timers))


def _memory_mb(kernel: Kernel) -> int:
    return 2048 if is_instrumented(kernel) else 1024


def guests_in_memory(kernel: Kernel) -> int:
    """How many the available memory holds. One is always tried."""
    return max(available_mb() // (_memory_mb(kernel) + _BESIDE_A_GUEST_MB), 1)


def guests_that_fit(kernel: Kernel, cores_each: int = 1) -> int:
    """How many can work at once."""
    return min(len(os.sched_getaffinity(0)) // cores_each or 1, guests_in_memory(kernel))


def guest_cpus() -> int:
    """Two at least, for a sender and a receiver; four give each thread of a scenario its own."""
    return 4 if len(os.sched_getaffinity(0)) >= 4 else 2


def choose_accel(choice: AccelChoice, kernel: Kernel, logs: Path) -> tuple[Accel, list[Note]]:
    if choice == "tcg":
        return "tcg", []
    # A try that fails takes seconds, so it counts for the rest of the hour.
    tried = Memo("kvm", _BOOT_ID.read_text(), time.time() // 3600)
    if (arch := arch_of(kernel)).foreign:
        obstacle = f"this host is not {arch.name}"
    elif not os.access(KVM_DEVICE, os.R_OK | os.W_OK):
        obstacle = f"{KVM_DEVICE} is {'not open to this user' if KVM_DEVICE.exists() else 'absent'}"
    elif choice == "auto" and (failure := tried.get(kernel.build_id)):
        obstacle = f"under KVM, {failure} in an earlier run; --accel kvm tries again"
    elif (failure := _kvm_failure(kernel, logs)) is None:
        tried.forget(kernel.build_id)
        return "kvm", []
    else:
        tried.keep(failure, kernel.build_id)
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
