"""A base's source, wherever it is kept."""

import json
import os
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from netvet.host.cache import digest, write_json
from netvet.host.process import run
from netvet.model.note import Note
from netvet.model.result import BaseInfo

REGULAR, EXECUTABLE, SYMLINK = 0o100644, 0o100755, 0o120000


@dataclass(frozen=True)
class Blob:
    """A file as git sees it. A symbolic link's data is its target."""

    data: bytes
    mode: int = REGULAR


def read_blob(path: Path) -> Blob | None:
    if path.is_symlink():
        return Blob(os.fsencode(path.readlink()), SYMLINK)
    if not path.is_file():
        return None
    return Blob(path.read_bytes(), EXECUTABLE if path.stat().st_mode & 0o100 else REGULAR)


def write_blob(path: Path, blob: Blob | None) -> None:
    """Replace or remove a file. Never writes into one: it may be a hard link to the source."""
    path.unlink(missing_ok=True)
    if blob is None:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    if blob.mode == SYMLINK:
        path.symlink_to(os.fsdecode(blob.data))
    else:
        path.write_bytes(blob.data)
        path.chmod(blob.mode & 0o777)


class Tree(ABC):
    """Source that netvet reads and never changes."""

    info: BaseInfo
    notes: Sequence[Note] = ()
    """How it differs from what was asked for."""
    family: str
    """Trees of one family share a build tree, so going from one to the next is incremental."""

    @abstractmethod
    def read(self, path: str) -> Blob | None: ...

    @abstractmethod
    def check_out(self, target: Path, memory: Path) -> None:
        """Make `target` hold this tree. It is absent or holds another tree of the family,
        and `memory` is a file in which the family may note which."""


class UnpackedTree(Tree):
    """A tarball's content, in the cache."""

    def __init__(self, folder: Path, spec: str) -> None:
        self._folder = folder
        self.info = BaseInfo(spec=spec, id=folder.name)
        self.family = folder.name

    def read(self, path: str) -> Blob | None:
        return read_blob(self._folder / path)

    def check_out(self, target: Path, memory: Path) -> None:
        run(["cp", "-al", self._folder, target])


_BUILD_PRODUCT = re.compile(
    r"(^|/)(\.git|\.config(\.old)?|\.tmp_.*|\..*\.(cmd|d)|.*\.(o|a|ko))$"
    r"|^(include/config|(arch/[^/]+/)?include/generated|vmlinux(\..*)?|System\.map)$"
)


class FolderTree(Tree):
    """A user's source folder that is not in git, less what a build has left in it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._stamps: dict[str, str] = {}
        self._scan(str(folder), "")
        self.info = BaseInfo(spec=str(folder), id="folder-" + digest(str(folder), self._stamps))
        self.family = "folder-" + digest(str(folder))

    def _scan(self, folder: str, prefix: str) -> None:
        for item in os.scandir(folder):
            name = prefix + item.name
            if _BUILD_PRODUCT.search(name):
                continue
            if item.is_dir(follow_symlinks=False):
                if not Path(item.path, ".netvet-results").exists():
                    self._scan(item.path, name + "/")
            else:
                # Unlike mtime, ctime moves with every edit and cannot be set back.
                stat = item.stat(follow_symlinks=False)
                self._stamps[name] = f"{stat.st_size} {stat.st_ctime_ns}"

    def read(self, path: str) -> Blob | None:
        return read_blob(self._folder / path)

    def check_out(self, target: Path, memory: Path) -> None:
        before: dict[str, str] = json.loads(memory.read_text()) if memory.exists() else {}
        for name in before.keys() - self._stamps.keys():
            write_blob(target / name, None)
        for name, stamp in self._stamps.items():
            if before.get(name) != stamp:
                if (target / name).is_dir() and not (target / name).is_symlink():
                    shutil.rmtree(target / name)
                write_blob(target / name, self.read(name))
        write_json(memory, self._stamps)
