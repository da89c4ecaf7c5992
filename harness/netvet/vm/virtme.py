"""The virtme-ng back end. Its guest sees all of the host's files, read-only."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from netvet.errors import MachineError
from netvet.host.process import Child, quoted
from netvet.vm import qemu
from netvet.vm.console import fed_from
from netvet.vm.guest import Guest, Machine, Wiring
from netvet.vm.initramfs import guest_files

#: Its init does far more than netvet's, all of it over 9p.
_SLOWNESS = 2


def _search_path() -> str:
    return os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])


def find_vng() -> str:
    if vng := shutil.which("vng", path=_search_path()):
        return vng
    raise MachineError(f"--vm virtme-ng needs vng: {sys.executable} -m pip install virtme-ng")


def start(machine: Machine, logs: Path) -> Guest:
    """Returns once QEMU is running; `Guest.wait_until_booted` waits for the rest."""
    with ExitStack() as cleanup:
        # vng hands its arguments to a shell unquoted, so it gets only these plain paths.
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        shutil.copy(machine.kernel.image, scratch / "image")
        (scratch / "guest").mkdir()
        shutil.copy(guest_files() / "init", scratch / "guest" / "agent")
        listener = cleanup.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(scratch / "port"))
        listener.listen()

        argv = _command_line(machine, scratch)
        (logs / "qemu.log").write_text(quoted(argv) + "\n")
        # It opens its standard streams again through /proc, which works for pipes only.
        pipe = subprocess.PIPE
        env = {**os.environ, "PATH": _search_path(), "TMPDIR": str(scratch)}
        vng = cleanup.enter_context(
            Child(argv, cwd=scratch, env=env, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT)
        )
        assert vng.process.stdout
        port = _accept(listener, vng)
        console = fed_from(vng.process.stdout, cleanup)
        cleanup.callback(vng.stop)

        def explain_exit() -> None:
            if "Linux version" not in (logs / "console.log").read_text(errors="replace"):
                raise MachineError(f"vng started no kernel: {guest.console.tail()}")

        wiring = Wiring(console, port, explain_exit, cleanup.pop_all())
    guest = Guest(machine, wiring, logs, slowness=_SLOWNESS)
    return guest


def _command_line(machine: Machine, scratch: Path) -> list[str]:
    devices = ["-chardev", f"socket,id=port,path={scratch}/port", *qemu.PORT_DEVICE]
    devices += qemu.plugin_arguments(machine)
    # Since 7.2 a 9p root mounts only under this name.
    append = ["root=/dev/root", *qemu.kernel_arguments(machine), *qemu.detector_arguments(machine)]
    return [
        find_vng(),
        *("--run", f"{scratch}/image", "--exec", "/run/netvet/agent", "--user", "root"),
        *("--cpus", str(machine.cpus), "--memory", f"{machine.memory_mb}M"),
        *("--verbose", "--force-9p", "--disable-microvm"),
        *(["--disable-kvm"] if machine.accel == "tcg" else []),
        f"--rodir=/run/netvet={scratch}/guest",
        f"--append={' '.join(append)}",
        f"--qemu-opts=-cpu {qemu.cpu_model(machine)} {' '.join(devices)}",
    ]


def _accept(listener: socket.socket, vng: Child) -> socket.socket:
    listener.settimeout(0.2)
    for _ in range(300):
        with suppress(TimeoutError):
            return listener.accept()[0]
        if vng.process.poll() is not None:
            break
    vng.stop()
    said = vng.process.communicate()[0].decode(errors="replace")
    raise MachineError(f"vng did not start QEMU: {said.strip()[-1000:]}")
