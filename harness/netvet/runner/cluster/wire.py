"""What passes between the client and the process that does its jobs on a worker."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self

from netvet.host.progress import Progress
from netvet.kernel.tree import Blob

#: A frame from the agent is a line of progress, a note for the report, or the job's reply.
SAY, NOTE, REPLY = "S", "N", "R"
JOB = "J"

#: Part of the name of each cache entry that has travelled. Raise it when their layout changes.
FORMAT = 1

_HEADER = struct.Struct("=cQ")

#: relative path -> content
Files = dict[str, Blob]


@dataclass(frozen=True)
class Site:
    """Every job's first argument."""

    progress: Progress
    out: Path
    """An empty folder. What the job leaves there goes to the client, even if the job fails."""


@dataclass(frozen=True)
class Raised:
    """An error in parts. Pickle would call its constructor with the message, and change it."""

    kind: type[Exception]
    message: str
    attributes: dict[str, Any]

    @classmethod
    def of(cls, error: Exception) -> Self:
        return cls(type(error), str(error), vars(error))

    def rebuilt(self, message: str) -> Exception:
        error = self.kind.__new__(self.kind)
        error.args = (message,)
        vars(error).update(self.attributes)
        return error


@dataclass(frozen=True)
class Reply:
    value: Any
    raised: Raised | None
    out: Path
    files: Files


def write_frame(pipe: IO[bytes], kind: str, payload: bytes) -> None:
    pipe.write(_HEADER.pack(kind.encode(), len(payload)))
    pipe.write(payload)
    pipe.flush()


def read_frame(pipe: IO[bytes]) -> tuple[str, bytes] | None:
    """None once the other end is gone."""
    header = pipe.read(_HEADER.size)
    if len(header) < _HEADER.size:
        return None
    kind, length = _HEADER.unpack(header)
    payload = pipe.read(length)
    return (kind.decode(), payload) if len(payload) == length else None
