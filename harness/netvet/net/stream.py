"""TCP whose cost can be counted: one thread is both ends, and moves whole segments."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from netvet.net.link import LOCAL_IP, LOCAL_MAC, PEER_IP, PEER_MAC, bring_up, ip, neighbour
from netvet.net.veth import Veth
from netvet.vm.shell import Job, Shell

#: Moves so many segments, and returns the nanoseconds that it took.
Mover = Callable[[int], int]


@contextmanager
def over_veth(veth: Veth) -> Iterator[Mover]:
    """From `veth0` to the peer's namespace."""
    with (
        veth.shell.start("@stream", veth.peer.netns, PEER_IP) as ends,
        _connected(veth.shell, ends) as move,
    ):
        yield move


@contextmanager
def over_taps(shell: Shell, *, gso: bool = True) -> Iterator[Mover]:
    """Out of `tap0` and into `tap1` in another namespace, with virtio headers, as a VPN does."""
    with (
        shell.namespace("peer") as peer,
        shell.start("@stream", peer.netns, PEER_IP, "tap0", "tap1", int(gso)) as ends,
    ):
        ends.read_line()
        ends.ask("count")
        for place, name, own, far in (
            (shell, "tap0", (LOCAL_IP, LOCAL_MAC), (PEER_IP, PEER_MAC)),
            (peer, "tap1", (PEER_IP, PEER_MAC), (LOCAL_IP, LOCAL_MAC)),
        ):
            ip(place, f"link set {name} address {own[1]}")
            bring_up(place, name, own[0], neighbour(name, *far))
        with _connected(shell, ends) as move:
            yield move


@contextmanager
def _connected(shell: Shell, ends: Job) -> Iterator[Mover]:
    # The guest's clock leaps between two orders.
    with (
        shell.sysctl("net.ipv4.tcp_slow_start_after_idle", 0),
        shell.sysctl("net.ipv4.tcp_congestion_control", "reno"),
    ):
        ends.ask("connect")
        yield lambda segments: int(ends.ask(f"send {segments}")["ns"])
        shell.watch.leaving()
