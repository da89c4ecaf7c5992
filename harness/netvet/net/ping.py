"""ping, read from its single replies: its summary hides the tail and counts duplicates."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from netvet.vm.errors import MeasurementError
from netvet.vm.shell import Shell

_REPLY = re.compile(r"bytes from .* icmp_seq=(\d+) .*time=(\d+(?:\.\d+)?) ms\s*$", re.MULTILINE)
_SUMMARY = re.compile(r"^(\d+) packets transmitted, (\d+) received.*time (\d+)ms", re.MULTILINE)


@dataclass(frozen=True)
class Pings:
    """The replies to `sent` requests."""

    sent: int
    replies: dict[int, float]
    """Sequence number -> round-trip time in ms. Never empty."""
    interval_ms: float
    """As it turned out, which may be longer than was asked."""

    @property
    def loss(self) -> float:
        """The share of requests with no reply, from 0 to 1."""
        return 1 - len(self.replies) / self.sent

    @property
    def rtts(self) -> list[float]:
        """The round-trip times in ms."""
        return list(self.replies.values())

    @property
    def waits(self) -> list[float]:
        """For each request, the ms until it or a later one was answered.

        That is the delay of a client that asks again at every interval, so a lost
        request counts as a delay, where `rtts` would leave it out.
        """
        waits, wait = [], math.inf
        for number in range(max(self.replies), 0, -1):
            wait = min(wait + self.interval_ms, self.replies.get(number, math.inf))
            waits.append(wait)
        return waits


def percentile(values: Sequence[float], percent: float) -> float:
    """The percentile from 0 to 100, by nearest rank, so always one of the values."""
    return sorted(values)[max(math.ceil(len(values) * percent / 100) - 1, 0)]


def parse(output: str) -> Pings:
    """The replies in what `ping` printed."""
    summary = _SUMMARY.search(output)
    if not summary:
        raise MeasurementError("ping printed no summary", trace=output[-2000:])
    sent, received, total_ms = map(int, summary.groups())
    replies = {int(number): float(ms) for number, ms in _REPLY.findall(output)}
    if not received:
        raise MeasurementError(f"none of {sent} pings was answered", trace=output[-2000:])
    if len(replies) != received or received > sent:
        raise MeasurementError(
            f"ping counts {received} replies but timed {len(replies)}", trace=output[-2000:]
        )
    return Pings(sent, replies, total_ms / max(sent - 1, 1))


def ping(
    shell: Shell, address: str, *, count: int, interval: float, cpu: int | None = None
) -> Pings:
    """Send `count` requests, `interval` seconds apart. No reply at all is an error."""
    done = shell.run(
        *("ping", "-n", "-c", count, "-i", interval, "-W", 2, address),
        cpu=cpu,
        timeout=30 + count * interval,
        check=False,
    )
    return parse(done.stdout + done.stderr)
