from collections.abc import Callable
from contextlib import ExitStack

import pytest

from netvet.net import udp
from netvet.net.link import ASKS_TO_QUEUE, PEER_IP, ip
from netvet.net.tap import Tap
from netvet.plugin.record import Record
from netvet.scenarios.files import QDISC, TUN
from netvet.vm.guest import Guest

Change = Callable[[Tap], None]

#: Each action's changes. Each is made under load and checked alone, as the next might mend it.
ACTIONS: dict[str, list[Change]] = {
    "detach": [
        lambda tap: tap.detach(0),
        lambda tap: tap.attach(0),
        # Below one qdisc only the first queue to fill is stopped, and here each is.
        lambda tap: tap.set_qdisc("mq"),
        # Queue 0 is now the last, and leaves no gap. Queue 1 leaves one, which the last fills.
        lambda tap: tap.detach(0),
        lambda tap: tap.attach(0),
        lambda tap: tap.detach(1),
        lambda tap: tap.attach(1),
    ],
    "resize": [
        lambda tap: ip(tap.shell, f"link set {tap.name} txqlen 40"),
        lambda tap: ip(tap.shell, f"link set {tap.name} txqlen 300"),
    ],
    "qdisc": [
        lambda tap: tap.set_qdisc("sfq"),
        lambda tap: tap.set_qdisc("noqueue"),
    ],
    "link": [lambda tap: ip(tap.shell, f"link set {tap.name} down", f"link set {tap.name} up")],
}


def change_under_load(tap: Tap, change: Change) -> bool:
    """Returns whether a ring was full at the time."""
    tap.read_slowly(usecs=2000)
    dropped = tap.statistic("tx_dropped")
    with udp.flood(tap.shell, PEER_IP, flows=16):
        full = tap.shell.wait_for(
            lambda: tap.statistic("tx_dropped") > dropped or tap.qdisc().queued
        )
        change(tap)
        tap.shell.sleep(0.1)
    tap.read_slowly(usecs=0)
    tap.assert_still_transmits()
    return full


@pytest.mark.touches(*TUN, *QDISC)
@pytest.mark.parametrize("action", list(ACTIONS))
def test_tap_reconfigure(
    guest: Guest, record: Record, action: str, *, qdisc: str = "pfifo", queues: int = 2
) -> None:
    """Change a multiqueue tap while its rings are full: does traffic still flow?"""
    with Tap(guest, qdisc=qdisc, ring=100, queues=queues) as tap, ExitStack() as expecting:
        # A queue that is stopped when its qdisc goes stays so until the reader has made room.
        said = expecting.enter_context(guest.provokes(ASKS_TO_QUEUE)) if action == "qdisc" else []
        record.fact("backpressure_flag", tap.backpressure_flag)
        for change in ACTIONS[action]:
            record.reached(change_under_load(tap, change), "a ring was full")

    record.fact("asked_to_queue", bool(said))
