"""The folder that a command leaves its results in. It may hold the user's files too.

Its marker lists the files that netvet wrote, and netvet removes or replaces no other. While a
command is at work the marker names the command instead, so that what a kill leaves is known too.
"""

import fcntl
import json
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from netvet.errors import InputError
from netvet.host.result_names import (
    MARKER,
    WRITTEN_BY,
    Command,
    came_with_record,
    holds_no_verdict,
    named_as_by,
)


class _Busy(InputError):
    pass


def _new_folder() -> Path:
    root = Path("netvet-results")
    root.mkdir(exist_ok=True)
    if not (root / ".gitignore").exists():
        (root / ".gitignore").write_text("*\n")
    stamp = time.strftime("%Y%m%d-%H%M%S")
    for number in count(1):
        folder = root / (stamp if number == 1 else f"{stamp}-{number}")
        with suppress(FileExistsError):
            folder.mkdir()
            return folder
    raise AssertionError


def withdraw_verdict(out: Path | None) -> None:
    """The first thing that a command does, so that no way of ending leaves an earlier verdict.

    The logs and configs stay until it starts in earnest; a config may be among its inputs.
    """
    if out and (out / MARKER).is_file():
        # A netvet that is at work there has done this already.
        with suppress(_Busy), _must_be_writable(), _held(out):
            ours = _written(out)
            _record(out, ours)
            _remove(out, {name for name in ours if not holds_no_verdict(name)})
            _record(out, _written(out))


@contextmanager
def results_folder(chosen: Path | None, command: Command = "run") -> Iterator[Path]:
    """Without the files of an earlier command."""
    with _must_be_writable():
        out = (chosen or _new_folder()).absolute()
        out.mkdir(parents=True, exist_ok=True)
        if new := not (out / MARKER).exists():
            _require_free(out, command)
            (out / MARKER).touch()
    with _held(out):
        with _must_be_writable():
            _remove(out, set() if new else _written(out))
            _record(out, set())
            _require_free(out, command)
            (out / "logs").mkdir(exist_ok=True)
            (out / MARKER).write_text(json.dumps(command))
        try:
            yield out
        finally:
            with suppress(OSError):
                _record(out, _written(out))


def recorded_files(out: Path) -> set[str] | None:
    """None if netvet has not marked the folder."""
    return _written(out) if (out / MARKER).is_file() else None


def record_files(out: Path, names: Iterable[str]) -> None:
    """Adds to the files of a marked folder."""
    with suppress(_Busy), _held(out):
        _record(out, _written(out) | set(names))


def remove_logs(out: Path, folder: Path) -> None:
    """Removes what a command that is at work in `out` has written in one folder of its logs."""
    _remove(out, {n for n in named_as_by("run", out) if (out / n).is_relative_to(folder)})


@contextmanager
def _must_be_writable() -> Iterator[None]:
    try:
        yield
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"cannot write results to {error.filename}: {error.strerror}") from None


@contextmanager
def _held(out: Path) -> Iterator[None]:
    with _must_be_writable():
        marker = (out / MARKER).open("a")
    with marker:
        try:
            fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise _Busy(f"another netvet is writing to {out}; choose another --out") from None
        yield


def _require_free(out: Path, command: Command) -> None:
    if taken := named_as_by(command, out):
        raise InputError(
            f"{out / min(taken)} is not netvet's and would be lost; "
            "move it, or choose another --out"
        )


def _record(out: Path, names: set[str]) -> None:
    (out / MARKER).write_text(json.dumps(sorted(names)))


def _written(out: Path) -> set[str]:
    """The files of netvet's that are still in a marked folder."""
    try:
        record = json.loads((out / MARKER).read_bytes())
    except ValueError:
        record = None
    if isinstance(record, list):
        possible = {name for command in WRITTEN_BY for name in named_as_by(command, out)}
        names = possible & set(map(str, record))
    elif isinstance(record, str) and record in WRITTEN_BY:
        names = named_as_by(record, out)
    else:
        names = _written_without_record(out)
    return {name for name in names if (out / name).is_file() and not (out / name).is_symlink()}


def _written_without_record(out: Path) -> set[str]:
    """netvet once left the marker empty. It then kept the names of its command for itself."""
    if (out / ".netvet-night").exists():
        command = "nightly"
    elif (out / "bisect.json").exists() and not (out / "result.json").exists():
        command = "bisect"
    else:
        command = "run"
    return {name for name in named_as_by(command, out) if not came_with_record(name)}


def _remove(out: Path, names: set[str]) -> None:
    """Also the folders that this leaves empty."""
    for name in sorted(names, key=holds_no_verdict):
        (out / name).unlink(missing_ok=True)
        with suppress(OSError):
            for folder in Path(name).parents[:-1]:
                (out / folder).rmdir()
