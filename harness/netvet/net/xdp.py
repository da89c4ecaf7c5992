"""An XDP program that counts packets."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from netvet.net.link import Count
from netvet.vm.errors import ConditionMissed
from netvet.vm.shell import Shell

_DRIVER_MODE = 1


@contextmanager
def attached(
    shell: Shell, device: str, action: Literal["drop", "pass"] = "drop"
) -> Iterator[Callable[[], Count]]:
    """Attached in driver mode within the block. Yields the way to read its counter."""
    with shell.start("@xdp", device, action) as loader:
        loader.ask("count")
        [link] = shell.json("ip", "-j", "link", "show", device)
        if link.get("xdp", {}).get("mode") != _DRIVER_MODE:
            raise ConditionMissed(f"XDP is not attached to {device} in driver mode")
        yield lambda: Count(**loader.ask("count"))
