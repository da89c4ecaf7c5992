from collections.abc import Callable
from contextlib import nullcontext

import pytest

from netvet.net import udp, xdp
from netvet.net.link import ASKS_TO_QUEUE, PEER_IP
from netvet.net.veth import Veth
from netvet.plugin.record import Record
from netvet.scenarios.files import QDISC, VETH
from netvet.vm.guest import Guest
from netvet.vm.shell import Shell, Word


def replace_qdisc(veth: Veth) -> None:
    veth.set_qdisc("fq_codel")
    # A queue that is stopped when its qdisc goes stays so until the poll ends.
    with veth.guest.provokes(ASKS_TO_QUEUE):
        veth.set_qdisc("noqueue")
        veth.set_qdisc("sfq")


def ethtool(veth: Veth, shell: Shell, *args: Word) -> None:
    """On NAPI's CPU, so that no poll is under way which would wake the queue by luck."""
    shell.run("ethtool", *args, cpu=veth.napi_cpu)


def toggle_gro(veth: Veth) -> None:
    for state in ("off", "on"):
        ethtool(veth, veth.peer, "-K", veth.peer_name, "gro", state)


def toggle_xdp(veth: Veth) -> None:
    with xdp.attached(veth.peer, veth.peer_name, "pass"):
        veth.peer.sleep(0.1)


def unequal_queues(veth: Veth) -> None:
    ethtool(veth, veth.peer, "-L", veth.peer_name, "rx", 1)


def shrink_and_grow(veth: Veth) -> None:
    for _ in range(3):
        ethtool(veth, veth.shell, "-L", veth.name, "tx", 1)
        # Long enough for the unused queue's ring to empty, after which no poll will wake it.
        veth.shell.sleep(0.4)
        ethtool(veth, veth.shell, "-L", veth.name, "tx", 2)
        veth.shell.sleep(0.2)


def delete_peer(veth: Veth) -> None:
    veth.delete()
    veth.connect()
    veth.set_qdisc("pfifo")


ACTIONS: dict[str, Callable[[Veth], None]] = {
    "qdisc": replace_qdisc,
    "gro": toggle_gro,
    "xdp": toggle_xdp,
    "unequal": unequal_queues,
    "delete": delete_peer,
    "channels": shrink_and_grow,
}


@pytest.mark.touches(*VETH, *QDISC)
@pytest.mark.parametrize("action", list(ACTIONS))
def test_veth_reconfigure(guest: Guest, record: Record, action: str, *, qdisc: str = "mq") -> None:
    """Change a two-queue pair while a queue is stopped: does traffic still flow?"""
    with Veth(guest, queues=2) as veth:
        # A qdisc for each queue, so that both are stopped and not only the first to fill.
        veth.set_qdisc(qdisc)
        veth.slow_consumer(rules=3000)
        ready = xdp.preloaded(veth.peer, "pass") if action == "xdp" else nullcontext()
        with ready, udp.flood(guest, PEER_IP, flows=16):
            stopped = veth.fills(lambda: veth.qdisc().queued)
            ACTIONS[action](veth)
        veth.assert_still_transmits()

    record.reached(stopped, "a queue was stopped")
