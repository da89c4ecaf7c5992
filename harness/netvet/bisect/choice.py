"""Which commits promise to say the most about a set of suspects."""

import math
from collections.abc import Mapping, Sequence

from netvet.bisect.graph import Graph


def best_splits(
    graph: Graph, suspects: int, offers: Mapping[str, float], skipped: Sequence[str], count: int
) -> list[str]:
    """Up to `count` commits to test at once. Each offer has its chance of being testable."""
    total = suspects.bit_count()

    def place(commit: str) -> int:
        return (graph.reach(commit) & suspects).bit_count()

    holes = [at for at in map(place, skipped) if 0 < at < total]
    chances = {
        commit: chance * _clear_of(holes, at)
        for commit, chance in offers.items()
        if 0 < (at := place(commit)) < total
    }
    chosen: list[str] = []
    cells = [suspects]
    while chances and len(chosen) < count:
        worth = {one: chance * _gain(cells, graph.reach(one)) for one, chance in chances.items()}
        best = max(worth, key=lambda one: round(worth[one], 9))
        if not worth[best]:
            break
        chosen.append(best)
        reach = graph.reach(best)
        cells = [part for cell in cells for part in (cell & reach, cell & ~reach) if part]
    return chosen


def _clear_of(holes: Sequence[int], at: int) -> float:
    """Untestable commits come in stretches: the wider the known one, the further to step aside."""
    if not holes:
        return 1.0
    distance = min(abs(at - hole) for hole in holes) + 0.5
    return distance / (distance + (max(holes) - min(holes)) / 2 + 0.25)


def _gain(cells: Sequence[int], reach: int) -> float:
    """The entropy of a test's outcome given the cell that holds the culprit, times the suspects."""
    bits = 0.0
    for cell in cells:
        size, inside = cell.bit_count(), (cell & reach).bit_count()
        bits += sum(part * math.log2(size / part) for part in (inside, size - inside) if part)
    return bits
