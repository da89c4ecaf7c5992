"""`debian:X.Y` and `debian:X.Y.Z`: which source stands for that name."""

import re
import time
from pathlib import Path

from netvet.errors import InputError, MachineError, NetvetError
from netvet.host.cache import is_whole, use
from netvet.host.progress import Progress
from netvet.kernel import apt
from netvet.kernel.tarball import cached_source, kernel_org_source, sources_dir
from netvet.kernel.tree import UnpackedTree
from netvet.model.note import Notice

_LOOK_AGAIN_AFTER = 24 * 3600


def debian_tree(version: str, progress: Progress) -> UnpackedTree:
    if not re.fullmatch(r"\d+\.\d+(\.\d+)?", version):
        raise InputError(f"unknown base debian:{version}; write debian:7.2 or debian:7.2.12")
    use(sources_dir())
    notes = []
    try:
        folder = _remembered(version) or _obtain(version, progress)
    except MachineError as error:
        if not (earlier := _remembered(version, max_age=float("inf"))):
            raise
        folder = earlier
        notes.append(Notice.CACHED_SOURCE(source=earlier.name, error=str(error)))
    use(folder)
    origin, release = folder.name.split("-", 1)
    if origin != "debian":
        notes.append(Notice.NOT_DEBIANS(asked=version, release=release))
    elif _is_pinned(version) and release != version:
        notes.append(Notice.NEAREST_RELEASE(asked=version, release=release))
    tree = UnpackedTree(folder, f"debian:{release}")
    tree.notes = list(map(progress.tell, notes))
    return tree


def _is_pinned(version: str) -> bool:
    return version.count(".") == 2


def _memo(version: str) -> Path:
    return sources_dir() / f"latest-{version}"


def _remembered(version: str, max_age: float = _LOOK_AGAIN_AFTER) -> Path | None:
    """A source that needs no network: the exact release, or a recent answer for this name."""
    for origin in ("debian", "kernel.org"):
        if _is_pinned(version) and is_whole(exact := sources_dir() / f"{origin}-{version}"):
            return exact
    memo = _memo(version)
    recent = memo.is_symlink() and time.time() - memo.lstat().st_mtime < max_age
    return memo.resolve() if recent and is_whole(memo.resolve()) else None


def _obtain(version: str, progress: Progress) -> Path:
    folder = _choose(version, progress)
    memo = _memo(version)
    if memo.is_symlink() or not memo.exists():
        link = sources_dir() / f"latest-{time.time_ns()}.partial"
        link.symlink_to(folder.name)
        link.replace(memo)
    return folder


def _choose(version: str, progress: Progress) -> Path:
    name = "linux-source-" + ".".join(version.split(".")[:2])
    suites = apt.suites()
    seen: list[apt.Package] = []
    unreadable: list[MachineError] = []
    for suite in suites:
        progress.say(f"Looking for {name} in Debian's {suite.name}")
        try:
            seen += apt.source_packages(suite, progress)
        except MachineError as error:
            unreadable.append(error)
        fitting = [p for p in seen if p.name == name and f"{p.release}.".startswith(f"{version}.")]
        if fitting:
            return _unpacked(max(fitting, key=lambda p: _point(p.release)), progress)

    offered = ", ".join(sorted({p.name.removeprefix("linux-source-") for p in seen}))
    unknown = InputError(f"unknown base debian:{version}; Debian offers {offered}")
    if suites and not unreadable and not _is_pinned(version):
        raise unknown
    try:
        return kernel_org_source(version, progress)
    except NetvetError as error:
        if near := [p for p in seen if p.name == name]:
            nearest = min(near, key=lambda p: abs(_point(p.release) - _point(version)))
            return _unpacked(nearest, progress)
        if unreadable:
            raise MachineError(f"{unreadable[0]}; and {error}") from None
        if suites and isinstance(error, InputError):
            raise unknown from None
        raise


def _point(release: str) -> int:
    found = re.fullmatch(r"\d+\.\d+\.(\d+)", release)
    return int(found[1]) if found else 0


def _unpacked(package: apt.Package, progress: Progress) -> Path:
    return cached_source(
        f"debian-{package.release}",
        lambda scratch: apt.download_tarball(package, scratch, progress),
        progress,
    )
