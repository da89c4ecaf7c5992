"""Small folders, kernels among them, that travel and are kept under the hash of their content."""

import hashlib
import json
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from netvet.errors import MachineError
from netvet.host.cache import entry, locked, use
from netvet.host.paths import cache_dir
from netvet.host.progress import Progress
from netvet.kernel.tree import read_blob, write_blob
from netvet.runner.cluster.wire import FORMAT, Files, Site
from netvet.runner.cluster.worker import Worker


def read_folder(folder: Path) -> Files:
    found = {path.relative_to(folder): read_blob(path) for path in folder.rglob("*")}
    return {
        str(path): blob for path, blob in found.items() if blob and "__pycache__" not in path.parts
    }


@dataclass(frozen=True)
class Bundle:
    files: Files

    @cached_property
    def hash(self) -> str:
        listing = [
            (name, blob.mode, hashlib.sha256(blob.data).hexdigest())
            for name, blob in sorted(self.files.items())
        ]
        return hashlib.sha256(json.dumps([FORMAT, listing]).encode()).hexdigest()


def _folder(name: str) -> Path:
    return cache_dir() / "bundles" / name


def held(name: str, progress: Progress) -> Path | None:
    """This machine's copy. One that is no longer what its name says is thrown away."""
    folder = _folder(name)
    use(folder)
    with locked(folder, progress, "checking what it has received"):
        if folder.is_dir() and Bundle(read_folder(folder)).hash != name:
            shutil.rmtree(folder)
        return folder if folder.is_dir() else None


def keep(name: str, files: Files, progress: Progress) -> Path:
    if Bundle(files).hash != name:
        raise MachineError(
            f"what arrived as {name[:12]} has another hash; it was damaged on its way"
        )

    def fill(folder: Path) -> None:
        for path, blob in files.items():
            write_blob(folder / path, blob)

    return held(name, progress) or entry(_folder(name), fill, progress)


def send(bundle: Bundle, worker: Worker) -> Path:
    """Its folder on the worker."""
    return worker.call(_find, bundle.hash) or worker.call(_store, bundle.hash, bundle.files)


def fetch(name: str, folder: Path, worker: Worker) -> Path:
    """This machine's copy of the worker's `folder`, whose hash is `name`."""
    progress = worker.progress
    return held(name, progress) or keep(name, worker.call(_read, folder), progress)


def _find(site: Site, name: str) -> Path | None:
    return held(name, site.progress)


def _store(site: Site, name: str, files: Files) -> Path:
    return keep(name, files, site.progress)


def _read(site: Site, folder: Path) -> Files:
    return read_folder(folder)
