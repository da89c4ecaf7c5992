"""The compiler and linker of a kernel: GNU's or LLVM's, for any architecture."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from netvet.errors import MachineError
from netvet.host.arch import Arch
from netvet.host.distribution import how_to_install
from netvet.host.process import run

_LLVM_TOOLS = ("clang", "ld.lld", "llvm-ar", "llvm-nm", "llvm-objcopy")


@dataclass(frozen=True)
class Toolchain:
    arch: Arch
    llvm: str | None = None
    """What the names of LLVM's programs end with, such as `-19`. None for GNU's."""

    @property
    def compiler(self) -> str:
        return f"{self.arch.prefix}gcc" if self.llvm is None else f"clang{self.llvm}"

    @property
    def make_arguments(self) -> list[str]:
        words = [f"ARCH={self.arch.name}"] * self.arch.foreign
        if self.llvm is not None:
            return [*words, f"LLVM={self.llvm or 1}"]
        return words + [f"CROSS_COMPILE={self.arch.prefix}"] * self.arch.foreign

    def describe(self) -> str:
        linker = f"{self.arch.prefix}ld" if self.llvm is None else f"ld.lld{self.llvm}"
        return "; ".join(_version(tool) for tool in (self.compiler, linker))


def _version(tool: str) -> str:
    return run([tool, "--version"]).splitlines()[0]


def newest_llvm(arch: Arch, oldest: int) -> Toolchain:
    """Debian and Ubuntu keep several releases side by side, each with its number."""
    folders = map(Path, os.get_exec_path())
    endings = {"", *(path.name[len("clang") :] for f in folders for path in f.glob("clang-[0-9]*"))}
    releases = {
        ending: int(re.findall(r"version (\d+)", _version(f"clang{ending}"))[0])
        for ending in sorted(endings)
        if all(shutil.which(tool + ending) for tool in _LLVM_TOOLS)
    }
    if max(releases.values(), default=-1) < oldest:
        raise MachineError(
            f"this kernel needs clang, lld and LLVM's tools of release {oldest} or later; "
            f"run: {how_to_install(['clang', 'lld', 'llvm'])}, "
            "or install a numbered release, such as clang-19 lld-19 llvm-19"
        )
    return Toolchain(arch, max(releases, key=releases.__getitem__))
