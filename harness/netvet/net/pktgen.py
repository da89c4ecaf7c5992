"""pktgen, always through the qdisc. What it calls sent is only offered: count at the receiver."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from netvet.net.link import PEER_IP, PEER_MAC, Link
from netvet.net.udp import PORT
from netvet.vm.errors import MeasurementError
from netvet.vm.shell import Shell

_PROC = "/proc/net/pktgen"
_RESULT = re.compile(
    r"^Result: OK: (\d+)\(c\d+\+d\d+\) usec, (\d+) \(\d+byte,-?\d+frags\)\s+"
    r"\d+pps \d+Mb/sec \(\d+bps\) errors: (\d+)\s*$",
    re.MULTILINE,
)
#: More packets than wait in a qdisc while two senders contend for it.
_STANDING = 200
_UNDER_WAY = re.compile(r"(pkts-sofar|errors): [1-9]")


@dataclass(frozen=True)
class Traffic:
    """The UDP packets that pktgen makes."""

    size: int = 64
    """Of the frame. With IPv6 it is 78 at least."""
    ipv6: bool = False
    flows: int = 1
    usecs_apart: int = 0
    """With 0, as fast as it can."""


_SMALL = Traffic()


@dataclass
class Sent:
    """What the senders offered, and for how many microseconds they ran."""

    offered: int = 0
    """Every packet handed to the qdisc, whether or not it took it."""
    usecs: int = 0


@dataclass(frozen=True)
class Flood:
    """Where each offered packet went."""

    offered: int
    received: int
    ring_drops: int
    qdisc_drops: int
    received_pps: float
    """While the senders ran."""
    excess: int
    """How far the receiver was behind when they stopped, drops included."""
    requeues: int = 0
    """How often the qdisc met a stopped queue."""
    waited: bool = False
    """A queue was seen to stand in the qdisc."""

    def filled(self, ring: int) -> bool:
        """Whether a ring of this size was full at some time, even if the receiver caught up."""
        return bool(self.ring_drops or self.requeues or self.waited) or self.excess > ring


def parse_result(text: str) -> Sent:
    """The totals in a device's file under /proc/net/pktgen."""
    found = _RESULT.search(text)
    if not found:
        raise MeasurementError("pktgen gave no result", trace=text[-2000:])
    usecs, accepted, refused = map(int, found.groups())
    if not accepted + refused:
        raise MeasurementError("pktgen sent nothing", trace=text[-2000:])
    return Sent(accepted + refused, usecs)


def _control(shell: Shell, file: str, *orders: str) -> None:
    """pktgen refuses some orders with an errno, and others only in its Result line."""
    states = shell.run("@control", f"{_PROC}/{file}", *orders).stdout.split("\f")
    for order, state in zip(orders, states, strict=False):
        if not re.search(r"^Result: OK", state, re.MULTILINE):
            raise MeasurementError(f'pktgen refused "{order}"', trace=state)


def _add_thread(link: Link, cpu: int, count: int, traffic: Traffic) -> str:
    device = f"{link.name}@{cpu}"
    _control(link.shell, f"kpktgend_{cpu}", "rem_device_all", f"add_device {device}")
    _control(
        link.shell,
        device,
        "xmit_mode queue_xmit",
        # A shared packet would be sent again while it is still in the qdisc.
        "flag !SHARED",
        "flag NO_TIMESTAMP",
        f"count {count}",
        *[f"delay {traffic.usecs_apart * 1000}"] * bool(traffic.usecs_apart),
        f"pkt_size {max(traffic.size, 78 * traffic.ipv6)}",
        *(("dst6 2001:2::2", "src6 2001:2::1") if traffic.ipv6 else (f"dst {PEER_IP}",)),
        f"udp_src_max {PORT + traffic.flows - 1 + (traffic.flows > 1)}",
        f"dst_mac {PEER_MAC}",
    )
    return device


