"""Watching instructions of a guest's kernel from outside, with the plugin in `probe.c`."""

import os
import struct
import tempfile
import weakref
from functools import cache
from pathlib import Path
from typing import Literal

from netvet.host.arch import host_arch
from netvet.host.process import attempt, complaint, run
from netvet.model.footprint import Watchlist

#: Each QEMU takes only some versions of its plugin interface.
_API_VERSIONS = range(1, 6)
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
        file, start = self._files.shared, self._files.first_mark
        marks = os.pread(file, len(self._addresses), start)
        ran = [at for at, mark in enumerate(marks) if mark]
        # One by one, as the guest may set others meanwhile.
        for at in ran:
            os.pwrite(file, b"\0", start + at)
        return frozenset(self._addresses[at] for at in ran)

    def pause_at(self, address: int | None) -> None:
        """Hold the next CPU that gets to this watched address. None calls that off."""
        number = 0 if address is None else self._addresses.index(address) + 1
        os.pwrite(self._files.shared, struct.pack("=Q", number), _PAUSE)

    @property
    def pause(self) -> Literal["awaited", "under way", "over"]:
        [number] = struct.unpack("=q", os.pread(self._files.shared, 8, _PAUSE))
        return "awaited" if number > 0 else "under way" if number else "over"


class _Files:
    """In memory and nameless: a kill leaves nothing, and no odd path gets into an option."""

    def __init__(self, library: bytes, watchlist: Watchlist) -> None:
        count = len(watchlist.addresses)
        head = struct.pack(f"={3 + count}Q", watchlist.text, count, 0, *watchlist.addresses)
        self.first_mark = len(head)
        code, self.shared = self._holding(library), self._holding(head + bytes(count))
        self.argument = f"/proc/{os.getpid()}/fd/{code},watch=/proc/{os.getpid()}/fd/{self.shared}"

    def _holding(self, content: bytes) -> int:
        file = os.memfd_create("netvet-probe")
        weakref.finalize(self, os.close, file)
        os.write(file, content)
        return file


@cache
def plugin() -> tuple[bytes, str]:
    """The plugin, built for this QEMU and seen to load; or else the reason why there is none."""
    qemu, refusals = host_arch().qemu, []
    with tempfile.TemporaryDirectory(prefix="netvet-") as folder:
        source, built = Path(__file__).with_suffix(".c"), Path(folder, "probe.so")
        for version in _API_VERSIONS:
            run(["gcc", "-shared", "-fPIC", "-O2", f"-DAPI_VERSION={version}", "-o", built, source])
            files = _Files(built.read_bytes(), Watchlist(0, ()))
            argv = [qemu, "-machine", "none", "-accel", "tcg", "-display", "none", "-nodefaults"]
            argv += ["-monitor", "stdio", "-plugin", files.argument]
            done = attempt(argv, stdin=b"quit\n", timeout=60)
            if not done.returncode:
                return built.read_bytes(), ""
            refusals.append(complaint(done).replace(files.argument, "probe.so"))
    return b"", f"{qemu} does not load TCG plugins ({refusals[0]})"
