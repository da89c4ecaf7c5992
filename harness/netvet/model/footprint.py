"""What the emulator saw a guest's kernel run."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Watchlist:
    """The instructions of one kernel to look out for."""

    text: int
    """The address at which the kernel's code starts."""
    addresses: tuple[int, ...]
    """In rising order."""
    functions: Mapping[str, range] = field(default_factory=dict, hash=False)
    """Where each function is that holds a changed line, in this kernel or in the other."""

    def widened(self) -> "Watchlist":
        """With places all through those functions. Few blocks are shorter than their distance."""
        return self.adding(at for span in self.functions.values() for at in span[::8])

    def adding(self, addresses: Iterable[int]) -> "Watchlist":
        return replace(self, addresses=tuple(sorted({*self.addresses, *addresses})))


@dataclass(frozen=True)
class Footprint:
    """Those of the watched addresses that ran."""

    in_case: frozenset[int] = frozenset()
    at_boot: frozenset[int] = frozenset()
    obstacle: str = ""
    """Why the emulator could not tell."""
