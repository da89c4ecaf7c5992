"""The QEMU back end, and the arguments that it shares with the others."""

import os
import re
import socket
import subprocess
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from netvet.errors import MachineError
from netvet.host.arch import ARM64, X86_64
from netvet.host.process import Child, quoted
from netvet.vm.console import fed_from
from netvet.vm.cpu import emulated_cpu
from netvet.vm.guest import Guest, Machine, Wiring
from netvet.vm.initramfs import guest_files, guest_root
from netvet.vm.monitor import Monitor
from netvet.vm.patience import patience
from netvet.vm.state import describe

#: Attaches the character device `port` as the command channel.
PORT_DEVICE = [
    *("-device", "virtio-serial-pci,id=netvet,max_ports=2"),
    *("-device", "virtserialport,bus=netvet.0,chardev=port,name=netvet"),
]


def cpu_model(machine: Machine) -> str:
    if machine.arch.foreign:
        return machine.arch.emulated_cpu
    return "host" if machine.accel == "kvm" else emulated_cpu()


def plugin_arguments(machine: Machine) -> list[str]:
    meter = machine.meter.argument if machine.meter else None
    plugins = filter(None, [machine.plugin, meter, machine.vmrun_plugin])
    return [word for plugin in plugins for word in ("-plugin", plugin)]


def kernel_arguments(machine: Machine) -> list[str]:
    words = [
        "panic=-1",
        "printk.time=1",
        "printk.devkmsg=on",
        # Notices and worse: the serial port is slow, and pktgen logs each refused packet.
        "loglevel=6",
        # Emulation translates a program again for each new address that it is loaded at.
        "norandmaps",
        # So that vmlinux's addresses are the running kernel's, whatever the config.
        "nokaslr",
        # Without an IOMMU of QEMU's these do nothing.
        "intel_iommu=on",
        "iommu.strict=1",
    ]
    if machine.arch is X86_64:
        # A busy host makes the guest's checks of its clocks fail at random.
        words += ["no_timer_check", "tsc=reliable"]
        if machine.accel == "tcg":
            # Its two measurements of the TSC may differ by 1%. If KVM minds that, it leaves a
            # nested guest without timer interrupts.
            words.append("kvm.tsc_tolerance_ppm=20000")
        if machine.counted:
            # The rate is known, and measuring the APIC timer's would spin for 10^8 instructions.
            words += ["tsc_early_khz=1000000", "nolapic_timer"]
    return words


def detector_arguments(machine: Machine) -> list[str]:
    """For the outer guest alone."""
    if machine.counted:
        # Its clock leaps whenever it idles, so time says nothing of a hang.
        words = ["nowatchdog", "sysctl.kernel.hung_task_timeout_secs=0"]
        # Off, but it can be turned on.
        profiling = machine.kernel.has("CONFIG_MEM_ALLOC_PROFILING")
        return words + ["sysctl.vm.mem_profiling=0"] * profiling
    slowness = machine.slowness * patience()
    return [
        f"watchdog_thresh={min(5 * slowness, 60)}",
        f"sysctl.kernel.hung_task_timeout_secs={20 * slowness}",
        # Only then does the kernel raise the console's level far enough to show the task's stack.
        "sysctl.kernel.hung_task_panic=1",
        # SLUB's sheaves keep stale pointers to the newest objects, which hides them from kmemleak.
        # A cache with red zones has no sheaves.
        *(["slab_debug=Z"] if machine.kernel.has("CONFIG_DEBUG_KMEMLEAK") else []),
    ]


