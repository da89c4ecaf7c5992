"""What a sequence has set up so far, while its program is being written."""

import os
import socket
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from netvet.sequences import netlink
from netvet.sequences.packets import Flow, Offload
from netvet.sequences.program import Program, result_text
from netvet.sequences.transcript import Reading

DEVICES = {"tap0": 10, "veth0": 20, "veth1": 21}
#: A VLAN device has its parent's index plus this.
VLAN_INDEX = 100
HERE = -100  # AT_FDCWD
SCRATCH = 91

#: Things that a sequence may do which suspend an invariant.
Licence = Literal["damage", "reorder", "repeat", "lose", "stop", "miscount", "crawl"]
Check = Callable[[Reading], None]

_NEW_NET, _NEW_MOUNTS, _PRIVATE = 0x4000_0000, 0x2_0000, 0x4_4000
_SOL_PACKET, _PACKET_VNET_HDR, _IGNORE_OUTGOING = 263, 15, 23
_SNDBUFFORCE, _RCVBUFFORCE = 32, 33
_MOST_BYTES = 200_000


def driver(device: str) -> str:
    return device.rstrip("0123456789")


@dataclass(frozen=True)
class Namespace:
    """The descriptors of a network namespace."""

    itself: int
    route: int
    generic: int
    sender: int
    receiver: int
    sysfs: int


class Part:
    """One subsystem's share of the world. It is made when a step first asks for it."""

    def __init__(self, world: "World") -> None:
        self.world, self.program = world, world.program

    def look(self) -> None:
        """After each step."""

    def drain(self) -> None:
        """Several times after the last step: take what waits."""

    def conclude(self) -> None:
        """Once all has drained."""

    def close(self) -> None:
        """At the very end."""


_Part = TypeVar("_Part", bound=Part)


