"""Small folders, kernels among them, that travel and are kept under the hash of their content."""

import hashlib
import json
import shutil
from pathlib import Path

from netvet.errors import MachineError
from netvet.host.cache import entry, locked, use
from netvet.host.paths import cache_dir
from netvet.host.progress import Progress
from netvet.kernel.tree import Blob, read_blob, write_blob

#: Part of the name of each cache entry that has travelled. Raise it when their layout changes.
FORMAT = 1

#: relative path -> content
Files = dict[str, Blob]


def read_folder(folder: Path) -> Files:
    found = {path.relative_to(folder): read_blob(path) for path in folder.rglob("*")}
    return {
        str(path): blob for path, blob in found.items() if blob and "__pycache__" not in path.parts
    }


def _hash(files: Files) -> str:
    listing = [
        (name, blob.mode, hashlib.sha256(blob.data).hexdigest())
        for name, blob in sorted(files.items())
    ]
    return hashlib.sha256(json.dumps([FORMAT, listing]).encode()).hexdigest()


def folder_of(name: str) -> Path:
    return cache_dir() / "bundles" / name


def held(name: str, progress: Progress) -> Path | None:
    """This machine's copy. One that is no longer what its name says is thrown away."""
    folder = folder_of(name)
    use(folder)
    with locked(folder, progress, "checking what it has received"):
        if folder.is_dir() and _hash(read_folder(folder)) != name:
            shutil.rmtree(folder)
        return folder if folder.is_dir() else None


def keep(files: Files, progress: Progress, sent_as: str | None = None) -> Path:
    """Their folder in this machine's cache, whose name is their hash."""
    name = _hash(files)
    if sent_as not in (None, name):
        raise MachineError("a kernel or a scenario has another hash; it was damaged on its way")

    def fill(folder: Path) -> None:
        for path, blob in files.items():
            write_blob(folder / path, blob)

    return held(name, progress) or entry(folder_of(name), fill, progress)
