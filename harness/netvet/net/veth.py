"""A veth pair whose packets pass through the peer's ring, and a consumer that can be slowed."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Self

from netvet.net import counters
from netvet.net.link import (
    LOCAL_IP,
    LOCAL_MAC,
    PEER_IP,
    PEER_MAC,
    Count,
    Link,
    bring_up,
    ip,
    neighbour,
)
from netvet.vm.errors import ConditionMissed, MeasurementError
from netvet.vm.guest import Guest


class Veth(Link):
    """`veth0` here and `veth1` in the namespace `peer`, within its `with` block.

    TSO off at the sender and GRO on at the receiver put every packet on the ring. With
    `threaded`, the ring's NAPI runs on the guest's last CPU. The attribute `peer` is the
    namespace's `Shell`. There is no qdisc until `set_qdisc`.
    """

    peer_name = "veth1"

    def __init__(self, guest: Guest, *, queues: int = 1, threaded: bool = True) -> None:
        super().__init__(guest, "veth0")
        self.guest = guest
        self.napi_cpu = guest.last_cpu
        self._queues = queues
        self._threaded = threaded
        self._rules = 0
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        self.peer = self._cleanup.enter_context(self.shell.namespace("peer"))
        self.connect()
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self.shell.watch.leaving()
        if not error:
            self.delete()
            self._cleanup.close()

    def connect(self) -> None:
        """Create the pair. The `with` block does so; call it again after `delete`."""
        here, there = self.name, self.peer_name
        queues = f"numtxqueues {self._queues} numrxqueues {self._queues}"
        ip(
            self.shell,
            f"link add {here} address {LOCAL_MAC} {queues} type veth "
            f"peer name {there} address {PEER_MAC} {queues} netns {self.peer.netns}",
        )
        self.shell.run("ethtool", "-K", here, "tso", "off")
        self.peer.run("ethtool", "-K", there, "gro", "on")
        bring_up(self.peer, there, PEER_IP, neighbour(there, LOCAL_IP, LOCAL_MAC))
        bring_up(self.shell, here, LOCAL_IP, neighbour(here, PEER_IP, PEER_MAC))
        if self._threaded:
            self.peer.write(f"/sys/class/net/{there}/threaded", "1")
            self.pin_napi()

    def delete(self) -> None:
        """Remove the pair, from the peer's end."""
        self.peer.run("ip", "link", "delete", self.peer_name)

    def pin_napi(self) -> None:
        """Move NAPI to the last CPU. Call it after each change that makes new NAPI threads."""
        if not self.peer.pin_threads(f"napi/{self.peer_name}-", self.napi_cpu):
            raise ConditionMissed(f"{self.peer_name} has no NAPI thread")

    def slow_consumer(self, rules: int) -> None:
        """Make every packet pass so many firewall rules that do not match it."""
        table = "*filter\n" + "-A INPUT -s 198.19.0.1 -j DROP\n" * rules + "COMMIT\n"
        self.peer.run("iptables-legacy-restore", input=table, timeout=30 + rules / 100)
        self._rules = rules

    def fills(self, full: Callable[[], object]) -> bool:
        """A slow consumer that keeps up all the same gets more rules, up to 16 times as many."""
        for rules in (4 * self._rules, 16 * self._rules):
            if super().fills(full):
                return True
            self.slow_consumer(rules)
        return super().fills(full)

    def hold_napi(self, seconds: int) -> None:
        """After a poll that empties the ring, the next waits this long, as for a busy poller."""
        settings = f"/sys/class/net/{self.peer_name}"
        self.peer.write(f"{settings}/gro_flush_timeout", str(seconds * 10**9))
        self.peer.write(f"{settings}/napi_defer_hard_irqs", "1" if seconds else "0")

    def set_tx_usecs(self, usecs: int) -> bool:
        """Set ethtool's `tx-usecs`. False on a kernel whose veth has no such setting.

        It is set on both ends, since an implementation may read the sender's or the receiver's.
        """
        shown = self.shell.run("ethtool", "-c", self.name, check=False)
        if shown.status and "not supported" in shown.stderr:
            return False
        for shell, name in ((self.shell, self.name), (self.peer, self.peer_name)):
            shell.run("ethtool", "-C", name, "tx-usecs", usecs)
            now = shell.run("ethtool", "-c", name).stdout.replace("\t", " ")
            if f"tx-usecs: {usecs}\n" not in now:
                raise MeasurementError(f"tx-usecs {usecs} did not take on {name}")
        return True

    def received(self) -> Count:
        """UDP that has passed the firewall. Nothing listens, so no socket can overflow."""
        packets = counters.snmp(self.peer, "Udp", "NoPorts")
        return Count(packets, time.monotonic_ns())
