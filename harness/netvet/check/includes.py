"""Which source files are likely to read a header, judged by their #include lines alone."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from netvet.host.arch import Arch
from netvet.kernel.tree import read_blob

_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*[<"]([\w./-]+)[>"]', re.MULTILINE)


class Includes:
    """It knows nothing of #ifdef, so only the compiler can confirm an answer."""

    def __init__(self, source: Path, arch: Arch, units: Iterable[str]) -> None:
        self._units = set(units)
        self._readers: dict[str, list[str]] = defaultdict(list)
        roots = [
            f"{top}include{end}" for end in ("", "/uapi") for top in (f"{arch.source_dir}/", "")
        ]
        exists: dict[str, bool] = {}

        def resolve(name: str, reader: str) -> str | None:
            # A driver's Makefile often adds the driver's top folder to the search path.
            here, *above = map(str, Path(reader).parents)
            for folder in (here, *roots, *above):
                path = os.path.normpath(f"{folder}/{name}")
                if path not in exists:
                    exists[path] = not path.startswith("..") and (source / path).is_file()
                if exists[path]:
                    return path
            # kbuild generates these wrappers.
            generic = name.replace("asm/", "asm-generic/", 1)
            return resolve(generic, reader) if name.startswith("asm/") else None

        pending = sorted(self._units)
        for reader in pending:
            blob = read_blob(source / reader)
            for name in _INCLUDE.findall(blob.data if blob else b""):
                if path := resolve(name.decode(), reader):
                    if path not in self._readers:
                        pending.append(path)
                    self._readers[path].append(reader)

    def readers(self, header: str) -> list[str]:
        """Those that include it directly come first, and of those the ones named like it."""
        stem = Path(header).stem
        order, seen = [header], {header}
        for path in order:
            fresh = set(self._readers.get(path, ())) - seen
            seen |= fresh
            order += sorted(fresh, key=lambda reader: (Path(reader).stem != stem, reader))
        return [path for path in order[1:] if path in self._units]
