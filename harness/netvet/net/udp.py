"""UDP through the whole stack. Unlike pktgen it suits a layer-3 tun, and outlasts a link flap."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from netvet.vm.shell import Job, Shell

#: The discard port, which is also pktgen's default.
PORT = 9


@dataclass
class Flood:
    """What `flood` yields."""

    sent: int = 0
    """Packets that the stack accepted; known once the flood has ended."""


def _sent(output: str) -> int:
    return int(json.loads(output.splitlines()[-1])["packets"])


def send(shell: Shell, address: str, *, packets: int, flows: int = 1, size: int = 18) -> int:
    """Send so many packets with `size` bytes of payload. Returns how many the stack accepted."""
    return _sent(shell.run("@udp-send", address, PORT, size, flows, packets, 0).stdout)


@contextmanager
def flood(
    shell: Shell,
    address: str,
    *,
    flows: int = 1,
    size: int = 18,
    cpu: int = 0,
    usecs_apart: int = 0,
) -> Iterator[Flood]:
    """Send for as long as the block runs, at full speed unless `usecs_apart` is given."""
    result = Flood()
    with shell.start("@udp-send", address, PORT, size, flows, 0, usecs_apart, cpu=cpu) as sender:
        sender.read_line()
        yield result
        result.sent = _sent(sender.stop().stdout)


def sink(shell: Shell, *, cpu: int | None = None) -> Job:
    """A receiver on PORT, for a `with` block. `Count(**job.ask("count"))` is what it has got."""
    job = shell.start("@udp-sink", PORT, cpu=cpu)
    job.ask("count")
    return job
