"""Streams that are too large to hold in memory, sent to a worker piece by piece."""

import hashlib
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from netvet.errors import MachineError
from netvet.host.paths import cache_dir
from netvet.host.process import Argv, Child, quoted
from netvet.runner.cluster.wire import Site
from netvet.runner.cluster.worker import Worker

PIECE = 16 << 20
_ABANDONED_AFTER = 24 * 3600


@dataclass(frozen=True)
class Upload:
    name: str
    sha256: str

    @contextmanager
    def received(self) -> Iterator[Path]:
        """On the worker: the file, checked, and removed afterwards."""
        path = _incoming() / self.name
        try:
            with path.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != self.sha256:
                    raise MachineError("the source has another hash; it was damaged on its way")
            yield path
        finally:
            path.unlink(missing_ok=True)


def upload(worker: Worker, title: str, argv: Argv, stdin: bytes = b"") -> Upload:
    """Send what a program prints."""
    name, checksum, sent = f"{uuid.uuid4().hex}.upload", hashlib.sha256(), 0
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as errors:
        given.write(stdin)
        given.seek(0)
        with Child(argv, stdin=given, stdout=subprocess.PIPE, stderr=errors) as child:
            assert child.process.stdout
            worker.progress.say(f"[{worker.name}] Receiving {title} ...")
            while piece := child.process.stdout.read(PIECE):
                worker.call(_write_piece, name, sent, piece)
                checksum.update(piece)
                sent += len(piece)
            if child.process.wait():
                errors.seek(0)
                said = " ".join(errors.read().decode(errors="replace").split())
                raise MachineError(f"`{quoted(argv)}` failed: {said[-500:]}")
    worker.progress.say(f"[{worker.name}] Received {sent:,} bytes")
    return Upload(name, checksum.hexdigest())


def _incoming() -> Path:
    return cache_dir() / "uploads"


def _write_piece(site: Site, name: str, offset: int, piece: bytes) -> None:
    _incoming().mkdir(parents=True, exist_ok=True)
    for path in _incoming().glob("[0-9a-f]" * 32 + ".upload"):
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > _ABANDONED_AFTER:
                path.unlink()
    with (_incoming() / name).open("r+b" if offset else "wb") as file:
        file.seek(offset)
        file.write(piece)
