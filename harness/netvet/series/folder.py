"""Patches in a folder: git format-patch's, quilt's, or a maildir."""

import re
from pathlib import Path

from netvet.errors import InputError
from netvet.model.series import Series
from netvet.series import assemble, limits, mime
from netvet.series.diff import find_diff
from netvet.series.mail import Mail, read_mails

SUFFIXES = (".patch", ".diff", ".mbox", ".mbx", ".eml")
LEFTOVERS = ("~", ".orig", ".rej", ".bak")


def list_files(folder: Path) -> list[Path]:
    """In the order that people number them: 2 before 10."""

    def natural(path: Path) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name)

    try:
        paths = [path for path in folder.iterdir() if not path.name.startswith(".")]
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from error
    return sorted((path for path in paths if not path.is_dir()), key=natural)


def read_files(paths: list[Path], name: str) -> list[Mail]:
    limits.check_count(len(paths), name)
    mails: list[Mail] = []
    size = 0
    for path in paths:
        data = limits.read_file(path)
        size += len(data)
        limits.check_size(size, name)
        if not data.strip():
            raise InputError(f"{path} is empty")
        mails += read_mails(data, str(path))
        limits.check_count(len(mails), name)
    return mails


def patch_files(folder: Path) -> list[Path]:
    return [path for path in list_files(folder) if _holds_patches(path)]


def left_out(folder: Path, listed: list[Path], listing: str) -> list[str]:
    """A note for each file of patches that `listing` does not name."""
    return [
        f"{path.name} is not in {listing}" for path in patch_files(folder) if path not in listed
    ]


def load_folder(folder: Path, name: str, revision: int | None) -> Series:
    if maildir := [folder / box for box in ("cur", "new") if (folder / box).is_dir()]:
        paths = [path for box in maildir for path in list_files(box)]
        return assemble.from_heap(read_files(paths, name), name, revision=revision)
    if (folder / "series").is_file():
        paths = quilt_files(folder)
        notes = left_out(folder, paths, "`series`")
        return assemble.in_order(read_files(paths, name), name, revision=revision, notes=notes)
    paths = patch_files(folder)
    if not paths:
        raise InputError(f"{name} holds no patches: it has no series.yaml, *.patch or mail")
    mails = read_files(paths, name)
    if _names_give_order(paths, mails):
        assemble.check_complete(mails, name)
        return assemble.in_order(mails, name, revision=revision)
    for mail in mails:
        if mail.bare or (mail.lost_diff and not mail.message_id and not mail.is_cover):
            mail.patch()
    return assemble.from_heap(mails, name, revision=revision)


def _holds_patches(path: Path) -> bool:
    if path.name.lower().removesuffix(".gz").endswith(SUFFIXES):
        return True
    if path.name.endswith(LEFTOVERS) or not path.is_file():
        return False
    try:
        with path.open("rb") as stream:
            head = stream.read(8192)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    return mime.starts_like_mail(head) or find_diff(head) == 0


def _names_give_order(paths: list[Path], mails: list[Mail]) -> bool:
    """True of one patch to a file, unless the files are mail saved as it happened to arrive."""
    if len(mails) != len(paths) or any(mail.subject.reply for mail in mails):
        return False
    patches = [mail for mail in mails if not mail.is_cover]
    if len({mail.subject.version or 1 for mail in patches if mail.subject.tagged}) > 1:
        return False
    counters = [(mail.subject.number, mail.subject.total) for mail in mails if mail.subject.total]
    if not counters:
        ids = [mail.message_id for mail in mails if mail.message_id]
        return len(set(ids)) == len(ids)
    numbers = [re.match(r"(\d+)\b.*\.(patch|diff)$", path.name) for path in paths]
    distinct = {int(found[1]) for found in numbers if found}
    return len(distinct) == len(paths) and len(set(counters)) == len(counters)


def quilt_files(folder: Path) -> list[Path]:
    lines = mime.to_text(limits.read_file(folder / "series")).splitlines()
    entries = [words for line in lines if (words := line.partition("#")[0].split())]
    for entry in entries:
        if set(entry[1:]) - {"-p0", "-p1"}:
            raise InputError(
                f"{folder / 'series'}: cannot honour the options in `{' '.join(entry)}`"
            )
    return [folder / entry[0] for entry in entries]
