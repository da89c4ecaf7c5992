"""A tap or tun device with a reader."""

import json
from typing import Self

from netvet.net.link import LOCAL_IP, RELAY_TIMEOUT, Count, Link, bring_up
from netvet.vm.errors import ConditionMissed
from netvet.vm.guest import Guest


def backpressure_flag(created: str) -> bool:
    """Whether IFF_BACKPRESSURE is on, from what `@tap` says. It is wherever it is offered."""
    flags = json.loads(created)
    if flags["backpressure_offered"] and not flags["backpressure_on"]:
        raise ConditionMissed("the kernel offers IFF_BACKPRESSURE, but setting it had no effect")
    return bool(flags["backpressure_on"])


class Tap(Link):
    """Exists within its `with` block. Its reader runs on the guest's last CPU, once started.

    The device is `tap0`, or `tun0` with `layer3`, and each of its `queues` has a ring of `ring`
    packets. Nothing is read before `read_slowly` or `take`. The reader of a tun answers pings to
    PEER_IP. `backpressure_flag` says whether the kernel has IFF_BACKPRESSURE, which is then set.
    """

    def __init__(
        self, guest: Guest, *, qdisc: str, ring: int = 500, queues: int = 1, layer3: bool = False
    ) -> None:
        super().__init__(guest, "tun0" if layer3 else "tap0")
        self.ring = ring
        self.probe_flows = min(self.probe_flows, ring // 2)
        self.backpressure_flag = False
        self._qdisc = qdisc
        self._command: tuple[str, ...] = ("@tap", self.name, self.name[:3], str(queues))
        self._cpu = guest.last_cpu

    def __enter__(self) -> Self:
        self._reader = self.shell.start(*self._command, cpu=self._cpu)
        self.backpressure_flag = backpressure_flag(self._reader.read_line())
        bring_up(
            self.shell, self.name, LOCAL_IP, f"link set {self.name} arp off txqlen {self.ring}"
        )
        self.set_qdisc(self._qdisc)
        return self

    def __exit__(self, *error: object) -> None:
        self.shell.watch.leaving()
        self._reader.__exit__(*error)

    def read_slowly(self, *, usecs: int = 100) -> None:
        """From now on read every queue, spending so long on each packet."""
        self._reader.ask(f"read {usecs}")

    def take(self, packets: int) -> Count:
        """Read so many packets at full speed. `ns` is the time that it took."""
        return Count(**self._reader.ask(f"take {packets}"))

    def give(self, packets: int) -> Count:
        """Write so many small packets to a tap, which the stack drops at once. `ns` likewise."""
        return Count(**self._reader.ask(f"give {packets}"))

    def relay(self, packets: int) -> None:
        """Send so many packets from CPU 0, each once the reader has read the one before."""
        self._reader.ask(f"relay {packets}", timeout=RELAY_TIMEOUT)

    def read_first(self) -> None:
        """From now on, `take` runs before any ordinary thread."""
        self._reader.ask("first")

    def received(self) -> Count:
        """The packets that the reader has read."""
        return Count(**self._reader.ask("count"))

    def detach(self, queue: int) -> None:
        """Take a queue off a device that has several. They count from 0, as they were opened."""
        self._reader.ask(f"detach {queue}")

    def attach(self, queue: int) -> None:
        """Put a detached queue back, as the device's last. It keeps its number here."""
        self._reader.ask(f"attach {queue}")


class VhostRings(Tap):
    """A tap whose `take` and `give` go through vhost-net's rings, with no nested guest.

    It has one queue, and cannot `read_slowly`.
    """

    def __init__(self, guest: Guest, *, qdisc: str, ring: int = 500) -> None:
        super().__init__(guest, qdisc=qdisc, ring=ring)
        self._command = ("@vhost", self.name)
