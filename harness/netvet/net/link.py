"""A network device in a guest: its qdisc, its counters, and whether traffic still flows."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from netvet.net import udp
from netvet.vm.errors import MeasurementError, Stall
from netvet.vm.shell import Shell, Word

#: Addresses from the range set aside for benchmarks (RFC 2544). Each link has both ends to itself.
LOCAL_IP, PEER_IP = "198.18.0.1", "198.18.0.2"
LOCAL_MAC, PEER_MAC = "02:00:00:00:00:01", "02:00:00:00:00:02"

#: The kernel's words for a packet that meets a stopped queue and has no qdisc to wait in.
ASKS_TO_QUEUE = "asks to queue packet"

#: Two CPUs that take turns are slow where they must share one of the host's.
RELAY_TIMEOUT = 120

_STALLED_AFTER = 3


@dataclass(frozen=True)
class Count:
    """Packets so far, and the time when they were counted."""

    packets: int
    ns: int

    def rate_since(self, earlier: "Count") -> float:
        """Packets a second between two counts. No packet at all is a stall."""
        if self.packets <= earlier.packets:
            raise Stall("the receiver got no packet while the sender ran", signature="no traffic")
        return (self.packets - earlier.packets) / (self.ns - earlier.ns) * 1e9


@dataclass(frozen=True)
class QdiscStats:
    """The root qdisc. `drops` and `requeues` are totals; `queued` packets wait in it now."""

    kind: str
    drops: int
    requeues: int
    queued: int


def ip(shell: Shell, *commands: str) -> None:
    """Several `ip` commands for the price of one."""
    shell.run("ip", "-batch", "-", input="".join(f"{command}\n" for command in commands))


def without_ipv6(shell: Shell, name: str) -> None:
    """Turn IPv6 off on a device, as its announcements would enter the packet counts."""
    shell.write(f"/proc/sys/net/ipv6/conf/{name}/disable_ipv6", "1")


def bring_up(shell: Shell, name: str, address: str, *commands: str) -> None:
    """Give a device a /24 address, set it up without IPv6, and run more `ip` commands."""
    without_ipv6(shell, name)
    ip(shell, f"address add {address}/24 dev {name}", f"link set {name} up", *commands)


def neighbour(name: str, address: str, mac: str) -> str:
    """The `ip` command for a permanent neighbour entry. A flood would drown ARP."""
    return f"neighbour replace {address} lladdr {mac} dev {name} nud permanent"


class Link(ABC):
    """The sending end of a path, at LOCAL_IP, with a receiver that counts at PEER_IP.

    Its attributes `name` and `shell` are the device's name and the namespace that it is in.
    """

    #: One packet each, sent at once: enough to reach every queue, few enough to fit any ring.
    probe_flows = 32

    def __init__(self, shell: Shell, name: str) -> None:
        self.shell = shell
        self.name = name

    @abstractmethod
    def received(self) -> Count:
        """What has reached the receiver."""

    def set_qdisc(self, kind: str, *options: Word) -> None:
        """Replace the root qdisc. `options` are tc's words, such as `"limit", 100`."""
        self.shell.run("tc", "qdisc", "replace", "dev", self.name, "root", kind, *options)
        if (installed := self.qdisc().kind) != kind:
            raise MeasurementError(f"asked for {kind} on {self.name}, but it has {installed}")

    def qdisc(self) -> QdiscStats:
        """The root qdisc's kind and counters."""
        return QdiscStats(**self.shell.json("@qdisc", self.name))

    def statistic(self, name: str) -> int:
        """A counter in the device's `statistics` folder in sysfs, such as `tx_dropped`."""
        return int(self.shell.read(f"/sys/class/net/{self.name}/statistics/{name}"))

    def fills(self, full: Callable[[], object]) -> bool:
        """While a flood runs, wait until `full` holds. False if it never does."""
        return self.shell.wait_for(full)

    def drain(self) -> None:
        """Wait until nothing is queued or arriving. The senders must have stopped."""
        now = self.shell.watch.now
        state, since = None, now()
        deadline = since + 60 * self.shell.slowness
        while True:
            asked = now()
            queued, received = self.qdisc().queued, self.received().packets
            if asked > deadline:
                endless = f"{self.name} keeps delivering packets after the senders stopped"
                raise Stall(endless, signature=endless)
            if (queued, received) != state:
                state, since = (queued, received), now()
            elif not queued:
                return
            elif asked - since > _STALLED_AFTER:
                raise Stall(
                    f"{self.name} has stalled: {queued} packets wait in its qdisc "
                    f"and none has arrived for {_STALLED_AFTER} s, after {received} did",
                    signature=f"{self.name} has stalled",
                    trace=self.shell.watch.state(),
                )
            self.shell.sleep(0.05)

    def assert_still_transmits(self) -> None:
        """End the trial as a stall unless the backlog clears and new packets arrive."""
        self.drain()
        before = self.received().packets
        udp.send(self.shell, PEER_IP, packets=self.probe_flows, flows=self.probe_flows)
        expected = before + self.probe_flows
        if not self.shell.wait_for(lambda: self.received().packets >= expected, _STALLED_AFTER):
            arrived = self.received().packets - before
            raise Stall(
                f"{self.name} has stalled: {arrived} of {self.probe_flows} new packets arrived",
                signature=f"{self.name} has stalled",
                trace=self.shell.watch.state(),
            )
