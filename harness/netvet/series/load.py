"""SERIES, as the user typed it, to a Series."""

import difflib
import os
import sys
from pathlib import Path

from netvet.errors import InputError
from netvet.host.paths import bundled
from netvet.model.series import Series
from netvet.series import assemble, folder, limits
from netvet.series.mail import read_mails

MANIFEST = "series.yaml"


def bundled_names() -> list[str]:
    return sorted(path.parent.name for path in bundled("patches").glob(f"*/{MANIFEST}"))


def load_series(spec: str, *, revision: int | None = None) -> Series:
    """Raises InputError for bad input, and MachineError if a service cannot be reached."""
    if spec == "-":
        return _from_stdin(revision)
    # A bundled name means the same in every directory; `./name` is the local one.
    if spec in bundled_names():
        return _from_path(bundled("patches") / spec, spec, revision)
    path = Path(os.path.expanduser(spec))  # noqa: PTH111 (Path raises for an unknown user)
    if spec and os.path.lexists(path):
        return _from_path(path, spec, revision)
    raise _unknown(spec)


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
    if folder.is_maildir(path):
        return folder.load_maildir(path, name, revision)
    return folder.load_folder(path, name, revision)


def _unknown(spec: str) -> InputError:
    names = bundled_names()
    near = difflib.get_close_matches(spec, names, n=1)
    hint = f"Did you mean {near[0]}?" if near else f"Bundled: {', '.join(names) or 'none'}"
    return InputError(f"{spec or repr(spec)}: no such file, folder or bundled series. {hint}")
