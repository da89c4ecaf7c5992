"""The user's own scenarios, with the files beside them that they may use."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from netvet.errors import InputError
from netvet.kernel.tree import read_blob
from netvet.runner.cluster import bundles
from netvet.runner.cluster.wire import Files
from netvet.runner.cluster.worker import Worker
from netvet.runner.suite import Suite

LIMIT = 64 << 20
#: A folder that holds one of these is not part of a scenario.
_FOREIGN = ("pyvenv.cfg", "CACHEDIR.TAG", ".netvet-results")


class PackedSuite:
    """The files are read once, so every worker of a comparison runs the same ones."""

    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        paths = [path.resolve() for path in suite.user_paths]
        homes = [path if path.is_dir() else path.parent for path in paths]
        self._files: dict[Path, Files] = {}
        self._places: list[tuple[Path, Path]] = []
        for path, home in zip(paths, homes, strict=True):
            # A path inside another's folder stays there, under the same conftest.py.
            root = min(other for other in homes if home.is_relative_to(other))
            self._files.setdefault(root, {}).update(_read(path, root.parent))
            self._places.append((root, path.relative_to(root.parent)))

    def send(self, worker: Worker) -> Suite:
        """The suite as it is on the worker."""
        sent = {
            root: bundles.send(bundles.Bundle(files), worker) for root, files in self._files.items()
        }
        return replace(self._suite, user_paths=[sent[root] / path for root, path in self._places])


def _read(path: Path, anchor: Path) -> Files:
    files: Files = {}
    size = 0
    for file in _walk(path) if path.is_dir() else _importable_from(path):
        try:
            size += file.stat().st_size
            if size > LIMIT:
                raise InputError(
                    f"--scenarios: {path} comes with more than {LIMIT >> 20} MB of files to send "
                    "to the cluster; keep the scenarios in a folder of their own"
                )
            # What a link points to is not on the worker, so its content goes.
            if blob := read_blob(file.resolve()):
                files[str(file.relative_to(anchor))] = blob
        except OSError as error:
            raise InputError(f"--scenarios: cannot read {file}: {error.strerror}") from None
    return files


def _importable_from(file: Path) -> Iterator[Path]:
    """Its folder may be a home or a kernel tree, so only modules and packages go with it."""
    yield file
    yield from (other for other in file.parent.glob("*.py") if other != file and other.is_file())
    for marker in file.parent.glob("*/__init__.py"):
        yield from _walk(marker.parent)


def _walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """`above` are the folders that led here, to which a link may lead back."""
    above = (*above, folder.resolve())
    for item in os.scandir(folder):
        path = Path(item.path)
        if item.name.startswith(".") or item.name == "__pycache__":
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and path.resolve() not in above and not _is_foreign(path):
            yield from _walk(path, above)


def _is_foreign(folder: Path) -> bool:
    return any((folder / name).exists() for name in _FOREIGN)
