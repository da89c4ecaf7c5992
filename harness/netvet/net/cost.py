"""What a packet costs: instructions, and cache lines that move between CPUs."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from statistics import median

from netvet.model.profile import ELSEWHERE, Cost, Profile
from netvet.vm.errors import MeasurementError
from netvet.vm.guest import Guest
from netvet.vm.meter import Meter

SHORT, LONG = 2_000, 12_000
_FEW, _MORE = 256, 2048
_WORTH_NAMING = 0.4
#: An instruction that counts so often without any packet is the timer's.
_TICKS = 8
#: For each packet. Less than this is the guest's housekeeping.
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
    return Cost(total, _profile(meter, in_long, LONG - SHORT, total))


def transfers_per_packet(guest: Guest, relay: Callable[[int], object]) -> float:
    """`relay(n)` moves n packets with one of netvet's tools, as `Tap.relay` does.

    Counts how often a 64-byte line of the kernel's that one CPU wrote is next touched by another.
    As for instructions, a short run is subtracted from a long one. So is what the timer ticks
    have added, which `relay(0)` shows.
    """
    meter = guest.machine.meter
    if not (meter and meter.transfers):
        raise MeasurementError("counting transfers needs @pytest.mark.sharing on the scenario")

    def counted(packets: int) -> Counter[int]:
        relay(packets)
        return meter.take()

    _warming, short, counts, idle = map(counted, (_FEW, _FEW, _FEW + _MORE, 0))
    counts.subtract(short)
    ticking = {address: times for address, times in idle.items() if times >= _TICKS}
    scale = median([counts[address] / times for address, times in ticking.items()] or [0])
    counts.subtract({address: round(scale * times) for address, times in ticking.items()})
    if (total := counts.total() / _MORE) < 1:
        raise MeasurementError("no packet was seen to go from one CPU to another")
    profile = _profile(meter, counts, _MORE, total)
    busy = sorted(at for at, share in profile.addresses.items() if share >= _WORTH_NAMING)
    lines: dict[str, dict[str, None]] = {}
    for address, line in zip(busy, meter.lines_at(busy), strict=False):
        lines.setdefault(meter.function_at(address), {})[line] = None
    named = {function: tuple(sorted(filter(None, found))) for function, found in lines.items()}
    return Cost(total, replace(profile, lines=named))


def _profile(meter: Meter, counts: Counter[int], packets: int, total: float) -> Profile:
    addresses = {address: count / packets for address, count in counts.items() if count}
    functions: dict[str, float] = {}
    for address, share in addresses.items():
        name = meter.function_at(address)
        functions[name] = functions.get(name, 0) + share
    functions = {name: share for name, share in functions.items() if share >= _NOISE}
    return Profile(functions | {ELSEWHERE: total - sum(functions.values())}, addresses)