def _shows(shell: Shell, file: str, pattern: re.Pattern[str]) -> bool:
    return bool(pattern.search(shell.read(file)))


def _collect(shell: Shell, devices: list[str]) -> Sent:
    results = []
    for device in devices:
        # A thread writes its result a moment after it is told to stop.
        file = f"{_PROC}/{device}"
        shell.wait_for(partial(_shows, shell, file, _RESULT))
        results.append(parse_result(shell.read(file)))
    shell.write(f"{_PROC}/pgctrl", "reset\n")
    return Sent(sum(r.offered for r in results), max(r.usecs for r in results))


def send(link: Link, packets: int, traffic: Traffic = _SMALL) -> Sent:
    """Send exactly so many UDP packets to PEER_IP, from CPU 0."""
    device = _add_thread(link, 0, packets, traffic)
    link.shell.run("@metered-write", f"{_PROC}/pgctrl", input="start\n", timeout=120)
    sent = _collect(link.shell, [device])
    if sent.offered != packets:
        raise MeasurementError(f"pktgen offered {sent.offered} packets and not {packets}")
    return sent


@contextmanager
def sending(link: Link, *, threads: int = 1, traffic: Traffic = _SMALL) -> Iterator[Sent]:
    """Flood from CPUs 0 and up for as long as the block runs. The totals are known after it."""
    shell, total = link.shell, Sent()
    devices = [_add_thread(link, cpu, 0, traffic) for cpu in range(threads)]
    with shell.start("@write", f"{_PROC}/pgctrl") as started:
        started.feed(b"start\n")
        started.feed(b"")
        shell.wait_for(partial(_shows, shell, f"{_PROC}/{devices[-1]}", _UNDER_WAY))
        yield total
        if not started.running:
            started.wait()
            raise MeasurementError(f"pktgen stopped early; did {link.name} lose its carrier?")
        shell.write(f"{_PROC}/pgctrl", "stop\n")
        started.wait()
    sent = _collect(shell, devices)
    total.offered, total.usecs = sent.offered, sent.usecs


def flood(
    link: Link,
    *,
    threads: int = 1,
    seconds: float = 1,
    traffic: Traffic = _SMALL,
    until_full: bool = False,
) -> Flood:
    """Flood a quiet link, let it drain, and check that the packets add up.

    With `until_full` it goes on for up to 10 s more, until the ring has dropped or pushed back.
    """
    # When senders contend, recent kernels drop above this limit, and no counter says so.
    link.shell.run("@write", "/proc/sys/net/core/qdisc_max_burst", input="100000", check=False)
    before = link.received(), link.statistic("tx_dropped"), link.qdisc()
    waited = False

    def was_full() -> bool:
        nonlocal waited
        waited = waited or link.qdisc().queued > _STANDING
        return waited or link.statistic("tx_dropped") > before[1]

    with sending(link, threads=threads, traffic=traffic) as sent:
        first = link.received()
        link.shell.sleep(seconds)
        link.shell.wait_for(lambda: not until_full or was_full(), 10)
        last = link.received()
    behind = sent.offered - (link.received().packets - before[0].packets)
    for _ in range(5):
        link.drain()
        received = link.received().packets - before[0].packets
        ring_drops = link.statistic("tx_dropped") - before[1]
        qdisc = link.qdisc()
        qdisc_drops = qdisc.drops - before[2].drops
        missing = sent.offered - received - ring_drops - qdisc_drops
        if missing <= 0:
            break
        link.shell.sleep(0.5)
    if missing:
        link.assert_still_transmits()
        raise MeasurementError(
            f"the packets do not add up: {sent.offered} offered, but {received} received, "
            f"{ring_drops} dropped by {link.name} and {qdisc_drops} by its qdisc"
        )
    rate, requeues = last.rate_since(first), qdisc.requeues - before[2].requeues
    return Flood(sent.offered, received, ring_drops, qdisc_drops, rate, behind, requeues, waited)
