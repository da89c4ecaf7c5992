"""Making a sequence as short and plain as it can be, while it still shows what it did."""

from collections.abc import Callable

from netvet.sequences.generate import Steps
from netvet.sequences.steps import step


def shrink(steps: Steps, still_shows: Callable[[Steps], bool]) -> Steps:
    size = max(len(steps) // 2, 1)
    while size:
        for end in range(len(steps), 0, -size):
            fewer = steps[: max(end - size, 0)] + steps[end:]
            if fewer and still_shows(fewer):
                steps = fewer
        size //= 2
    for at in range(len(steps)):
        steps = _plainer(steps, at, list(steps[at].params), still_shows)
    return steps


def _plainer(
    steps: Steps, at: int, names: list[str], still_shows: Callable[[Steps], bool]
) -> Steps:
    """With as many of these parameters of one step at their defaults as can be."""
    names = [name for name in names if name not in ("device", "function")]
    kept = {name: value for name, value in steps[at].params.items() if name not in names}
    plain = (*steps[:at], step(steps[at].name, **kept), *steps[at + 1 :])
    if not names or still_shows(plain):
        return plain
    for half in (names[: len(names) // 2], names[len(names) // 2 :]) if names[1:] else ():
        steps = _plainer(steps, at, half, still_shows)
    return steps
