"""Where netvet keeps and finds things."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from netvet.errors import InputError, MachineError

PACKAGE = Path(__file__).resolve().parents[1]


def user_path(text: str) -> Path:
    """Absolute. As in a shell, `~name` stays as it is if there is no such user."""
    return Path(os.path.realpath(os.path.expanduser(text)))  # noqa: PTH111 (Path would raise)


def unknown_home(text: str) -> str | None:
    """What is wrong, if a path starts with the `~name` of no user."""
    start = os.path.expanduser(text).partition("/")[0]  # noqa: PTH111
    return f"{start} is no user's home folder; yours is ~/" if start.startswith("~") else None


def cache_dir() -> Path:
    if not (chosen := os.environ.get("NETVET_CACHE")):
        return platformdirs.user_cache_path("netvet")
    if problem := unknown_home(chosen):
        raise InputError(f"NETVET_CACHE: {problem}")
    return user_path(chosen)


@contextmanager
def cache_must_be_writable() -> Iterator[None]:
    """Gives the system's refusal to write in the cache a message with the cure."""
    try:
        yield
    except OSError as error:
        refusals = (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.EEXIST)
        if error.errno not in refusals or not isinstance(error.filename, str | Path):
            raise
        path, cache = Path(error.filename), cache_dir()
        if not (path.is_relative_to(cache) or cache.is_relative_to(path)):
            raise
        raise MachineError(
            f"the cache {cache} cannot be written ({path}: {error.strerror}); "
            "set NETVET_CACHE to a folder that can"
        ) from None


def bundled(name: str) -> Path:
    """`kconfigs` or `patches`: inside the package in a wheel, at the top of a checkout."""
    installed = PACKAGE / "bundled" / name
    return installed if installed.is_dir() else PACKAGE.parents[1] / name
