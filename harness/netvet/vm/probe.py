"""Watching instructions of a guest's kernel from outside, with the plugin in `probe.c`."""

import os
import struct
from array import array
from typing import Literal

from netvet.model.footprint import Code, Watchlist
from netvet.vm.plugins import MemoryFile, build_plugin

#: Where the shared file has its pause and its epoch.
_PAUSE, _EPOCH = 16, 24


class Probe:
    """Serves one guest at a time."""

    def __init__(self, watchlist: Watchlist) -> None:
        library, self.obstacle = plugin()
        """Why QEMU cannot load the plugin, if it cannot."""
        self._addresses = watchlist.addresses
        self._files = _Files(library, watchlist)
        self.argument = None if self.obstacle else self._files.argument
        """For QEMU's `-plugin`."""
        self._epoch, self._taken = 1, 0

    def take(self) -> frozenset[int]:
        """The addresses that have run since the last call."""
        return frozenset(self.take_with_cpus())

    def take_with_cpus(self) -> dict[int, list[int]]:
        """The same, each with the CPUs that ran it."""
        file, start = self._files.shared, self._files.first_mark
        marks = os.pread(file, len(self._addresses), start)
        ran = [at for at, mark in enumerate(marks) if mark]
        # One by one, as the guest may set others meanwhile.
        for at in ran:
            os.pwrite(file, b"\0", start + at)
        return {self._addresses[at]: [n for n in range(8) if marks[at] >> n & 1] for at in ran}

    def take_code(self) -> Code:
        """All that has run since the last call, if the watchlist is of everything."""
        start = self._taken
        self.forget_code()
        return Code.of(array("Q", os.pread(self._files.blocks, self._taken - start, start)))

    def forget_code(self) -> None:
        self._taken = os.fstat(self._files.blocks).st_size
        self._epoch += 1
        os.pwrite(self._files.shared, struct.pack("=Q", self._epoch), _EPOCH)

    def pause_at(self, address: int | None, cpu: int = 0) -> None:
        """Hold a CPU when it next gets to this watched address. None calls that off."""
        number = 0 if address is None else self._addresses.index(address) + 1 | cpu << 32
        os.pwrite(self._files.shared, struct.pack("=Q", number), _PAUSE)

    @property
    def pause(self) -> Literal["awaited", "under way", "over"]:
        [number] = struct.unpack("=q", os.pread(self._files.shared, 8, _PAUSE))
        return "awaited" if number > 0 else "under way" if number else "over"


class _Files:
    def __init__(self, library: bytes, watchlist: Watchlist) -> None:
        count = len(watchlist.addresses)
        head = struct.pack(f"={4 + count}Q", watchlist.text, count, 0, 1, *watchlist.addresses)
        self.first_mark = len(head)
        self._code, self._shared = MemoryFile(library), MemoryFile(head + bytes(count))
        self._blocks = MemoryFile()
        self.shared, self.blocks = self._shared.descriptor, self._blocks.descriptor
        self.argument = f"{self._code.path},watch={self._shared.path}"
        self.argument += f",blocks={self._blocks.path}" * watchlist.everything


def plugin() -> tuple[bytes, str]:
    """The plugin, built for this QEMU and seen to load; or else the reason why there is none."""
    return build_plugin("probe", "watch")
