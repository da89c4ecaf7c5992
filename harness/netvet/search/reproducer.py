"""A finding as a scenario file."""

from collections.abc import Mapping
from pathlib import Path

from netvet.host.cache import digest
from netvet.sequences.generate import Steps
from netvet.sequences.transcript import Key

_TEMPLATE = """\
import pytest

from netvet.sequences.play import replay
from netvet.sequences.steps import step


@pytest.mark.counted
def test_{name}(guest):
    {title!r}
    steps = [
{steps}
    ]
    replay(guest, steps{expected})
"""


def write(out: Path, steps: Steps, title: str, base: Mapping[Key, str | None] | None = None) -> str:
    """Returns its path within `out`. It fails unless it sees what the `base` does."""
    name = f"sequence_{digest([str(each) for each in steps], title)[:8]}"
    words = [[repr(s.name), *(f"{k}={v!r}" for k, v in s.params.items())] for s in steps]
    text = _TEMPLATE.format(
        name=name,
        title=title,
        steps="\n".join(f"        step({', '.join(each)})," for each in words),
        expected=f", expected={ {tuple(key): value for key, value in base.items()} }"
        if base
        else "",
    )
    path = f"reproducers/test_{name}.py"
    (out / path).parent.mkdir(exist_ok=True)
    (out / path).write_text(text)
    return path
