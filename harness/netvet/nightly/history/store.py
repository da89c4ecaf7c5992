"""The folder of nights. A night appears by one rename, and its record never changes."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from netvet.errors import InputError
from netvet.host.cache import locked
from netvet.host.files import write_whole
from netvet.host.progress import Progress
from netvet.host.result_names import NIGHT_FILE
from netvet.model.night import Night
from netvet.model.note import Note, Notice

FORMAT: int = Night.model_fields["format"].default
_MARKER = "history.json"


def night_path(number: int) -> str:
    """Relative to the history's folder."""
    return f"nights/{number:06d}"


class Store:
    def __init__(self, root: Path, progress: Progress, *, create: bool = False) -> None:
        self.root = root.absolute()
        self._progress = progress
        self.notes: list[Note] = []
        marker = self.root / _MARKER
        if create and not marker.exists():
            self._create()
        try:
            version = json.loads(marker.read_bytes())["format"]
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(
                f"{root} holds no history; name the folder that `netvet nightly --history` filled"
            ) from None
        except (ValueError, KeyError, TypeError):
            raise InputError(f'{marker} is damaged; it should hold {{"format": 1}}') from None
        if version != FORMAT:
            raise InputError(
                f"{root} has format {version}, and this netvet reads format {FORMAT}. "
                "Upgrade netvet."
            )

    def _create(self) -> None:
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            names = {path.name for path in self.root.iterdir() if not path.name.startswith(".")}
            # The marker is there if another netvet has just made it.
            if _MARKER not in names and (foreign := names - {"lost+found"}):
                raise InputError(
                    f"{self.root} holds {min(foreign)} and is no history; "
                    "give --history a new or empty folder"
                )
            write_whole(self.root / _MARKER, json.dumps({"format": FORMAT}) + "\n")
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            raise InputError(f"cannot keep a history in {self.root}: {error.strerror}") from None

    @property
    def writable(self) -> bool:
        return os.access(self.root, os.W_OK)

    def folder(self, number: int) -> Path:
        return self.root / night_path(number)

    def numbers(self) -> list[int]:
        names = (path.name for path in self.root.glob("nights/*"))
        return sorted(int(name) for name in names if name.isdecimal())

    def stamp(self, number: int) -> int:
        """When the night's record was written."""
        try:
            return (self.folder(number) / NIGHT_FILE).stat().st_mtime_ns
        except OSError:
            return 0

    def read(self, number: int) -> Night | None:
        """A damaged night costs that night alone."""
        path = self.folder(number) / NIGHT_FILE
        try:
            return Night.model_validate(json.loads(path.read_bytes()))
        except (OSError, ValueError):
            self.notes.append(self._progress.tell(Notice.NIGHT_DAMAGED(path=path)))
            return None

    def latest(self) -> Night | None:
        return next(filter(None, map(self.read, reversed(self.numbers()))), None)

    @contextmanager
    def turn(self) -> Iterator[Path]:
        """Waits for any other night to end. Gives an empty folder, which `add` makes a night."""
        with locked(self.root / ".night", self._progress, "testing a night of this history"):
            draft = self.root / ".tonight"
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            try:
                yield draft
            finally:
                shutil.rmtree(draft, ignore_errors=True)

    def add(self, night: Night, draft: Path) -> Path:
        write_whole(draft / NIGHT_FILE, json.dumps(night.model_dump(), indent=1) + "\n")
        folder = self.folder(night.number)
        folder.parent.mkdir(exist_ok=True)
        return draft.rename(folder)

    def prune(self, latest: Night, keep_nights: int, keep_logs: int) -> None:
        """The night that found a failure stays whole for as long as the failure does."""
        evidence = {finding.since for finding in latest.findings}
        trash = self.root / ".trash"
        shutil.rmtree(trash, ignore_errors=True)
        for age, number in enumerate(reversed(self.numbers())):
            folder = self.folder(number)
            if number in evidence or not (folder / NIGHT_FILE).exists():
                continue
            if age >= keep_nights:
                shutil.rmtree(folder.rename(trash))
            elif age >= keep_logs and (folder / "logs").exists():
                # The night's own go last, as they are the sign that there is work to do.
                for logs in [*folder.glob("*/*/logs"), folder / "logs"]:
                    shutil.rmtree(logs, ignore_errors=True)
