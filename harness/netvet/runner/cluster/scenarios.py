"""The user's own scenarios, with the files beside them that they may use."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from netvet.errors import InputError
from netvet.host.progress import Progress
from netvet.kernel.tree import read_blob
from netvet.runner.cluster.bundles import Files, keep

LIMIT = 64 << 20
#: A folder that holds one of these is not part of a scenario.
_FOREIGN = ("pyvenv.cfg", "CACHEDIR.TAG", ".netvet-results")


def bundled(user_paths: Sequence[Path], progress: Progress) -> list[Path]:
    """Each path as a bundle's name and the place in there. Later edits reach no worker."""
    paths = [path.resolve() for path in user_paths]
    homes = [path if path.is_dir() else path.parent for path in paths]
    # A path inside another's folder stays there, under the same conftest.py.
    roots = {path: min(other for other in homes if path.is_relative_to(other)) for path in paths}
    files: dict[Path, Files] = {}
    for path, root in roots.items():
        files.setdefault(root, {}).update(_read(path, root.parent))
    names = {root: keep(files[root], progress).name for root in files}
    return [names[roots[path]] / path.relative_to(roots[path].parent) for path in paths]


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
