"""A running guest: commands, and the watch on its health."""

import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from netvet.errors import MachineError
from netvet.host.arch import X86_64, Arch, arch_of
from netvet.model.kernel import Kernel
from netvet.vm import splats
from netvet.vm.channel import Channel
from netvet.vm.console import Console
from netvet.vm.decode import decode
from netvet.vm.errors import KernelFault, Stall
from netvet.vm.meter import Meter
from netvet.vm.patience import patience
from netvet.vm.shell import Shell
from netvet.vm.watch import Watch

Accel = Literal["kvm", "tcg"]

#: Longer than the guest's soft-lockup time, so that a lockup is reported with its trace.
_HUNG_AFTER = 15
_BOOT_SILENCE = 20
_BOOT_TOTAL = 120


def is_instrumented(kernel: Kernel) -> bool:
    return kernel.has("CONFIG_KASAN") or kernel.has("CONFIG_PROVE_LOCKING")


@dataclass(frozen=True)
class Machine:
    """What to boot, and on what."""

    kernel: Kernel
    accel: Accel
    cpus: int
    counted: bool = False
    """Count instructions: a nanosecond of the guest's clock is one instruction."""
    memory_mb: int = 1024
    plugin: str | None = None
    """The argument of QEMU's `-plugin`."""
    clock_shift: int = 0
    """On a counted guest, an instruction takes 2 to the power of this many nanoseconds."""
    meter: Meter | None = None
    debugger: Path | None = None
    """A socket on which the stopped guest waits for gdb."""
    vmrun_plugin: str | None = None
    """The argument of `-plugin` for `vmrun.c`."""

    @property
    def arch(self) -> Arch:
        return arch_of(self.kernel)

    @property
    def emulates_svm(self) -> bool:
        """For a nested guest, which only an uncounted guest of the host's own kind may have."""
        native = self.arch is X86_64 and not self.arch.foreign
        return native and self.accel == "tcg" and not self.counted

    @property
    def instrumented(self) -> bool:
        return is_instrumented(self.kernel)

    @property
    def slowness(self) -> int:
        """How much longer than usual anything may take on this kernel."""
        return 5 if self.instrumented else 1


@dataclass(frozen=True)
class Wiring:
    """What a back end hands over once it has started QEMU."""

    console: socket.socket
    port: socket.socket
    explain_exit: Callable[[], None]
    """Raises if QEMU ended for a reason other than its guest."""
    cleanup: ExitStack
    where: Callable[[], str] = str
    """What the CPUs are doing, if the back end can tell without the guest's help."""
    state: Callable[[], str] | None = None
    stopped: Callable[[], bool] | None = None
    """Whether a debugger holds the guest."""
    order: Callable[[str], object] = str
    """Gives a command to QEMU's monitor, if the back end has one."""


class Guest(Shell):
    """Leaving its `with` block switches it off."""

    def __init__(
        self,
        machine: Machine,
        wiring: Wiring,
        logs: Path,
        *,
        name: str = "guest",
        watch: Watch | None = None,
        slowness: float = 1,
    ) -> None:
        watch = watch or Watch()
        slowness *= machine.slowness * patience()
        prefix = "" if name == "guest" else name.replace(" ", "-") + "-"
        channel = Channel(wiring.port, watch.wake, watch.now)
        super().__init__(channel, watch, logs / f"{prefix}commands.log", slowness, "")
        self.machine = machine
        self.name = name
        self.console = Console(wiring.console, logs / f"{prefix}console.log", watch.wake, slowness)
        self._wiring = wiring
        watch.checks.append(self._check)
        watch.stopped = wiring.stopped or watch.stopped
        watch.state = wiring.state or watch.state

    @property
    def cpus(self) -> int:
        return self.machine.cpus

    @property
    def last_cpu(self) -> int:
        """Where receivers run. Senders take the CPUs from 0 up."""
        return self.machine.cpus - 1

    def decoded(self, fault: KernelFault) -> KernelFault:
        fault.trace = self._decode(fault.trace)
        return fault

    def _decode(self, trace: str) -> str:
        vmlinux = self.machine.kernel.vmlinux
        return decode(trace, vmlinux) if vmlinux.exists() else trace

    def _check_console(self) -> None:
        self.console.check(self.name, self._decode)

    def _check(self) -> None:
        self._check_console()
        if self.channel.closed:
            self.console.wait_for_end()
            self._check_console()
            self._wiring.explain_exit()
            gone = f"the {self.name} reset or powered off"
            raise KernelFault(gone, signature=gone, trace=self.console.tail())
        if (seconds := self.channel.unanswered_for()) > _HUNG_AFTER * self.slowness:
            hung = f"the {self.name} hangs"
            trace = "\n".join(
                filter(None, [self.console.tail(), self._wiring.where(), self.watch.state()])
            )
            raise Stall(f"{hung}: no answer for {seconds:.0f} s", signature=hung, trace=trace)

    def wait_until_booted(self, *, silence: float = _BOOT_SILENCE) -> None:
        """Wait for the agent, and make sure that this is the kernel that was meant."""
        started = self.watch.now()
        while not self.watch.until(lambda: self.channel.ready, 0.5):
            now = self.watch.now()
            quiet = min(time.monotonic() - self.console.last_output, now - started)
            if quiet > silence * self.slowness or now - started > _BOOT_TOTAL * self.slowness:
                never = f"the {self.name} did not boot"
                raise Stall(
                    f"{never}: its init had not answered after {now - started:.0f} s",
                    signature=never,
                    trace=self.console.tail(),
                )
        build_id = self.machine.kernel.build_id
        if bytes.fromhex(build_id) not in self.read_bytes("/sys/kernel/notes"):
            raise MachineError(
                f"the {self.name} is not running the kernel with build id {build_id}; "
                f"delete {self.machine.kernel.folder} to have it built again"
            )
        self.verify()

    def verify(self) -> None:
        """Raise any fault so far, including one that is still on its way to the console."""
        marker = f"netvet: checkpoint {time.monotonic_ns()}"
        self.write("/dev/kmsg", f"<2>{marker}\n")
        if not self.watch.until(lambda: marker in self.console.recent, 20 * self.slowness):
            mute = f"the {self.name}'s console has stopped, so faults would go unseen"
            raise Stall(mute, signature=mute, trace=self.console.tail())
        if faults := splats.taint_faults(int(self.read("/proc/sys/kernel/tainted"))):
            tainted = f"the {self.name}'s kernel is tainted by {' and '.join(faults)}"
            raise KernelFault(tainted, signature=tainted, trace=self.console.tail())

    @contextmanager
    def provokes(self, pattern: str) -> Iterator[list[str]]:
        """Within the block, a fault's headline that matches is no fault, and joins the list."""
        self.verify()
        with self.console.excusing(pattern) as seen:
            try:
                yield seen
            finally:
                self.verify()

    def freeze(self) -> None:
        """Until `thaw`. A counted guest that idles leaps from timer to timer, and fills a core."""
        with suppress(OSError):
            self._wiring.order("stop")

    def thaw(self) -> None:
        with suppress(OSError):
            self._wiring.order("cont")

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """The time counts towards no limit. Only an emulated guest's own clocks stop too."""
        self.freeze()
        started = time.monotonic()
        yield
        self.watch.held += time.monotonic() - started
        self.thaw()

    def close(self) -> None:
        if self._check in self.watch.checks:
            self.watch.checks.remove(self._check)
            with self._wiring.cleanup:
                self.channel.close()
                self.console.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
