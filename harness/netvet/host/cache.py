"""Cache entries that survive a kill at any moment and can be shared by several runs."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from netvet.host.paths import cache_dir
from netvet.host.progress import Progress


def digest(*parts: object) -> str:
    """A cache key for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


@contextmanager
def locked(path: Path, progress: Progress, doing: str) -> Iterator[None]:
    """Hold the lock that guards `path`. The system releases it if netvet dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path.with_name(path.name + ".lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        progress.say(f"Waiting for another netvet, which is {doing}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def whole_machine(progress: Progress) -> AbstractContextManager[None]:
    """Held to build and to measure, so that one run's load never enters another's numbers."""
    return locked(cache_dir() / "machine", progress, "building or measuring")


def entry(path: Path, fill: Callable[[Path], None], progress: Progress) -> Path:
    """The folder `path`, made by `fill` if it is absent. It appears whole or not at all."""
    if path.is_dir():
        return path
    with locked(path, progress, f"preparing {path.name}"):
        if not path.is_dir():
            partial = path.with_name(path.name + ".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            try:
                fill(partial)
                partial.rename(path)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return path


def write_json(path: Path, value: object) -> None:
    """Replace a file in one step. The caller holds the lock that guards it."""
    partial = path.with_name(path.name + ".partial")
    partial.write_text(json.dumps(value))
    partial.replace(path)
