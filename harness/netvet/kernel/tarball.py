"""Bases from source tarballs, a user's own or kernel.org's."""

import hashlib
import os
import re
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from netvet.errors import InputError, MachineError
from netvet.host.cache import entry
from netvet.host.paths import cache_dir
from netvet.host.process import attempt, complaint
from netvet.host.progress import Progress
from netvet.kernel.tree import UnpackedTree


def sources_dir() -> Path:
    return cache_dir() / "sources"


def cached_source(name: str, obtain: Callable[[Path], Path], progress: Progress) -> Path:
    """The unpacked source `name`. If it is absent, `obtain` gets a scratch folder and
    returns the tarball."""

    def fill(folder: Path) -> None:
        scratch, content = folder / ".scratch", folder / ".content"
        scratch.mkdir()
        content.mkdir()
        tarball = obtain(scratch)
        with progress.task(f"Unpacking {tarball.name}"):
            _unpack(tarball, content)
        shutil.rmtree(scratch)
        top = list(content.iterdir())
        root = top[0] if len(top) == 1 and top[0].is_dir() and not top[0].is_symlink() else content
        for item in list(root.iterdir()):
            item.rename(folder / item.name)
        shutil.rmtree(content)

    return entry(sources_dir() / name, fill, progress)


def _unpack(tarball: Path, folder: Path) -> None:
    done = attempt(
        ["tar", "--force-local", "--no-same-owner", "--touch", "-xf", tarball, "-C", folder],
        env={"XZ_OPT": "-T0"},
    )
    if re.search(b"No space left|quota exceeded|Wrote only", done.stderr):
        raise MachineError(f"the disk that holds {cache_dir()} is full; free some space")
    if done.returncode:
        raise InputError(f"{tarball} is not a readable tarball: {complaint(done)}")


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def tarball_tree(tarball: Path, progress: Progress) -> UnpackedTree:
    name = "tarball-" + _sha256(tarball)[:20]
    return UnpackedTree(cached_source(name, lambda _: tarball, progress), str(tarball))


def kernel_org_source(release: str, progress: Progress) -> Path:
    """A release's source, checked against kernel.org's list of checksums."""
    import requests

    from netvet.host import http

    root = os.environ.get("NETVET_KERNEL_ORG_URL", "https://cdn.kernel.org/pub/linux/kernel")
    folder = f"{root}/v{release.split('.')[0]}.x"
    name = f"linux-{release.removesuffix('.0') if release.count('.') == 2 else release}.tar.xz"

    def checksum_in(listing: requests.Response) -> str:
        if not listing.ok and listing.status_code != 404:
            raise http.Failed(f"HTTP {listing.status_code}")
        for row in map(str.split, listing.text.splitlines()):
            if row[1:] == [name]:
                return row[0]
        raise InputError(f"kernel.org has no {name}")

    def save(path: Path, response: requests.Response) -> None:
        if not response.ok:
            raise http.Failed(f"HTTP {response.status_code}")
        size = int(response.headers.get("Content-Length", 0))
        with progress.task(f"Downloading {name}") as update, path.open("wb") as file:
            for chunk in response.iter_content(1 << 20):
                file.write(chunk)
                update(file.tell() / size if size else None, f"{file.tell() >> 20} MB")

    def download(scratch: Path) -> Path:
        checksum = http.request("GET", f"{folder}/sha256sums.asc", checksum_in)
        http.request("GET", f"{folder}/{name}", partial(save, scratch / name), timeout=(10, 60))
        if _sha256(scratch / name) != checksum:
            raise MachineError(f"{name} from kernel.org does not match its checksum")
        return scratch / name

    try:
        return cached_source(f"kernel.org-{release}", download, progress)
    except http.Failed as error:
        raise MachineError(f"cannot download {folder}/{name}: {error}") from error
