"""What a program saw while a sequence ran on one kernel, and what went wrong."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from netvet.model.footprint import Code
from netvet.sequences.program import Reply

Kind = Literal["kernel-fault", "stall", "assertion"]


class Key(NamedTuple):
    step: int
    observation: str
    """Such as `tap tx_dropped`. Users accept a difference by it."""
    detail: str = ""
    """Which device, queue or qdisc."""


@dataclass(frozen=True)
class Problem:
    kind: Kind
    signature: str
    message: str = field(default="", compare=False)
    trace: str = field(default="", compare=False)
    step: int | None = field(default=None, compare=False)


@dataclass
class Transcript:
    seen: dict[Key, str] = field(default_factory=dict)
    """In the order in which it was seen."""
    problems: list[Problem] = field(default_factory=list)
    injected: bool = False
    """The failure that the sequence asked for did happen."""
    growth: dict[str, int] = field(default_factory=dict)
    """How many more allocations of each function it left than it found, if those were counted."""
    ran: frozenset[int] = frozenset()
    """The watched addresses that it ran."""
    code: Code = field(default_factory=Code)
    """All that it ran, if it is to be kept for later runs."""


class Reading:
    """A transcript in the making, from the replies to one program."""

    def __init__(self, replies: dict[int, list[Reply]]) -> None:
        self.replies = replies
        self.transcript = Transcript()
        self.step = 0
        self.arrived: dict[tuple[int, str], list[range]] = {}
        """The cells that have come, by flow and place."""
        self.numbers: dict[tuple[str, ...], int] = {}
        """The latest value of each counter that an invariant needs."""

    def __getitem__(self, call: int) -> Reply:
        return self.replies[call][0]

    def see(self, observation: str, value: object, detail: str = "") -> None:
        seen, key = self.transcript.seen, Key(self.step, observation, detail)
        seen[key] = f"{seen[key]}, {value}" if key in seen else str(value)

    def broken(self, invariant: str, where: str, *, stall: bool = False) -> None:
        kind: Kind = "stall" if stall else "assertion"
        problem = Problem(kind, invariant, f"{invariant}: {where}", step=self.step)
        if problem not in self.transcript.problems:
            self.transcript.problems.append(problem)
