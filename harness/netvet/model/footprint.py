"""What the emulator saw a guest's kernel run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Watchlist:
    """The instructions of one kernel to look out for."""

    text: int
    """The address at which the kernel's code starts."""
    addresses: tuple[int, ...]
    """In rising order."""


@dataclass(frozen=True)
class Footprint:
    """Those of the watched addresses that ran."""

    in_case: frozenset[int] = frozenset()
    at_boot: frozenset[int] = frozenset()
    obstacle: str = ""
    """Why the emulator could not tell."""
