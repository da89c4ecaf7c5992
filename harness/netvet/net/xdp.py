"""An XDP program that counts packets."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from netvet.net.link import Count, ip
from netvet.vm.errors import ConditionMissed
from netvet.vm.shell import Job, Shell

Action = Literal["drop", "pass"]

_DRIVER_MODE = 1
#: The preloaded programs that are free to be attached.
_spare: dict[tuple[Shell, Action], Job] = {}


@contextmanager
def attached(shell: Shell, device: str, action: Action = "drop") -> Iterator[Callable[[], Count]]:
    """Attached in driver mode within the block. Yields the way to read its counter."""
    attach = _borrow if (shell, action) in _spare else _load
    with attach(shell, device, action) as loader:
        [link] = shell.json("ip", "-j", "link", "show", device)
        if link.get("xdp", {}).get("mode") != _DRIVER_MODE:
            raise ConditionMissed(f"XDP is not attached to {device} in driver mode")
        yield lambda: Count(**loader.ask("count"))


@contextmanager
def redirecting(shell: Shell, device: str, *, to: str) -> Iterator[None]:
    """Within the block, the driver sends each packet out of another device."""
    with _load(shell, device, "redirect", to):
        yield


@contextmanager
def preloaded(shell: Shell, action: Action = "drop") -> Iterator[None]:
    """Lets `attached` be used under load, on one device at a time and with one running count.

    The kernel rewrites its XDP dispatcher at a program's first attachment and its last
    detachment. An emulated CPU that is in there meanwhile can end in "Oops: int3", so the
    program waits on an idle device.
    """
    idle = f"xdp-{action}"
    ip(shell, f"link add {idle} type veth peer name {idle}-peer")
    with _load(shell, idle, action) as loader:
        _spare[shell, action] = loader
        try:
            yield
        finally:
            _spare.pop((shell, action), None)
    ip(shell, f"link delete {idle}")


@contextmanager
def _load(shell: Shell, device: str, *action: str) -> Iterator[Job]:
    with shell.start("@xdp", device, *action) as loader:
        loader.ask("count")
        yield loader


@contextmanager
def _borrow(shell: Shell, device: str, action: Action) -> Iterator[Job]:
    loader = _spare.pop((shell, action))
    loader.ask(f"attach {device}")
    yield loader
    loader.ask("detach")
    _spare[shell, action] = loader
