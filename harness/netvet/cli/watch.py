"""`--watch`: waiting for a series on this machine to change."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from typer import Exit

from netvet.errors import InputError, NetvetError
from netvet.host.process import attempt
from netvet.host.progress import Progress
from netvet.host.pruning import kept_below_cap

_SECONDS_APART = 0.5
Stamp = list[tuple[str, int, int]]


def repeat_on_change(specs: Sequence[str], once: Callable[[], None], progress: Progress) -> None:
    """Until netvet is interrupted. A half-made edit that is bad input does not end it."""
    watcher = Watcher(specs)
    while True:
        try:
            with kept_below_cap(), suppress(Exit):
                once()
        except NetvetError as error:
            progress.say(f"netvet: {error}")
        progress.say("Waiting for a change. Ctrl-C ends.")
        watcher.wait()


class Watcher:
    def __init__(self, specs: Sequence[str]) -> None:
        self._paths = [path for path in map(_place, specs) if path]
        if not self._paths:
            raise InputError("--watch needs a series that is a tree, a folder or a file here")
        self._seen = self._stamp()

    def wait(self) -> None:
        """Until the files differ from what they were at the last call, and have come to rest."""
        latest = self._seen
        while latest != (latest := self._stamp()) or latest == self._seen:
            time.sleep(_SECONDS_APART)
        self._seen = latest

    def _stamp(self) -> Stamp:
        stamp = []
        for file in (file for path in self._paths for file in _files(path)):
            with suppress(OSError):
                status = file.stat()
                stamp.append((str(file), status.st_mtime_ns, status.st_size))
        return stamp


def _place(spec: str) -> Path | None:
    """A range of a tree is written PATH@RANGE."""
    places = (Path(name).expanduser() for name in (spec, spec.rpartition("@")[0]) if name)
    return next((place for place in places if os.access(place, os.F_OK)), None)


def _files(path: Path) -> list[Path]:
    if not (path / ".git").exists():
        return sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]
    git = ["git", "--no-optional-locks", "-C", str(path)]
    edited = attempt([*git, "diff", "--name-only", "-z", "HEAD"]).stdout.split(b"\0")
    commits = attempt([*git, "rev-parse", "--git-path", "logs/HEAD"]).stdout.strip()
    return [path / os.fsdecode(name) for name in (*edited, commits) if name]
