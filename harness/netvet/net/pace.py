"""Setting a reader's pace from the sender's, so that an overload is the same on any machine."""

import math

from netvet.host.describe import describe_host
from netvet.host.memo import Memo
from netvet.net import pktgen
from netvet.net.dummy import Dummy
from netvet.net.pktgen import Traffic
from netvet.vm.guest import Guest

#: A reader is about so many times slower than its sender.
_OVERLOAD = 16
#: Paces are this many microseconds times a power of the step, so that like machines agree.
_USUAL, _STEP = 50, 4


def reader_usecs(guest: Guest, traffic: Traffic) -> int:
    """What a slow reader should spend on a packet, where pktgen sends this traffic.

    It is measured once for a machine and kept in the cache, so both kernels get the same.
    """
    machine = guest.machine
    kind = describe_host().cpu, machine.accel, machine.arch.name, machine.instrumented
    paces = Memo("pace", *kind, traffic.size, traffic.usecs_apart)
    if paces.get() is None:
        steps = round(math.log(_OVERLOAD * _sender_usecs(guest, traffic) / _USUAL, _STEP))
        paces.keep(max(round(_USUAL * _STEP**steps), 1))
    return int(paces.get())


def _sender_usecs(guest: Guest, traffic: Traffic) -> float:
    def tenth_of_a_second(dummy: Dummy) -> float:
        with pktgen.sending(dummy, traffic=traffic) as sent:
            guest.sleep(0.1)
        return sent.usecs / sent.offered

    with Dummy(guest) as dummy:
        return min(tenth_of_a_second(dummy) for _ in range(3))
