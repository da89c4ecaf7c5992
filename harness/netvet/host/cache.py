"""Cache entries that survive a kill at any moment and can be shared by several runs."""

import fcntl
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout

from netvet.host.paths import cache_dir
from netvet.host.progress import Progress

#: The entries that this process has made.
added: list[Path] = []


def digest(*parts: object) -> str:
    """A cache key for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


@cache
def _presence(root: Path) -> int:
    root.mkdir(parents=True, exist_ok=True)
    return os.open(root / "in-use.lock", os.O_RDWR | os.O_CREAT, 0o666)


def use(path: Path) -> None:
    """Mark an entry as used. From now until this process ends, no other prunes the cache."""
    fcntl.flock(_presence(cache_dir()), fcntl.LOCK_SH)
    if path.is_dir():
        os.utime(path)


@contextmanager
def alone_in_cache() -> Iterator[bool]:
    """Whether no other netvet is using the cache. If so, none starts to within the block."""
    try:
        fcntl.flock(_presence(cache_dir()), fcntl.LOCK_EX | fcntl.LOCK_NB)
        alone = True
    except BlockingIOError:
        alone = False
    try:
        yield alone
    finally:
        fcntl.flock(_presence(cache_dir()), fcntl.LOCK_SH)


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
    use(path)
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
                added.append(path)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return path


def write_json(path: Path, value: object) -> None:
    """Replace a file in one step. The caller holds the lock that guards it."""
    partial = path.with_name(path.name + ".partial")
    partial.write_text(json.dumps(value))
    partial.replace(path)
