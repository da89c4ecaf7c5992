"""A guest inside the guest, whose network card is served by the kernel under test."""

import re
import socket
import threading
from contextlib import ExitStack, suppress

from netvet.host.arch import X86_64, host_arch
from netvet.model.kernel import Kernel
from netvet.vm import qemu
from netvet.vm.channel import Stream
from netvet.vm.cpu import can_nest
from netvet.vm.errors import MeasurementError
from netvet.vm.guest import Accel, Guest, Machine, Wiring
from netvet.vm.initramfs import guest_files
from netvet.vm.shell import Job

_FIRST_TAP_FD = 10


def start_nested(
    outer: Guest,
    kernel: Kernel,
    *,
    tap: str,
    mac: str,
    queues: int,
    iommu: bool,
    accel: Accel | None = None,
) -> tuple[Guest, str]:
    """Create `tap` in `outer` and start a guest on it. Also returns what `@tap` said of it.

    The inner QEMU is a job of the outer guest's: its input and output are the command channel,
    and its error output is the console.
    """
    if accel is None:
        has_kvm = outer.run("@read", "/sys/class/misc/kvm/dev", check=False).status == 0
        accel = "kvm" if has_kvm and can_nest(qemu.cpu_model(outer.machine)) else "tcg"
    machine = Machine(
        kernel, accel, cpus=queues, memory_mb=384 if kernel.has("CONFIG_KASAN") else 256
    )
    outer.write("/tmp/nested-image", kernel.image.read_bytes())
    outer.write("/tmp/nested-initramfs", (guest_files() / "initramfs").read_bytes())
    # Only the outer guest is scanned for leaks.
    append = ["kmemleak=off"] if kernel.has("CONFIG_DEBUG_KMEMLEAK") else []
    argv = qemu.command_line(machine, "/tmp/nested-image", "/tmp/nested-initramfs", append)
    argv[1:1] = _iommu_arguments() if iommu else []
    argv += _card_arguments(mac, queues, iommu)
    argv += ["-name", "nested,debug-threads=on", "-chardev", "stdio,id=port,signal=off"]
    argv += ["-chardev", "file,id=console,path=/proc/self/fd/2"]
    if (outer.machine.accel, accel) == ("tcg", "kvm"):
        outer.write("/tmp/reenter.so", (guest_files() / "reenter.so").read_bytes())
        argv[:0] = ["env", "LD_PRELOAD=/tmp/reenter.so"]

    console, console_feed = socket.socketpair()
    port, port_feed = socket.socketpair()
    out, err = Stream(), Stream(sink=console_feed.sendall)
    job = outer.start("@tap", tap, "tap", queues, *argv, out=out, err=err)
    # QEMU writes nothing until its guest has booted, long after the sink is in place.
    created = job.read_line()
    out.sink = port_feed.sendall

    def notice_exit() -> None:
        # QEMU then leaves the guest stopped, which would look like a hang.
        if gave_up := re.search(r"KVM internal error.*|KVM: entry failed.*", guest.console.recent):
            raise MeasurementError(f"nested guest: {gave_up[0]}", trace=guest.console.recent)
        if not job.running:
            for feed in (console_feed, port_feed):
                with suppress(OSError):
                    feed.shutdown(socket.SHUT_WR)

    def explain_exit() -> None:
        if status := job.status:
            said = guest.console.tail()
            ended = f"the nested guest's QEMU ended with status {status}"
            raise MeasurementError(": ".join([ended, *said.splitlines()[-1:]]), trace=said)

    cleanup = ExitStack()
    for feed in (console_feed, port_feed):
        cleanup.enter_context(feed)
    cleanup.callback(job.kill)
    cleanup.callback(outer.watch.checks.remove, notice_exit)
    threading.Thread(target=_relay, args=(port_feed, job), daemon=True).start()
    emulators = [outer.machine.accel, accel].count("tcg")
    guest = Guest(
        machine,
        Wiring(console, port, explain_exit, cleanup),
        outer.log.parent,
        name="nested guest",
        watch=outer.watch,
        slowness=(1, 2, 20)[emulators],
    )
    outer.watch.checks.append(notice_exit)
    return guest, created


def _relay(source: socket.socket, job: Job) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            job.feed(data)


def _iommu_arguments() -> list[str]:
    """They go before every other device."""
    if host_arch() is X86_64:
        return ["-device", "intel-iommu,device-iotlb=on"]
    return ["-machine", "iommu=smmuv3"]


def _card_arguments(mac: str, queues: int, iommu: bool) -> list[str]:
    fds = ":".join(str(_FIRST_TAP_FD + queue) for queue in range(queues))
    backend = f"tap,id=net,vhost=on,vhostforce=on,{'fds' if queues > 1 else 'fd'}={fds}"
    card = f"virtio-net-pci,netdev=net,mac={mac},romfile="
    if queues > 1:
        card += f",mq=on,vectors={2 * queues + 2}"
    if iommu:
        card += ",iommu_platform=on,ats=on,disable-legacy=on"
    return ["-netdev", backend, "-device", card]
