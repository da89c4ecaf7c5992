"""Instructions per packet, in a guest whose clock counts instructions."""

from collections import Counter
from collections.abc import Callable

from netvet.model.profile import ELSEWHERE, Cost, Profile
from netvet.vm.errors import MeasurementError
from netvet.vm.guest import Guest
from netvet.vm.meter import Meter

SHORT, LONG = 2_000, 12_000
#: Instructions a packet. Less than this is the guest's housekeeping.
_NOISE = 0.05


def instructions_per_packet(guest: Guest, nanoseconds_for: Callable[[int], int]) -> float:
    """`nanoseconds_for(n)` moves n packets and returns the time on the guest's clock.

    The guest must not idle in that time. A short run is subtracted from a long one, which
    cancels the cost of starting and stopping; a first one warms the allocators. Other work of
    the guest's can only add to a run, so each counts with the least of three.

    Given to `record`, the value brings along its share of each function, as far as the packets
    were moved by netvet's own tools.
    """
    if not guest.machine.counted:
        raise MeasurementError("counting instructions needs @pytest.mark.counted on the scenario")
    meter = guest.machine.meter

    def least(packets: int, tries: int) -> tuple[int, Counter[int]]:
        runs = [
            (nanoseconds_for(packets), meter.take() if meter else Counter[int]())
            for _ in range(tries)
        ]
        return min(ns for ns, _ in runs), min((counts for _, counts in runs), key=Counter.total)

    least(LONG, 1)
    (short, in_short), (long, in_long) = least(SHORT, 3), least(LONG, 3)
    if long <= short:
        raise MeasurementError(f"{LONG} packets took {long} ns, and {SHORT} took {short} ns")
    total = (long - short) / (LONG - SHORT)
    if not (meter and in_long):
        return total
    in_long.subtract(in_short)
    return Cost(total, _profile(meter, in_long, total))


def _profile(meter: Meter, counts: Counter[int], total: float) -> Profile:
    addresses = {address: count / (LONG - SHORT) for address, count in counts.items() if count}
    functions: dict[str, float] = {}
    for address, share in addresses.items():
        name = meter.function_at(address)
        functions[name] = functions.get(name, 0) + share
    functions = {name: share for name, share in functions.items() if share >= _NOISE}
    return Profile(functions | {ELSEWHERE: total - sum(functions.values())}, addresses)
