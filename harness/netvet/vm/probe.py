"""Watching instructions of a guest's kernel from outside, with the plugin in `probe.c`."""

import os
import struct
from typing import Literal

from netvet.model.footprint import Watchlist
from netvet.vm.plugins import MemoryFile, build_plugin

#: Where the shared file has its pause.
_PAUSE = 16


class Probe:
    """Serves one guest at a time."""

    def __init__(self, watchlist: Watchlist) -> None:
        library, self.obstacle = plugin()
        """Why QEMU cannot load the plugin, if it cannot."""
        self._addresses = watchlist.addresses
        self._files = _Files(library, watchlist)
        self.argument = None if self.obstacle else self._files.argument
        """For QEMU's `-plugin`."""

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
        head = struct.pack(f"={3 + count}Q", watchlist.text, count, 0, *watchlist.addresses)
        self.first_mark = len(head)
        self._code, self._shared = MemoryFile(library), MemoryFile(head + bytes(count))
        self.shared = self._shared.descriptor
        self.argument = f"{self._code.path},watch={self._shared.path}"


def plugin() -> tuple[bytes, str]:
    """The plugin, built for this QEMU and seen to load; or else the reason why there is none."""
    return build_plugin("probe", "watch")
