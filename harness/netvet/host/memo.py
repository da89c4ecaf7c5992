"""Small values that were dear to measure, kept in the cache."""

import pickle
import zlib
from pathlib import Path
from typing import Any

from netvet.host.cache import digest, entry, is_whole, use
from netvet.host.ownership import discard, is_ours
from netvet.host.paths import cache_dir
from netvet.host.progress import Progress


class Memo:
    """`key` holds all that the values depend on, the source of their classes included."""

    def __init__(self, *key: object) -> None:
        self._key = digest(*key)

    def get(self, *name: object) -> Any:
        """None if nothing is kept under this name."""
        if not is_whole(folder := self._folder(name)):
            return None
        use(folder)
        try:
            return pickle.loads(zlib.decompress((folder / "value").read_bytes()))
        except zlib.error:
            return None

    def keep(self, value: object, *name: object) -> None:
        """The first value stays."""

        def fill(into: Path) -> None:
            (into / "value").write_bytes(zlib.compress(pickle.dumps(value), 1))

        entry(self._folder(name), fill, Progress())

    def forget(self, *name: object) -> None:
        if is_ours(folder := self._folder(name)):
            discard(folder)

    def _folder(self, name: object) -> Path:
        return cache_dir() / "measured" / digest(self._key, name)
