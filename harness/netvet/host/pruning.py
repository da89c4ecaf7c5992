"""Keeping the cache below its cap, by removing what was used longest ago."""

import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from netvet.errors import InputError, MachineError
from netvet.host import mirrors
from netvet.host.cache import added, alone_in_cache
from netvet.host.memo import Memo
from netvet.host.ownership import discard, is_ours, mark_of
from netvet.host.paths import cache_dir
from netvet.host.process import attempt

DEFAULT_CAP = "20G"
#: In a full cache, a mirror that takes more than this share keeps only the last week's commits.
_MIRROR_SHARE, _WEEK = 0.25, 7 * 86400
_KINDS = (
    *("sources", "git", "workshops", "kernels", "inputs", "selftests", "guest", "series"),
    *("bundles", "bisects", "measured", "roots"),
)


@dataclass(frozen=True)
class Entry:
    path: Path
    kind: str
    size: int
    used: float


def parse_size(text: str) -> int:
    if not (found := re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([KMGT])i?)?B?", text.strip(), re.I)):
        raise InputError(f"{text!r} is no size; write it like 500M or 20G")
    return int(float(found[1]) * 1024 ** " KMGT".index((found[2] or " ").upper()))


def cap() -> int:
    return parse_size(os.environ.get("NETVET_CACHE_MAX") or DEFAULT_CAP)


def _ccache_parts(folder: Path) -> list[Path]:
    """What ccache keeps in a folder that netvet made for it. Its settings are the user's."""
    parts = [*folder.glob("[0-9a-f]"), folder / "tmp", folder / "lock"] if is_ours(folder) else []
    return [part for part in parts if part.is_dir() and not part.is_symlink()]


def entries() -> list[Entry]:
    """Sources come first, so the files that a build tree shares with them count once."""
    root = cache_dir()
    folders = [path for kind in _KINDS for path in sorted(root.glob(f"{kind}/*")) if is_ours(path)]
    if _ccache_parts(root / "ccache"):
        folders.append(root / "ccache")
    names = b"".join(os.fsencode(path) + b"\0" for path in folders)
    said = attempt(["du", "-s", "-B1", "-0", "--files0-from=-"], stdin=names).stdout
    found = []
    for row in said.split(b"\0")[:-1]:
        size, _, name = row.partition(b"\t")
        if (path := Path(os.fsdecode(name))).exists():
            kind = path.relative_to(root).parts[0]
            found.append(Entry(path, kind, int(size), path.stat().st_mtime))
    return found


def prune(limit: int, *, keep_since: float = float("inf")) -> list[Entry] | None:
    """What was removed, or None if another netvet is using the cache."""
    with alone_in_cache() as alone:
        if not alone:
            return None
        removed: list[Entry] = []
        found, share = entries(), limit * _MIRROR_SHARE
        if large := [e for e in _mirrors_in_use(found, limit, keep_since) if e.size > share]:
            for entry in large:
                _trim(entry, keep_since - _WEEK)
            found = entries()
        # Again, because a source's files stay as long as its build tree does.
        while chosen := _oldest(found, limit, keep_since):
            for entry in chosen:
                _remove(entry)
            removed += chosen
            found = entries()
        for entry in _mirrors_in_use(found, limit, keep_since):
            _trim(entry, keep_since)
        return removed


def _mirrors_in_use(found: list[Entry], limit: int, keep_since: float) -> list[Entry]:
    """None unless the cache is too large."""
    full = sum(entry.size for entry in found) > limit
    return [entry for entry in found if full and entry.kind == "git" and entry.used >= keep_since]


def _trim(mirror: Entry, since: float) -> None:
    # A mirror that git cannot read must not keep the rest from being pruned.
    with suppress(MachineError):
        mirrors.trim(mirror.path, since)


@contextmanager
def kept_below_cap() -> Iterator[None]:
    """Prunes after a command that has added to the cache, sparing what the command used."""
    limit, started = cap(), time.time() - 1
    try:
        yield
    except KeyboardInterrupt:
        added.clear()
        raise
    finally:
        if added:
            with suppress(OSError, MachineError):
                if _size_at_most() > limit / 2:
                    prune(limit, keep_since=started)


def _size_at_most() -> int:
    """Counting takes seconds. Within the hour, all that the disk has gained is added instead."""
    counts, used = Memo("size", time.time() // 3600), shutil.disk_usage(cache_dir()).used
    if not (count := counts.get()):
        counts.keep(count := (sum(entry.size for entry in entries()), used))
    size, used_then = count
    return int(size + max(used - used_then, 0))


def _oldest(found: list[Entry], limit: int, keep_since: float) -> list[Entry]:
    excess, chosen = sum(entry.size for entry in found) - limit, []
    # ccache's folder does not show when it was used, and it serves every base.
    for entry in sorted(found, key=lambda entry: (entry.kind == "ccache", entry.used)):
        if excess > 0 and entry.used < keep_since:
            chosen.append(entry)
            excess -= entry.size
    return chosen


def _remove(entry: Entry) -> None:
    path = entry.path
    if entry.kind == "ccache":
        for part in _ccache_parts(path):
            shutil.rmtree(part)
        with suppress(OSError):
            path.rmdir()
    elif path.is_dir():
        discard(path)
    else:
        path.unlink(missing_ok=True)
        return
    # Left behind, these would vouch for whatever takes the name next.
    mark = mark_of(path)
    if not any(mark.with_suffix(suffix).exists() for suffix in ("", ".partial")):
        mark.unlink(missing_ok=True)
        mark.with_suffix(".lock").unlink(missing_ok=True)
