"""The syntax of `--base`."""

import re
from collections.abc import Sequence

from netvet.errors import InputError
from netvet.host.paths import user_path
from netvet.host.progress import Progress
from netvet.kernel import git
from netvet.kernel.debian import debian_tree
from netvet.kernel.tarball import tarball_tree
from netvet.kernel.tree import FolderTree, Tree
from netvet.model.series import Series

# Up to the path, an @ belongs to the user name.
_URL = re.compile(
    r"(?P<url>([a-z][a-z0-9+]*://[^/]*|[\w.-]+@[\w.-]+:)[^@]*)(@(?P<ref>.+))?", re.DOTALL
)


def default_base(stack: Sequence[Series]) -> str:
    """The base that the series ask for, which must be the same for all that ask."""
    wishes = {series.name: wish for series in stack if (wish := _wish(series))}
    if len(set(wishes.values())) > 1:
        listed = ", ".join(f"{name} is for {wish}" for name, wish in wishes.items())
        raise InputError(f"the series name different bases ({listed}); choose one with --base")
    return next(iter(wishes.values()), "net-next")


def _wish(series: Series) -> str | None:
    if series.base:
        return series.base
    if series.base_commit:
        return f"{series.tree or 'net-next'}@{series.base_commit}"
    return series.tree


def open_base(spec: str, progress: Progress) -> Tree:
    tree = _open(spec, progress)
    if tree.read("Kconfig") is None or tree.read("Makefile") is None:
        raise InputError(f"{spec} is not a Linux source tree: it has no Kconfig and Makefile")
    return tree


def split_remote(spec: str) -> tuple[str, str | None] | None:
    """The name or URL of a remote tree, and its ref. None for any other kind of base."""
    name, _, ref = spec.partition("@")
    if name in git.NETDEV_TREES:
        return name, ref or None
    url = _URL.fullmatch(spec)
    return (url["url"], url["ref"]) if url else None


def _open(spec: str, progress: Progress) -> Tree:
    if spec.startswith("debian:"):
        return debian_tree(spec.removeprefix("debian:"), progress)
    if remote := split_remote(spec):
        return git.remote_tree(*remote, progress)

    # Both a path and a ref may hold an @, so take the longest path that exists.
    cuts = [len(spec), *(at for at in reversed(range(len(spec))) if spec[at] == "@")]
    for cut in cuts:
        path, ref = user_path(spec[:cut]), spec[cut + 1 :]
        if not cut or not path.exists():
            continue
        if git.is_repository(path):
            return git.local_tree(path, ref or None, progress)
        if ref:
            raise InputError(f"{path} is not a git repository, so it has no {ref!r}")
        return FolderTree(path) if path.is_dir() else tarball_tree(path, progress)
    raise InputError(
        f"unknown base {spec!r}: it is no file or folder, and not net-next, net, "
        "URL@REF or debian:X.Y"
    )
