"""Instructions per packet, in a guest whose clock counts instructions."""

from collections.abc import Callable

from netvet.vm.errors import MeasurementError
from netvet.vm.guest import Guest

SHORT, LONG = 2_000, 12_000


def instructions_per_packet(guest: Guest, nanoseconds_for: Callable[[int], int]) -> float:
    """`nanoseconds_for(n)` moves n packets and returns the time on the guest's clock.

    The guest must not idle in that time. A short run is subtracted from a long one, which
    cancels the cost of starting and stopping; a first one warms the allocators. Other work of
    the guest's can only add to a run, so each counts with the least of three.
    """
    if not guest.machine.counted:
        raise MeasurementError("counting instructions needs @pytest.mark.counted on the scenario")
    nanoseconds_for(LONG)
    short, long = (min(nanoseconds_for(size) for _ in range(3)) for size in (SHORT, LONG))
    if long <= short:
        raise MeasurementError(f"{LONG} packets took {long} ns, and {SHORT} took {short} ns")
    return (long - short) / (LONG - SHORT)
