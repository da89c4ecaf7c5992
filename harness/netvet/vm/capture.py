"""Keeping a guest's traffic as a pcap file."""

from contextlib import suppress
from pathlib import Path

from netvet.vm.channel import Stream
from netvet.vm.errors import GuestError
from netvet.vm.guest import Guest

PACKETS = 20_000


class Capture:
    """Of the first namespace's devices, from now on."""

    def __init__(self, guest: Guest, path: Path) -> None:
        self._path = path
        self._data = bytearray()
        self._job = guest.start("@capture", PACKETS, out=Stream(sink=self._data.extend))
        guest.watch.until(lambda: self._data or not self._job.running, 30 * guest.slowness)

    def end(self) -> None:
        """What has come is kept, even if the guest has failed."""
        with suppress(GuestError):
            self._job.stop(check=False)
        self._path.write_bytes(self._data)
