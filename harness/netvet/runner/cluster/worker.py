"""One worker, as the client sees it."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar, cast

from netvet.errors import MachineError
from netvet.host.progress import Progress
from netvet.kernel.tree import write_blob
from netvet.runner.cluster import wire

if TYPE_CHECKING:  # The agent imports this module, and has no use for Dask.
    from netvet.runner.cluster.connection import Connection
    from netvet.runner.cluster.greeting import Profile

P = ParamSpec("P")
T = TypeVar("T")


class Lost(Exception):
    """A job got no answer, so it says nothing of the kernel and can be done again."""


@dataclass(frozen=True, eq=False)
class Worker:
    connection: Connection
    address: str
    profile: Profile
    progress: Progress
    out: Path | None = None

    @property
    def name(self) -> str:
        return self.profile.name

    def logging_to(self, out: Path) -> Worker:
        """The same worker, with the files that its jobs leave arriving in `out`."""
        return replace(self, out=out)

    def call(
        self, job: Callable[Concatenate[wire.Site, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Returns or raises what `job` does there."""
        packed = pickle.dumps((job, args, kwargs))
        reply: wire.Reply = pickle.loads(
            self.connection.perform(
                self.address, self.profile.id, job.__name__.strip("_"), packed, self._hear
            )
        )
        if self.out:
            for name, blob in reply.files.items():
                write_blob(self.out / name, blob)
        if raised := reply.raised:
            message = raised.message.replace(str(reply.out), str(self.out or reply.out))
            if issubclass(raised.kind, MachineError):
                message = f"on worker {self.name}: {message}"
            raise raised.rebuilt(message)
        return cast(T, reply.value)

    def _hear(self, kind: str, text: str) -> None:
        (self.progress.note if kind == wire.NOTE else self.progress.say)(f"[{self.name}] {text}")
