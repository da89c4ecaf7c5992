"""The programs of a guest whose architecture is not the host's, from Debian's packages."""

import shutil
from functools import cache
from pathlib import Path

from netvet.errors import MachineError
from netvet.host.arch import Arch
from netvet.host.cache import digest, entry
from netvet.host.paths import cache_dir
from netvet.host.process import run
from netvet.host.progress import Progress
from netvet.kernel import apt

_PACKAGES = (
    *("dash", "bash", "coreutils", "grep", "sed", "netbase"),
    *("iproute2", "ethtool", "iperf3", "iputils-ping", "iptables"),
)


@cache
def foreign_root(arch: Arch) -> Path:
    """A cached folder with `usr` and `etc`. Nothing in the packages is run on the host."""
    folder = cache_dir() / "roots" / f"{arch.name}-{digest(_PACKAGES)}"
    return entry(folder, lambda into: _unpack(arch, into), Progress())


def _unpack(arch: Arch, root: Path) -> None:
    if not (suite := next((each for each in apt.suites() if "-" not in each.name), None)):
        raise MachineError(
            f"the programs of an {arch.name} guest come from this machine's Debian mirror, "
            "and it has none; use netvet's Containerfile"
        )
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    downloads = root / "downloads"
    foreign = apt.Suite(suite.uri, suite.name, arch.debian)
    for package in apt.download_packages(foreign, _PACKAGES, downloads, Progress()):
        extract = 'dpkg-deb --fsys-tarfile "$0" | tar -x --keep-directory-symlink --no-same-owner'
        run(
            ["sh", "-c", f"{extract} --exclude=./usr/share --no-same-permissions", package],
            cwd=root,
        )
    shutil.rmtree(downloads)
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / name).unlink()
