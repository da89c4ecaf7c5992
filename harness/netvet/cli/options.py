"""The options that commands share."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from netvet.errors import InputError
from netvet.host.arch import arch_named
from netvet.model.base import parse_value
from netvet.model.request import KernelRequest
from netvet.model.series import Sweeps


class VmChoice(StrEnum):
    QEMU = "qemu"
    VIRTME_NG = "virtme-ng"


class ProfileChoice(StrEnum):
    PERF = "perf"
    DEBUG = "debug"


class ArchChoice(StrEnum):
    X86_64 = "x86_64"
    ARM64 = "arm64"


class AccelChoice(StrEnum):
    AUTO = "auto"
    KVM = "kvm"
    TCG = "tcg"


Base = Annotated[
    str | None,
    Option(
        help="net-next[@REF], net[@REF], URL@REF, a tree PATH[@REF], a tarball, or debian:X.Y. "
        "Default: the one that the series names, else net-next."
    ),
]
Revision = Annotated[
    int | None, Option(min=0, help="The revision to take from mail that holds several.")
]
Fuzz = Annotated[bool, Option("--fuzz", help="Let hunks apply with less context, and list them.")]
Kconfig = Annotated[
    list[Path] | None, Option(metavar="FILE", help="A config fragment to add. Repeatable.")
]
NoSandbox = Annotated[
    bool, Option("--no-sandbox", help="Build a series from lore or Patchwork without bubblewrap.")
]
Accel = Annotated[AccelChoice, Option(help="auto uses KVM only if a guest boots on it.")]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="Build and measure on this Dask cluster.")
]
Expression = Annotated[
    str | None, Option("-k", metavar="EXPR", help="Measure in full the cases that match.")
]
Scenarios = Annotated[
    list[Path] | None, Option(help="A file or folder of your own scenarios. Repeatable.")
]
Param = Annotated[
    list[str] | None,
    Option(metavar="SCENARIO.NAME=A,B", help="Other values for a parameter. Repeatable."),
]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="Default: a new folder in netvet-results/.")
]
Rounds = Annotated[int | None, Option(min=1, help="Fix the number of rounds.")]
Profile = Annotated[
    ProfileChoice, Option(help="debug looks for faults only, under KASAN, lockdep and the like.")
]
Pcap = Annotated[bool, Option("--pcap", help="Keep the traffic of each case in its logs.")]
Trace = Annotated[
    list[str] | None,
    Option(
        metavar="NAME", help="Keep ftrace's record of a function, or of SYSTEM:EVENT. Repeatable."
    ),
]
Gdb = Annotated[bool, Option("--gdb", help="Start the guest stopped, for gdb to attach to.")]
Verbose = Annotated[bool, Option("--verbose", help="Print every row and every trace.")]
Command = Callable[..., Any]


def options_of(
    source: Command, order: Sequence[str] = (), without: Sequence[str] = ()
) -> Callable[[Command], Command]:
    """Has Typer read a function's `**` parameter as the keyword-only parameters of `source`."""
    shared = {n: p for n, p in signature(source).parameters.items() if p.kind == p.KEYWORD_ONLY}
    added = [shared[name] for name in order or shared if name not in without]

    def extend(command: Any) -> Any:
        *own, _rest = signature(command).parameters.values()
        command.__signature__ = Signature([*own, *added])
        return command

    return extend


def kernel_request(
    series: Sequence[str] | None,
    base: str | None = None,
    *,
    revision: Revision = None,
    fuzz: Fuzz = False,
    kconfig: Kconfig = None,
    profile: Profile = ProfileChoice.PERF,
    no_sandbox: NoSandbox = False,
    vm: Annotated[VmChoice, Option(help="What boots the guests.")] = VmChoice.QEMU,
    accel: Accel = AccelChoice.AUTO,
    cluster: Cluster = None,
    llvm: Annotated[bool, Option("--llvm", help="Build with clang and LLVM's tools.")] = False,
    arch: Annotated[
        ArchChoice | None, Option(help="Cross-build for this architecture, and emulate it.")
    ] = None,
) -> KernelRequest:
    foreign = arch_named(arch).foreign
    if cluster and (llvm or foreign):
        raise InputError(f"--cluster cannot go with {'--llvm' if llvm else f'--arch {arch}'}")
    if foreign and (vm != VmChoice.QEMU or accel == AccelChoice.KVM):
        raise InputError(f"--arch {arch} needs --vm qemu, and cannot use KVM on this host")
    return KernelRequest(
        series=series or (),
        base=base,
        revision=revision,
        fuzz=fuzz,
        kconfig=kconfig or (),
        vm=vm.value,
        accel=accel.value,
        sandbox=not no_sandbox,
        profile=profile.value,
        cluster=cluster,
        llvm=llvm,
        arch=arch.value if arch else None,
    )


def parse_sweeps(settings: list[str] | None) -> Sweeps:
    sweeps: Sweeps = {}
    for setting in settings or ():
        key, _, listed = setting.partition("=")
        scenario, _, name = key.strip().partition(".")
        words = [word.strip() for word in listed.split(",")]
        if not (scenario and name and all(words)):
            raise InputError(f"--param {setting!r}: write it like veth_latency.rules=0,1000")
        values = sweeps.setdefault(scenario, {}).setdefault(name, [])
        values += [value for value in dict.fromkeys(map(parse_value, words)) if value not in values]
    return sweeps
