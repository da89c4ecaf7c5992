"""Which things in the cache are netvet's. NETVET_CACHE may name a folder that holds others too."""

import re
import shutil
from pathlib import Path

from netvet.errors import MachineError

_KEY = r"(\w+-)?[0-9a-f]{20,64}"
_RELEASE = r"(debian|kernel\.org)-\d+\.\d[\w.~+]*"
_LOCK = "../{}.lock"
#: Before there were marks, netvet left other traces. For each kind: the form of an entry's name,
#: and the traces, of which it takes one.
_TRACES = [
    ("sources", f"{_KEY}|{_RELEASE}", [_LOCK]),
    ("workshops", f"{_KEY}|{_RELEASE}", ["state.json", "checked-out", "linux/.obj-*"]),
    ("git", "netdev", ["refs/fetched"]),
    ("git|kernels|inputs|selftests|guest|bundles|bisects", _KEY, [_LOCK]),
    ("apt", ".*", ["apt.conf"]),
]


def mark_of(path: Path) -> Path:
    """It lies beside the entry, whose content travels and is hashed, and covers its draft too."""
    return path.with_name(path.name.removesuffix(".partial") + ".netvet")


def is_ours(path: Path) -> bool:
    if path.is_symlink():
        return False
    if not path.is_dir():
        return path.parent.name == "series" and _is_download(path)
    if mark_of(path).is_file():
        return True
    name = path.name.removesuffix(".partial")
    if re.fullmatch(_KEY, name) and not any(path.iterdir()):  # As a kill may leave it.
        return True
    return any(
        any(path.glob(trace.format(name)))
        for kinds, form, traces in _TRACES
        if re.fullmatch(kinds, path.parent.name) and re.fullmatch(form, name)
        for trace in traces
    )


def _is_download(path: Path) -> bool:
    """It is named by one hash and starts with another."""
    if not (re.fullmatch("[0-9a-f]{64}", path.name) and path.is_file()):
        return False
    with path.open("rb") as file:
        return bool(re.fullmatch(b"[0-9a-f]{64}\n", file.read(65)))


def require_ours(path: Path) -> None:
    """To be called before netvet removes or overwrites what is there."""
    if (path.exists() or path.is_symlink()) and not is_ours(path):
        raise MachineError(
            f"{path} is in the way, and netvet cannot tell that it made it; "
            "move it, or set NETVET_CACHE to another folder"
        )


def claim(path: Path) -> None:
    """Make the folder `path` if it is absent, and mark it as netvet's."""
    require_ours(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    mark_of(path).touch()
    path.mkdir(exist_ok=True)


def discard(path: Path) -> None:
    """Remove a folder of netvet's. A kill never leaves half of it under its name."""
    mark_of(path).touch()
    doomed = path if path.suffix == ".partial" else path.with_name(path.name + ".partial")
    if doomed != path:
        shutil.rmtree(doomed, ignore_errors=True)
        path.rename(doomed)
    shutil.rmtree(doomed)
