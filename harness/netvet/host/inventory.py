"""Lists of a folder's files, by which one that was cut off, changed or lost is noticed."""

import json
import os
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

#: Each file's stamp, by its path in the folder.
Inventory = dict[str, str]
Stamp = Callable[[str], str]


def size(path: str) -> str:
    return str(os.lstat(path).st_size)


def size_and_time(path: str) -> str:
    stat = os.lstat(path)
    return f"{stat.st_size} {stat.st_mtime_ns}"


def checksum(path: str) -> str:
    return f"{zlib.crc32(Path(path).read_bytes()):08x}"


def files_in(folder: Path, skip: str | None = None) -> Iterator[str]:
    """Their paths in `folder`, without the folders whose names start with `skip`."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not (skip and name.startswith(skip))]
        prefix = f"{parent}/"[len(str(folder)) + 1 :]
        yield from (prefix + name for name in names)


def take(folder: Path, stamp: Stamp, skip: str | None = None) -> Inventory:
    return {name: stamp(f"{folder}/{name}") for name in files_in(folder, skip)}


def read(path: Path) -> Inventory | None:
    """None if the list itself is lost or damaged."""
    try:
        stored = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return stored if isinstance(stored, dict) else None


def altered(folder: Path, stamp: Stamp, inventory: Inventory) -> Iterator[str]:
    for name, was in inventory.items():
        try:
            if stamp(f"{folder}/{name}") != was:
                yield name
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            yield name