class World:
    def __init__(self) -> None:
        self.program = Program()
        self.step = 0
        self.operation = "start"
        self.checks: list[tuple[int, Check]] = []
        self.starts: list[int] = []
        """The number of each step's first call."""
        self.licences: set[Licence] = set()
        self.parts: dict[type[Part], Any] = {}
        self.namespaces: list[Namespace] = []
        self.places: dict[str, Namespace] = {}
        """Where each device is that has been made."""
        self.layer3: set[str] = set()
        self.flows: dict[tuple[object, ...], Flow] = {}
        self.home = self.new_namespace()

    def part(self, kind: type[_Part]) -> _Part:
        if kind not in self.parts:
            self.parts[kind] = kind(self)
        found: _Part = self.parts[kind]
        return found

    def place(self, device: str) -> Namespace:
        return self.places.get(device, self.home)

    def check(self, check: Check) -> None:
        """It is called, in turn, once the program has run."""
        self.checks.append((self.step, check))

    def returns(self, *calls: int, data: bool = False) -> None:
        """What these calls return is compared between the kernels."""
        name = f"result of {self.operation}"

        def check(reading: Reading) -> None:
            replies = [reply for call in calls for reply in reading.replies[call]]
            shown = [r.status + f" {r.data.hex()}".rstrip("0 ") * data for r in replies]
            reading.see(name, summarised(shown))

        self.check(check)

    def new_namespace(self) -> Namespace:
        first = 40 + 10 * len(self.namespaces)
        new, call = Namespace(*range(first, first + 6)), self.program.call
        if not self.namespaces:
            call("unshare", _NEW_MOUNTS)
            call("mount", "", "/", "", _PRIVATE)
        call("unshare", _NEW_NET)
        call("openat", HERE, "/proc/thread-self/ns/net", os.O_RDONLY, keep_as=new.itself)
        call("mount", "sysfs", "/sys", "sysfs")
        call("openat", HERE, "/sys/class/net", os.O_RDONLY, keep_as=new.sysfs)
        # Its announcements would come at random times.
        self.write_file(HERE, "/proc/sys/net/ipv6/conf/default/disable_ipv6", 1)
        raw = socket.SOCK_RAW | socket.SOCK_NONBLOCK
        call("socket", socket.AF_NETLINK, raw, 0, keep_as=new.route)
        call("socket", socket.AF_NETLINK, raw, 16, keep_as=new.generic)
        call("socket", socket.AF_PACKET, raw, 0, keep_as=new.sender)
        call("socket", socket.AF_PACKET, raw, socket.htons(3), keep_as=new.receiver)
        for fd, option in ((new.sender, _SNDBUFFORCE), (new.receiver, _RCVBUFFORCE)):
            self.set_option(fd, socket.SOL_SOCKET, option, 1 << 28)
            self.set_option(fd, _SOL_PACKET, _PACKET_VNET_HDR, 1)
        self.set_option(new.receiver, _SOL_PACKET, _IGNORE_OUTGOING, 1)
        self.namespaces.append(new)
        call("setns", self.namespaces[0].itself, _NEW_NET)
        return new

    def set_option(self, fd: int, level: int, option: int, value: int) -> None:
        self.program.call("setsockopt", fd, level, option, netlink.u32(value), 4)

    def write_file(self, folder: int, path: str, value: object) -> int:
        self.program.call("openat", folder, path, os.O_WRONLY, keep_as=SCRATCH)
        written = self.program.call("write", SCRATCH, str(value), len(str(value)))
        self.program.call("close", SCRATCH)
        return written

    def read_file(self, folder: int, path: str) -> int:
        buffer = self.program.buffer
        self.program.call("openat", folder, path, os.O_RDONLY, keep_as=SCRATCH)
        read = self.program.call("read", SCRATCH, buffer, 4096, reply=(buffer, 0), reads=True)
        self.program.call("close", SCRATCH)
        return read

    def ask(self, fd: int, message: int | bytes, length: int = 0) -> Callable[[Reading], bytes]:
        """Sends a netlink message. What is returned will give the answer."""
        self.program.call(
            "write", fd, message, length if isinstance(message, int) else len(message)
        )
        buffer = self.program.buffer
        call = self.program.call(
            "read", fd, buffer, 1 << 15, reply=(buffer, 0), reads=True, times=99
        )
        return lambda reading: b"".join(reply.data for reply in reading.replies[call])

    def order(self, device: str, kind: int, body: bytes, flags: int = 0) -> None:
        """A netlink request whose result is compared."""
        answer = self.ask(
            self.place(device).route, netlink.message(kind, flags | netlink.ACK, body)
        )
        name = f"result of {self.operation}"
        self.check(lambda reading: reading.see(name, result_text(netlink.error(answer(reading)))))

    def ethtool(self, device: str, request: bytes) -> int:
        address = self.program.put(request)
        name = struct.pack("=16sQ16x", device.encode(), address)
        fd = self.place(device).sender
        return self.program.call("ioctl", fd, 0x8946, name, reply=(address, len(request)))

    def packets(
        self,
        source: tuple[object, ...],
        *,
        count: int,
        size: int,
        flows: int,
        tcp: bool,
        ipv6: bool,
        offload: str,
        ethernet: bool = True,
        tag: bool = False,
    ) -> Iterator[tuple[Flow, Offload, bytes]]:
        """In bursts of each flow in turn. Those of one `source` are to keep their flow's order."""
        size = 6000 if offload == "gso" and size < 1400 else size
        for number in range(min(count, _MOST_BYTES // size)):
            lane = number // (1 + count // 100) % flows
            key = (*source, lane, tcp, ipv6, tag, size > 1400, offload)
            flow = self.flows.setdefault(key, Flow(len(self.flows), lane, tcp, ipv6))
            yield flow, *flow.packet(size, offload, ethernet=ethernet, tag=tag)


def summarised(values: list[str]) -> str:
    """`5 x EINVAL, 60`."""
    runs: list[tuple[int, str]] = []
    for value in values:
        runs.append((runs.pop()[0] + 1 if runs and runs[-1][1] == value else 1, value))
    return ", ".join(f"{times} x {value}" if times > 1 else value for times, value in runs)
