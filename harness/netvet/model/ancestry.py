"""The commits between two ends."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Ancestry:
    old: str
    new: str
    parents: dict[str, tuple[str, ...]]
    """Of each commit that `new` has and `old` lacks. Parents come before their children."""
    subjects: dict[str, str]
    """Of those commits, of their parents and of `old`."""
    forks: tuple[str, ...] = ()
    """Where the ends parted, if `old` is not an ancestor of `new`."""
