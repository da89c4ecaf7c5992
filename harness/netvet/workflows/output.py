"""The folder that a run leaves its results in."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from netvet.errors import InputError

_MARKER = ".netvet-results"
_OURS = ("result.json", "junit.xml", "report.*", "command.sh", "base.config", "patched.config")
_BISECTS = ("bisect.json", "bisect.html", "bisect.log")


def _new_folder() -> Path:
    root = Path("netvet-results")
    root.mkdir(exist_ok=True)
    (root / ".gitignore").write_text("*\n")
    stamp = time.strftime("%Y%m%d-%H%M%S")
    for number in count(1):
        folder = root / (stamp if number == 1 else f"{stamp}-{number}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        return folder
    raise AssertionError


@contextmanager
def results_folder(chosen: Path | None) -> Iterator[Path]:
    """An earlier run's results go first, so that a run which is cut short leaves no verdict."""
    try:
        out = (chosen or _new_folder()).absolute()
        out.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"cannot write results to {error.filename}: {error.strerror}") from None
    earlier = [
        path for pattern in (*_OURS, *_BISECTS, "reach.lcov", "logs") for path in out.glob(pattern)
    ]
    if earlier and not (out / _MARKER).exists():
        raise InputError(f"{earlier[0]} is not netvet's and would be lost; choose another --out")
    (out / _MARKER).touch()
    lock = FileLock(out / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"another netvet is writing to {out}; choose another --out") from None
    try:
        for path in earlier:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        (out / "logs").mkdir()
        yield out
    finally:
        lock.release()
