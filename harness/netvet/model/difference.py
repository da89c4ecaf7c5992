"""What generated sequences have shown, other than failures."""

from netvet.model.base import Value


class Difference(Value):
    """Something that a program sees differently on the two kernels, in every boot."""

    operation: str
    """The step after which it shows."""
    base: str
    patched: str
    reproducer: str = ""
    """A scenario file, relative to the result's folder."""
    observations: tuple[str, ...]
    """What differs first, in each of the sequences that share this cause."""
    detail: str = ""
    """Which device, queue or qdisc."""
    reason: str | None = None
    """Why the series accepts it. None if it does not."""


class Fixed(Value):
    """A fault, a hang or a broken invariant that only the base has."""

    message: str
    reproducer: str
