"""Keeps fetched series, to spare the services and to outlast their outages."""

import contextlib
import hashlib
import time
from collections.abc import Callable
from dataclasses import replace

from netvet.errors import MachineError, NetvetError
from netvet.host.files import write_whole
from netvet.host.paths import cache_dir
from netvet.model.series import Series

FRESH_SECONDS = 3600


def cached(key: str, fetch: Callable[[], bytes], parse: Callable[[bytes], Series]) -> Series:
    """Only what gave a series is kept, so an incomplete one is asked for again every time."""
    path = cache_dir() / "series" / hashlib.sha256(key.encode(errors="replace")).hexdigest()
    kept, fetched_at = None, 0.0
    with contextlib.suppress(OSError, NetvetError):
        digest, _, data = path.read_bytes().partition(b"\n")
        fetched_at = path.stat().st_mtime
        if digest == _digest(data):
            kept = replace(parse(data), remote=True)
    if kept and 0 <= time.time() - fetched_at < FRESH_SECONDS:
        return kept

    try:
        data = fetch()
    except MachineError as error:
        if not kept:
            raise
        day = time.strftime("%Y-%m-%d", time.gmtime(fetched_at))
        return replace(kept, notes=(*kept.notes, f"using the copy fetched on {day}: {error}"))
    series = parse(data)
    with contextlib.suppress(OSError):  # That costs only another download.
        write_whole(path, _digest(data) + b"\n" + data)
    return replace(series, remote=True)


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()
