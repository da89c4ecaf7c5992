"""What is measured. Each function builds on the kernels of those before it."""

import os
import re
import shlex
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from unittest import mock

import compiles
from bench import VETH, Bench, Row, call, seconds
from netvet.host.arch import host_arch
from netvet.host.process import Child
from netvet.kernel.tree import write_blob
from netvet.vm.boot import Hypervisor

QEMU = host_arch().qemu


def cold(bench: Bench) -> Iterator[Row]:
    """Once each, as it takes minutes."""
    log = bench.work / "compiles"
    with mock.patch.dict(os.environ, PATH=bench.path_with({"gcc": compiles.timing_script(log)})):
        ours = seconds(bench.builder.base)
    # vng's own config lacks veth, so an edit to it would rebuild nothing.
    call(["vng", "--kconfig", "--configitem", "CONFIG_VETH=y"], cwd=bench.theirs)
    theirs = seconds(lambda: call(["vng", "--build"], cwd=bench.theirs))
    yield Row("Cold build / vng --build", ours, theirs, 0.4, profile=compiles.profile(log))


def rebuild(bench: Bench) -> Iterator[Row]:
    def theirs() -> None:
        linked = (bench.theirs / "vmlinux").stat().st_mtime
        write_blob(bench.theirs / VETH, bench.edited())
        call(["vng", "--build"], cwd=bench.theirs)
        assert (bench.theirs / "vmlinux").stat().st_mtime > linked, "vng rebuilt nothing"

    def ours() -> None:
        bench.builder.patched({VETH: bench.edited()})

    times = bench.in_turn(lambda: seconds(ours), lambda: seconds(theirs))
    yield Row("Edit of veth.c / vng --build", times[0], times[1], 0.2)


def boot(bench: Bench) -> Iterator[Row]:
    ours, theirs = bench.in_turn(
        lambda: seconds(lambda: call(bench.netvet("shell", "--", "true"))),
        lambda: seconds(lambda: call(bench.vng("--exec", "true"), cwd=bench.theirs)),
    )
    yield Row("shell -- true / vng --exec true", ours, theirs, 0.2)


def round_trip(bench: Bench) -> Iterator[Row]:
    """Beside the ssh command that vng prints, which spares it vng's start and a login shell."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    printed = call(["vng", "--ssh-client", port, "--ssh-tcp", "--dry-run"])
    ssh = [*shlex.split(printed.partition(" -- ")[0]), "true"]
    no_uplink = "--qemu-opts=-set netdev.ssh.restrict=on"
    server = bench.vng("--ssh", port, "--ssh-tcp", no_uplink, "--exec", "sleep 600")
    hypervisor = Hypervisor("qemu", "tcg" if bench.accel == "tcg" else "kvm")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with (
        hypervisor.boot(bench.builder.base(), bench.work / "logs") as guest,
        Child(server, cwd=bench.theirs, **pipes),
    ):
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline and subprocess.run(ssh, capture_output=True).returncode:
            time.sleep(1)
        guest.run("true")
        ours, theirs = bench.in_turn(
            lambda: seconds(lambda: guest.run("true")), lambda: seconds(lambda: call(ssh))
        )
    yield Row("A command / vng's ssh", ours * 1000, theirs * 1000, 0.25, "ms")


def _makes(bench: Bench, argv: list[str]) -> int:
    """How often a command calls make."""
    log = bench.work / "calls"
    log.write_text("")
    call(bench.wrapped(argv, {"make": f'echo >> {shlex.quote(str(log))}; exec "$real" "$@"'}))
    return len(log.read_text())


def _run(bench: Bench, series: str, *options: str) -> list[str]:
    return bench.netvet("run", series, *options, f"--out={bench.work}/out")


def again(bench: Bench) -> Iterator[Row]:
    first, other = (_run(bench, bench.new_series(), "-kpacket_cost and qdisc") for _ in range(2))
    assert _makes(bench, first), "a new series must call make"
    yield Row("The same run again: calls to make", _makes(bench, first), None, 0)
    call(other)
    yield Row("An earlier series: calls to make", _makes(bench, first), None, 0)


#: Runs netvet, and prints what its own process used, without its children.
#: ru_maxrss will not do, as it starts at the peak of the process that ran it.
_ACCOUNTED = """
import atexit, resource
from netvet.cli.main import main
def account():
    used = resource.getrusage(resource.RUSAGE_SELF)
    peak = open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]
    print("used", used.ru_utime + used.ru_stime, int(peak) / 1024)
atexit.register(account)
main()
"""


def _accounted(bench: Bench, argv: list[str], scripts: dict[str, str]) -> tuple[float, float]:
    """Processor seconds and peak MB."""
    said = call(bench.wrapped([sys.executable, "-c", _ACCOUNTED, *argv[1:]], scripts))
    used = re.findall(r"^used (\S+) (\S+)$", said, re.MULTILINE)[-1]
    return float(used[0]), float(used[1])


def share(bench: Bench) -> Iterator[Row]:
    """All of netvet's processor time, even that spent beside a running guest."""
    series = bench.new_series()
    call(bench.netvet("shell", "--series", series, "--", "true"))
    started = time.monotonic()
    own = _accounted(bench, _run(bench, series), {})[0]
    yield Row("Own time / a warm run", own, time.monotonic() - started, 0.05)


def memory(bench: Bench) -> Iterator[Row]:
    """An emulated serial port would take an hour, so the lines go straight into its pipe."""
    flood = """
    [[ $* =~ fd=([0-9]+),set=1 ]] &&
        yes '[    1.000000] veth: a chatty driver has something to say about this packet' |
        head -n 13200000 >&"${BASH_REMATCH[1]}" || exit
    exec "$real" "$@"
    """
    shell = bench.netvet("shell", "--", "true")
    loud, quiet = (_accounted(bench, shell, scripts)[1] for scripts in ({QEMU: flood}, {}))
    yield Row("Memory, 1 GB of console / quiet", loud, quiet, 1.2, "MB")


ALL = (cold, rebuild, boot, round_trip, again, share, memory)
