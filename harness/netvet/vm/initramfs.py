"""The guest's root: netvet's one program, and what makes the host's /usr usable there."""

import stat
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from netvet.host.arch import Arch, host_arch
from netvet.host.cache import digest, entry
from netvet.host.paths import PACKAGE, cache_dir
from netvet.host.process import run
from netvet.host.progress import Progress
from netvet.host.requirements import GUEST_PATH
from netvet.kernel.foreign_root import foreign_root

_FILES = ("etc/ld.so.cache", "etc/protocols", "etc/services")
_ALTERNATIVES = "etc/alternatives"


@cache
def _key(root: Path) -> str:
    sources = [
        path.read_text() for path in [*sorted(PACKAGE.glob("guest/**/*.[ch]")), Path(__file__)]
    ]
    copied = filter(Path.exists, (root / name for name in (*_FILES, _ALTERNATIVES)))
    return digest(sources, root.name, [path.stat().st_mtime_ns for path in copied], GUEST_PATH)


def guest_root(arch: Arch) -> Path:
    """The guest sees its `usr`."""
    return foreign_root(arch) if arch.foreign else Path("/")


def guest_files(arch: Arch | None = None) -> Path:
    """A cached folder with `init`, `initramfs` and `reenter.so`."""
    arch = arch or host_arch()
    return entry(cache_dir() / "guest" / _key(guest_root(arch)), partial(_build, arch), Progress())


def _build(arch: Arch, folder: Path) -> None:
    gcc, root = f"{arch.prefix}gcc", guest_root(arch)
    flags = ["-static", "-O2", "-s", "-pthread", "-D_GNU_SOURCE", f'-DGUEST_PATH="{GUEST_PATH}"']
    run([gcc, *flags, "-o", folder / "init", *sorted(PACKAGE.glob("guest/*.c"))])
    preload = PACKAGE / "guest/preload/reenter.c"
    run([gcc, "-shared", "-fPIC", "-O2", "-s", "-o", folder / "reenter.so", preload])
    members = [*_members((folder / "init").read_bytes(), root), ("TRAILER!!!", 0, b"")]
    archive = b"".join(_cpio(number, *member) for number, member in enumerate(members, 1))
    (folder / "initramfs").write_bytes(archive)


def _members(init: bytes, root: Path) -> Iterator[tuple[str, int, bytes]]:
    folder, file, link = stat.S_IFDIR | 0o755, stat.S_IFREG | 0o644, stat.S_IFLNK | 0o777
    yield "init", file | 0o111, init
    for name in ("etc", "etc/alternatives", "var"):
        yield name, folder, b""
    for name in ("bin", "sbin", "lib", "lib64"):
        yield name, link, f"usr/{name}".encode()
    yield "var/run", link, b"/run"
    yield "var/tmp", link, b"/tmp"
    yield "etc/passwd", file, b"root:x:0:0::/tmp:/bin/sh\n"
    yield "etc/group", file, b"root:x:0:\n"
    yield "etc/hosts", file, b"127.0.0.1 localhost\n::1 localhost\n"
    for path in filter(Path.exists, (root / name for name in _FILES)):
        yield f"etc/{path.name}", file, path.read_bytes()
    for path in filter(Path.is_symlink, sorted((root / _ALTERNATIVES).glob("*"))):
        if "/share/" not in str(path.readlink()):
            yield f"etc/alternatives/{path.name}", link, bytes(path.readlink())


def _cpio(inode: int, name: str, mode: int, data: bytes) -> bytes:
    """One member in the "newc" format."""
    path = name.encode() + b"\0"
    fields = (inode, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(path), 0)
    head = b"070701" + b"".join(b"%08x" % field for field in fields) + path
    return head + bytes(-len(head) % 4) + data + bytes(-len(data) % 4)
