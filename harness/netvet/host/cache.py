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

from netvet.host import inventory
from netvet.host.files import write_whole
from netvet.host.ownership import discard, mark_of, require_ours
from netvet.host.paths import cache_dir, cache_must_be_writable
from netvet.host.progress import Progress

#: The entries that this process has made.
added: list[Path] = []
#: What an entry of each kind must hold, to go by where its inventory is lost.
_NEEDED = {
    "kernels": ("kernel.json", "image", "vmlinux", "config", "build.log"),
    "inputs": ("inputs.json",),
    "measured": ("value",),
    "guest": ("init", "initramfs", "reenter.so"),
    "selftests": ("selftests.tar",),
}


def digest(*parts: object) -> str:
    """A cache key for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


@cache
def _presence(root: Path) -> int:
    with cache_must_be_writable():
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
    _presence(cache_dir())
    return locked(cache_dir() / "machine", progress, "building or measuring")


def entry(path: Path, fill: Callable[[Path], object], progress: Progress) -> Path:
    """The folder `path`, made by `fill` if it is absent or damaged.

    It appears whole or not at all. Files may be added to it later, but not changed.
    """
    use(path)
    if is_whole(path):
        return path
    partial = path.with_name(path.name + ".partial")
    require_ours(path)
    require_ours(partial)
    with locked(path, progress, f"preparing {path.name}"):
        if is_whole(path):
            return path
        if path.is_dir():
            progress.say(f"{path} is damaged, and is made again.")
            discard(path)
        mark_of(path).write_text("")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        try:
            fill(partial)
            write_json(mark_of(path), _take_inventory(partial))
            partial.rename(path)
            added.append(path)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
            if not path.exists() and not partial.exists():
                mark_of(path).unlink()
    return path


def is_whole(path: Path) -> bool:
    """Whether the entry is there, with its files as they were made."""
    if not path.is_dir():
        return False
    if (listed := inventory.read(mark_of(path))) is not None:
        return not any(inventory.altered(path, _stamp(path), listed))
    return all(_looks_whole(path / name) for name in _NEEDED.get(path.parent.name, ()))


def _looks_whole(file: Path) -> bool:
    try:
        if file.suffix == ".json":
            json.loads(file.read_bytes())
        return file.stat().st_size > 0
    except (FileNotFoundError, ValueError):
        return False


def _stamp(path: Path) -> inventory.Stamp:
    """A source is too large to read on every use."""
    return inventory.checksum if path.parent.name in _NEEDED else inventory.size


def _take_inventory(folder: Path) -> inventory.Inventory:
    listed = inventory.take(folder, _stamp(folder))
    # git rewrites a repository's other files, and checks them itself.
    return {"HEAD": listed["HEAD"]} if folder.parent.name == "git" else listed


def write_json(path: Path, value: object) -> None:
    write_whole(path, json.dumps(value))
