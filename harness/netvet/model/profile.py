"""Where the instructions of a packet go."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

#: Stands among the functions for what the guest's clock counted and they do not account for.
ELSEWHERE = "(elsewhere)"


@dataclass(frozen=True)
class Profile:
    """For each packet."""

    functions: Mapping[str, float]
    addresses: Mapping[int, float]
    lines: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For cache lines: where in each function most of them are fetched, as `file:line`."""


class Cost(float):
    """A number that knows what it is made of."""

    profile: Profile

    def __new__(cls, total: float, profile: Profile) -> Self:
        cost = super().__new__(cls, total)
        cost.profile = profile
        return cost
