"""What the emulator saw a guest's kernel run."""

from array import array
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Self


@dataclass(frozen=True)
class Watchlist:
    """The instructions of one kernel to look out for."""

    text: int
    """The address at which the kernel's code starts."""
    addresses: tuple[int, ...]
    """In rising order."""
    functions: Mapping[str, range] = field(default_factory=dict, hash=False)
    """Where each function is that holds a changed line, in this kernel or in the other."""
    everything: bool = False
    """All other code is noted too, so that it can answer for any later watchlist."""

    def widened(self) -> "Watchlist":
        """With places all through those functions. Few blocks are shorter than their distance."""
        places = (at for span in self.functions.values() for at in span[::8])
        return replace(self, addresses=tuple(sorted({*self.addresses, *places})))


@dataclass(frozen=True)
class Code:
    """Stretches of a kernel's addresses."""

    edges: Sequence[int] = field(default=(), repr=False)
    """Where each starts and ends, in rising order."""

    @classmethod
    def of(cls, edges: Sequence[int]) -> Self:
        """From stretches in any order, which may overlap."""
        if not edges:
            return cls()
        import numpy

        pairs = numpy.array(edges, numpy.uint64).reshape(-1, 2)
        starts, ends = numpy.sort(pairs[:, 0]), numpy.sort(pairs[:, 1])
        gaps = starts[1:] > ends[:-1]
        merged = numpy.column_stack([starts[numpy.r_[True, gaps]], ends[numpy.r_[gaps, True]]])
        return cls(array("Q", merged.tobytes()))

    @classmethod
    def joined(cls, parts: Iterable["Code"]) -> Self:
        return cls.of(array("Q", chain.from_iterable(part.edges for part in parts)))

    def among(self, addresses: Iterable[int]) -> frozenset[int]:
        return frozenset(at for at in addresses if bisect_right(self.edges, at) % 2)


@dataclass(frozen=True)
class Footprint:
    """Those of the watched addresses that ran."""

    in_case: frozenset[int] = frozenset()
    at_boot: frozenset[int] = frozenset()
    obstacle: str = ""
    """Why the emulator could not tell."""
    code_in_case: Code = Code()
    """Empty unless everything was watched."""
    code_at_boot: Code = Code()
    code_for_nesting: Code = Code()
    """What ran to start or end a nested guest. It is no part of `code_in_case`."""