def command_line(machine: Machine, image: str, initramfs: str, append: list[str]) -> list[str]:
    """Lacks the character devices `console` and `port`. The guest gets no network card."""
    arch = machine.arch
    usr = str(guest_root(arch) / "usr").replace(",", ",,")
    board = arch.machine
    if arch is X86_64:
        board += ",sata=off,smbus=off,smm=off,i8042=off"
        if machine.accel == "kvm":
            # An IOMMU needs it, and a kernel may be built without KVM's own I/O APIC.
            board += ",kernel-irqchip=split"
    if arch is ARM64 and machine.accel == "tcg":
        board += ",virtualization=on"
    if machine.counted:
        accel = ["-accel", "tcg", "-icount", f"shift={machine.clock_shift},sleep=off"]
    else:
        accel = ["-accel", "kvm" if machine.accel == "kvm" else "tcg,thread=multi"]
    return [
        arch.qemu,
        *("-nodefaults", "-no-user-config", "-no-reboot", "-display", "none"),
        *("-machine", board, *accel, "-cpu", cpu_model(machine)),
        *plugin_arguments(machine),
        *("-smp", str(machine.cpus), "-m", str(machine.memory_mb)),
        *(["-bios", "qboot.rom"] if arch is X86_64 else []),
        *("-kernel", image, "-initrd", initramfs),
        *("-append", " ".join([f"console={arch.console}", *kernel_arguments(machine), *append])),
        *("-serial", "chardev:console", *PORT_DEVICE),
        *("-fsdev", f"local,id=usr,path={usr},security_model=none,readonly=on,multidevs=remap"),
        *("-device", "virtio-9p-pci,fsdev=usr,mount_tag=usr"),
    ]


def start(machine: Machine, logs: Path) -> Guest:
    """Returns at once; `Guest.wait_until_booted` waits."""
    initramfs = str(guest_files(machine.arch) / "initramfs")
    argv = command_line(machine, str(machine.kernel.image), initramfs, detector_arguments(machine))
    argv += ["-qmp", "chardev:monitor"]
    if machine.debugger:
        path = str(machine.debugger).replace(",", ",,")
        argv += [
            "-S",
            "-gdb",
            "chardev:gdb",
            "-chardev",
            f"socket,id=gdb,path={path},server=on,wait=off",
        ]
    log = logs / "qemu.log"
    with ExitStack() as cleanup, ExitStack() as qemus_ends:
        # The serial port writes byte by byte. A socket is full after a few hundred such writes,
        # and the port then loses text.
        reading, writing = os.pipe()
        qemus_ends.callback(os.close, writing)
        console = fed_from(cleanup.enter_context(os.fdopen(reading, "rb")), cleanup)
        argv += ["-add-fd", f"fd={writing},set=1"]
        argv += ["-chardev", "file,id=console,path=/dev/fdset/1,append=on"]
        fds, sockets = [writing], []
        for name in ("port", "monitor"):
            near, far = socket.socketpair()
            sockets.append(cleanup.enter_context(near))
            fds.append(qemus_ends.enter_context(far).fileno())
            argv += ["-chardev", f"socket,id={name},fd={fds[-1]}"]
        port, monitor = sockets[0], Monitor(sockets[1])
        log.write_text(quoted(argv) + "\n", errors="surrogateescape")
        output = qemus_ends.enter_context(log.open("ab"))
        qemu = cleanup.enter_context(Child(argv, pass_fds=fds, stdout=output, stderr=output))
        explain_exit, where = partial(_explain_exit, qemu, log), partial(_where, monitor, log)
        state = partial(describe, machine.kernel, machine.cpus, monitor.read)
        stopped = partial(_is_stopped, monitor) if machine.debugger else None
        wiring = Wiring(
            console, port, explain_exit, cleanup.pop_all(), where, state, stopped, monitor.ask
        )
    return Guest(machine, wiring, logs)


def _is_stopped(monitor: Monitor) -> bool:
    with suppress(OSError):
        return "paused" in monitor.ask("info status")
    return False


def _where(monitor: Monitor, log: Path) -> str:
    """Each CPU's program counter. The log gets all of the registers."""
    registers = ""
    with suppress(OSError):
        registers = monitor.ask("info registers -a").replace("\r", "")
    with log.open("a") as file:
        file.write(registers)
    return "\n".join(re.findall(r"^(?:CPU#|RIP=| PC=).*", registers, re.MULTILINE))


def _explain_exit(qemu: Child, log: Path) -> None:
    with suppress(subprocess.TimeoutExpired):
        qemu.process.wait(5)
    status = qemu.process.returncode
    said = " ".join(log.read_text(errors="replace").splitlines()[1:][-3:])
    # QEMU ends with status 0 on SIGTERM too.
    if status or "terminating on signal" in said:
        raise MachineError(f"QEMU ended with status {status}: {said} (see {log})")
