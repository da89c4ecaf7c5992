"""A list of system calls with their memory, for `guest/calls.c`.

It is written whole before it runs, so it cannot depend on a result. Descriptors and devices get
fixed numbers, and any call may fail.
"""

import errno
import struct
from typing import NamedTuple

#: Where the guest maps a program. The upper half starts as zeros, and is not sent.
BASE, SIZE = 0x1000_0000, 128 << 20

_CALL = struct.Struct("=16s6q2i4I")
_REPLY = struct.Struct("=IIq")


class Reply(NamedTuple):
    result: int
    """What the call returned, or minus its errno."""
    data: bytes

    @property
    def status(self) -> str:
        return result_text(self.result)


def result_text(result: int) -> str:
    return errno.errorcode.get(-result, str(result)) if result < 0 else str(result)


class Program:
    def __init__(self) -> None:
        self._data = bytearray(8)
        self._calls: list[bytes] = []
        self._zeros = BASE + SIZE // 2
        self.buffer = self.zeros(1 << 17)
        """For what is sent back at once."""

    def __len__(self) -> int:
        return len(self._calls)

    def put(self, data: bytes) -> int:
        """Returns its address."""
        self._data += bytes(-len(self._data) % 8)
        self._data += data
        return BASE + len(self._data) - len(data)

    def zeros(self, size: int) -> int:
        address = self._zeros
        self._zeros += size + -size % 64
        return address

    def call(
        self,
        name: str,
        *args: int | bytes | str,
        keep_as: int = 0,
        times: int = 1,
        reply: tuple[int, int] = (0, 0),
        reads: bool = False,
    ) -> int:
        """Returns the call's number. Bytes and text are passed by address.

        `reply` is the address and length of memory to send back; with `reads`, as much more of it
        as the call returns. A descriptor that it opens becomes `keep_as`.
        """
        words = [self._word(arg) for arg in args] + [0] * (6 - len(args))
        self._calls.append(_CALL.pack(name.encode(), *words, keep_as, times, *reply, reads, 0))
        return len(self._calls) - 1

    def _word(self, arg: int | bytes | str) -> int:
        if isinstance(arg, int):
            return arg
        return self.put(arg.encode() + b"\0" if isinstance(arg, str) else arg)

    def store(self, address: int, data: bytes) -> None:
        self.call("copy", address, data, len(data))

    def load(self, address: int, length: int) -> int:
        return self.call("copy", address, address, 0, reply=(address, length))

    def ioctl(self, fd: int, request: int, argument: int | bytes) -> int:
        """Bytes are sent back, as the kernel has left them."""
        if isinstance(argument, int):
            return self.call("ioctl", fd, request, argument)
        address = self.put(argument)
        return self.call("ioctl", fd, request, address, reply=(address, len(argument)))

    def sleep(self, ms: float) -> None:
        self.call("nanosleep", struct.pack("=2q", *divmod(round(ms * 10**6), 10**9)))

    def image(self) -> bytes:
        start = len(self._data) + -len(self._data) % 8
        data = self._data[8:].ljust(start - 8, b"\0")
        return b"".join([struct.pack("=2I", start, len(self._calls)), data, *self._calls])


def read_replies(output: bytes) -> dict[int, list[Reply]]:
    """By the call's number."""
    replies: dict[int, list[Reply]] = {}
    at = 0
    while at < len(output):
        call, length, result = _REPLY.unpack_from(output, at)
        at += _REPLY.size + length
        replies.setdefault(call, []).append(Reply(result, output[at - length : at]))
    return replies
