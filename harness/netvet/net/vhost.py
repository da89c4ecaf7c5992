"""A tap that vhost-net serves to a nested guest."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from netvet.model.kernel import Kernel
from netvet.net import counters, xdp
from netvet.net.link import (
    LOCAL_IP,
    LOCAL_MAC,
    PEER_IP,
    PEER_MAC,
    Count,
    Link,
    bring_up,
    neighbour,
    without_ipv6,
)
from netvet.net.tap import backpressure_flag
from netvet.vm.errors import ConditionMissed, Stall
from netvet.vm.guest import Accel, Guest
from netvet.vm.nested import start_nested


class VhostTap(Link):
    """`vnet0` in the outer guest, and `guest`, the nested one, whose `eth0` is its far end.

    The `nested` fixture returns one that is booted and pinned. `backpressure_flag` is as for `Tap`.
    """

    card = "eth0"
    ring = 500
    guest: Guest

    def __init__(self, outer: Guest) -> None:
        super().__init__(outer, "vnet0")
        self.backpressure_flag = False
        if outer.machine.instrumented:  # The sender is too slow there to fill a long ring.
            self.ring = 64
        self._outer = outer
        self._xdp_count: Callable[[], Count] | None = None

    def boot(self, kernel: Kernel, *, queues: int, iommu: bool, accel: Accel | None) -> None:
        self.guest, created = start_nested(
            self._outer,
            kernel,
            tap=self.name,
            mac=PEER_MAC,
            queues=queues,
            iommu=iommu,
            accel=accel,
        )
        self.backpressure_flag = backpressure_flag(created)
        self.guest.wait_until_booted()
        if "userspace virtio" in self.guest.console.recent:
            raise ConditionMissed("QEMU could not start vhost-net", trace=self.guest.console.tail())
        group = f"/sys/class/net/{self.card}/device/../iommu_group/type"
        if iommu and not self.guest.run("@read", group, check=False).stdout.startswith("DMA"):
            raise ConditionMissed("the nested guest's card is not behind the IOMMU")
        self.shell.run("ip", "link", "set", self.name, "address", LOCAL_MAC, "txqlen", self.ring)
        bring_up(self.shell, self.name, LOCAL_IP, neighbour(self.name, PEER_IP, PEER_MAC))
        without_ipv6(self.guest, self.card)
        self.guest.run("@up", self.card, PEER_IP, LOCAL_IP, LOCAL_MAC)

    def pin(self, *, vcpu: int, vhost: int) -> None:
        """Move the nested guest's CPUs and vhost-net's threads to these CPUs of the outer guest."""
        if not self.shell.pin_threads("vhost-", vhost):
            raise ConditionMissed("there is no vhost thread, so vhost-net is not in use")
        if not self.shell.pin_threads("CPU ", vcpu):
            raise ConditionMissed("the nested guest's vCPU threads were not found")

    def shut_down(self) -> None:
        """Also waits for the tap to go, as its removal is under test too."""
        self.guest.close()
        index = f"/sys/class/net/{self.name}/ifindex"
        if not self.shell.wait_for(lambda: self.shell.run("@read", index, check=False).status, 30):
            stuck = f"{self.name} did not go away after its QEMU was killed"
            raise Stall(stuck, signature=stuck)

    @contextmanager
    def xdp_drop(self) -> Iterator[None]:
        """Within the block, the nested guest's driver counts and drops every packet."""
        with xdp.attached(self.guest, self.card) as self._xdp_count:
            yield
        self._xdp_count = None

    def received(self) -> Count:
        """What `xdp_drop` has counted or, outside it, UDP that found no socket in `guest`."""
        if self._xdp_count:
            return self._xdp_count()
        return Count(counters.snmp(self.guest, "Udp", "NoPorts"), time.monotonic_ns())
