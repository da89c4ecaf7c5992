"""SERIES, as the user typed it, to a Series."""

import difflib
import os
import re
import sys
from pathlib import Path
from urllib.parse import urlsplit

from netvet.errors import InputError
from netvet.host.paths import bundled
from netvet.model.series import Series
from netvet.series import assemble, folder, gittree, limits
from netvet.series.mail import read_mails

MANIFEST = "series.yaml"
#: Two dots that are not a step in a path.
RANGE = re.compile(r"(.*[^/])?\.\.(?!/).*")
MESSAGE_ID = re.compile(r"(?:id:)?<?([^\s<>./~][^\s<>]*@[^\s<>@/]+)>?")
FILE_SUFFIXES = (*folder.SUFFIXES, ".gz", ".yaml", ".yml")


def bundled_names() -> list[str]:
    return sorted(path.parent.name for path in bundled("patches").glob(f"*/{MANIFEST}"))


def load_series(spec: str, *, revision: int | None = None) -> Series:
    """Raises InputError for bad input, and MachineError if a service cannot be reached."""
    if spec == "-":
        return _from_stdin(revision)
    # A bundled name means the same in every directory; `./name` is the local one.
    if spec in bundled_names():
        return _from_path(bundled("patches") / spec, spec, revision)
    if spec and os.path.lexists(_expand(spec)):
        try:
            return _from_path(_expand(spec), spec, revision)
        except PermissionError as error:
            raise InputError(f"cannot read {error.filename}: {error.strerror}") from error
    if spec.lower().startswith(("http://", "https://", "patchwork:")):
        return _from_service(spec, revision)

    # A path and a ref can each hold an `@`.
    for at in (found.start() for found in re.finditer("@", spec[:4096])):
        if at and os.path.isdir(tree := _expand(spec[:at])):  # noqa: PTH112 (never raises)
            return _from_range(tree, spec[at + 1 :], spec, revision)
    if spec.endswith(FILE_SUFFIXES):
        raise _unknown(spec)
    if RANGE.fullmatch(spec):
        found = re.fullmatch(r"([^@]+)@(?!\{).*\.\..*", spec)
        if found and not RANGE.fullmatch(found[1]):
            raise InputError(f"{spec}: there is no folder {found[1]}")
        return _from_range(Path(), spec, spec, revision)
    if found := MESSAGE_ID.fullmatch(spec):
        from netvet.series import lore

        return lore.load(lore.service_root(), None, found[1], spec, revision)
    raise _unknown(spec)


def _expand(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path raises for an unknown user)


def _from_service(spec: str, revision: int | None) -> Series:
    from netvet.series import lore, patchwork

    if spec.lower().startswith("patchwork:"):
        return patchwork.load(patchwork.parse_id(spec), spec, revision)
    try:
        urlsplit(spec)
    except ValueError as error:
        raise InputError(f"{spec} is not a valid URL") from error
    address = patchwork.parse_url(spec)
    return patchwork.load(address, spec, revision) if address else lore.load_url(spec, revision)


def _from_range(tree: Path, commits: str, name: str, revision: int | None) -> Series:
    if ".." not in commits:
        raise InputError(f"{name} is not a range; for that one commit give {name}~1..{commits}")
    assemble.check_revision(name, revision, [1])
    return gittree.load_range(tree, commits, name)


def _from_stdin(revision: int | None) -> Series:
    name = "standard input"
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("`-` reads the series from standard input, but nothing is piped in")
    mails = read_mails(limits.read_stream(sys.stdin.buffer, name), name)
    return assemble.from_file(mails, name, revision=revision)


def _from_path(path: Path, name: str, revision: int | None) -> Series:
    if path.is_dir():
        manifests = (path / MANIFEST, path / "series.yml")
        path = next((one for one in manifests if os.path.lexists(one)), path)
    if not path.is_dir():
        if path.suffix in (".yaml", ".yml"):
            from netvet.series.manifest import load_manifest

            return load_manifest(path, name, revision)
        return assemble.from_file(read_mails(limits.read_file(path), name), name, revision=revision)
    if (path / ".git").exists() and not gittree.tracks_patches(path):
        assemble.check_revision(name, revision, [1])
        return gittree.load_uncommitted(path, name)
    return folder.load_folder(path, name, revision)


def _unknown(spec: str) -> InputError:
    names = bundled_names()
    near = difflib.get_close_matches(spec, names, n=1)
    hint = f"Did you mean {near[0]}?" if near else f"Bundled: {', '.join(names) or 'none'}"
    return InputError(f"{spec or repr(spec)}: no such file, folder or bundled series. {hint}")
