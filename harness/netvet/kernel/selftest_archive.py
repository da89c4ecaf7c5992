"""Packing built selftests for the guest, laid out as `make install` leaves them."""

import io
import os
import tarfile
from collections.abc import Collection, Iterator
from pathlib import Path

ROOT = "tools/testing/selftests"
#: In the key of a cached archive. It goes up whenever the same tests would be packed otherwise.
LAYOUT = 2
#: Where the helpers of the networking tests are.
_LIBRARIES = ("kselftest", "net", "net/lib", "net/forwarding")
#: What the Python tests load from outside the selftests, and where they look for it.
_YNL = (
    ("tools/net/ynl", "*.py", "net/lib/ynl"),
    ("Documentation/netlink", "*.yaml", "net/lib"),
)
_MADE = {
    # The Python library knows installed tests by it.
    "kselftest-list.txt": b"",
    # It also waits for udev after making a device, and the guest has no udev.
    "bin/udevadm": b"#!/bin/sh\n",
}


def pack(collections: Collection[str], source: Path, archive: Path) -> None:
    """`source` is the top of a kernel tree. Links that lead out of it are left out."""
    root = source / ROOT
    folders = [Path(name) for name in _LIBRARIES]
    for collection in map(Path, collections):
        folders += [collection, *(above / "lib" for above in (collection, *collection.parents))]
    members = {
        path.relative_to(root): path
        # The topmost lib/ is a collection, and no library.
        for folder in dict.fromkeys(folders)
        if folder != Path("lib") or "lib" in collections
        for path in _files(root / folder)
        if path.suffix not in (".c", ".h", ".a")
    }
    for origin, pattern, place in _YNL:
        for path in (source / origin).rglob(pattern):
            members[place / path.relative_to(source / origin)] = path
    with tarfile.open(archive, "w") as tar:
        for name, path in sorted(members.items()):
            if Path(os.path.realpath(path)).is_relative_to(source.resolve()) and path.is_file():
                tar.add(path, name)
        for made, content in _MADE.items():
            member = tarfile.TarInfo(made)
            member.size, member.mode = len(content), 0o755
            tar.addfile(member, io.BytesIO(content))


def _files(folder: Path) -> Iterator[Path]:
    """With its folders of data and libraries. One that has a Makefile is another collection."""
    for path in folder.glob("*"):
        if not path.is_dir():
            yield path
        elif not (path.is_symlink() or (path / "Makefile").exists()):
            yield from _files(path)
