"""Counting by address in a guest's kernel, with the plugin in `meter.c`."""

import os
import re
from array import array
from bisect import bisect_right
from collections import Counter
from functools import lru_cache
from pathlib import Path

from netvet.host.process import run
from netvet.vm.decode import chains
from netvet.vm.plugins import MemoryFile, build_plugin

#: A program in the guest makes these system calls to start and stop the count.
_SWITCHES = {"on": "_sys_sched_get_priority_max", "off": "_sys_sched_get_priority_min"}
_USER, _GENERATED = "(user space)", "(BPF programs)"


class Meter:
    """Of instructions in a guest with one CPU, or of cache lines' `transfers` between several."""

    def __init__(self, vmlinux: Path, *, transfers: bool = False) -> None:
        self.transfers, self._vmlinux = transfers, vmlinux
        library, obstacle = build_plugin("meter", "log")
        self._code, self._log = MemoryFile(library), MemoryFile()
        self._starts, self._names = _functions(vmlinux)
        switches = [
            f"{option}={start:#x}"
            for start, name in zip(self._starts, self._names, strict=True)
            for option, ending in _SWITCHES.items()
            if name.endswith(ending) and name.startswith(("__x64", "__arm64"))
        ]
        words = [self._code.path, f"log={self._log.path}", *switches, *["transfers=on"] * transfers]
        self.argument = None if obstacle or len(switches) < 2 else ",".join(words)
        """For QEMU's `-plugin`."""

    def take(self) -> Counter[int]:
        """How often each address has been counted since the last call."""
        file, times = self._log.descriptor, Counter[int]()
        words = array("Q", os.pread(file, os.fstat(file).st_size, 0))
        os.ftruncate(file, 0)
        for address, count in zip(words[::2], words[1::2], strict=True):
            times[address] += count
        return times

    def lines_at(self, addresses: list[int]) -> list[str]:
        """Each as `file:line`, in the function that holds it and not in what was inlined there."""
        found = chains(self._vmlinux, addresses) if addresses else []
        return [chain[-1].partition(" at ")[2] if chain else "" for chain in found]

    def function_at(self, address: int) -> str:
        if address < 1 << 63:
            return _USER
        at = bisect_right(self._starts, address) - 1
        return self._names[at] if 0 <= at < len(self._names) - 1 else _GENERATED


@lru_cache(maxsize=4)
def _functions(vmlinux: Path) -> tuple[list[int], list[str]]:
    """Without what gcc adds to the name of a part or a copy, such as `.cold`."""
    listed = re.findall(r"(?m)^(\w+) [tTW] (\w+)", run(["nm", "-n", vmlinux]))
    return [int(address, 16) for address, _ in listed], [name for _, name in listed]
