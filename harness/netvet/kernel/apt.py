"""Debian's packages, through an apt state that is netvet's own."""

import os
import platform
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from netvet.errors import MachineError
from netvet.host.cache import locked
from netvet.host.ownership import claim
from netvet.host.paths import cache_dir
from netvet.host.process import Child, attempt, complaint, run
from netvet.host.progress import Progress

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


@dataclass(frozen=True)
class Suite:
    uri: str
    name: str
    arch: str = ""
    """Debian's name for it, if it is not the host's."""

    @property
    def state(self) -> Path:
        return cache_dir() / "apt" / "-".join(filter(None, [self.name, self.arch]))


@dataclass(frozen=True)
class Package:
    suite: Suite
    name: str
    version: str
    size: int

    @property
    def release(self) -> str:
        """The upstream release, such as 7.2.12."""
        return self.version.split("-")[0]


def suites() -> list[Suite]:
    """The suites to look in, best first, on the mirrors that this machine is set up for."""
    if not shutil.which("apt-get") or not KEYRING.exists():
        return []
    system = platform.freedesktop_os_release()
    if system.get("ID") != "debian":
        return []
    listing = attempt(
        ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE)"]
    )
    rows = [line.split() for line in dict.fromkeys(listing.stdout.decode().splitlines())]
    configured = [Suite(*row) for row in rows if len(row) == 2]
    names = [system.get("VERSION_CODENAME"), "stable", "oldstable", "testing", "unstable", "sid"]
    # Other vendors name their suites after Debian's, but do not offer Debian's updates.
    updated = {suite.uri for suite in configured if suite.name.endswith("-updates")}
    main = sorted((s for s in configured if s.name in names), key=lambda s: s.uri not in updated)
    if not main:
        return []
    security = [suite for suite in configured if suite.name == f"{main[0].name}-security"]
    others = dict.fromkeys([main[0].name, "stable", "oldstable", "testing", "unstable"])
    return [
        Suite(main[0].uri, "stable-backports"),
        *security[:1],
        *(Suite(main[0].uri, name) for name in others),
    ]


def _configure(suite: Suite) -> Path:
    state = suite.state
    claim(state)
    for folder in ("lists/partial", "cache/archives/partial", "empty"):
        (state / folder).mkdir(parents=True, exist_ok=True)
    (state / "status").touch()
    (state / "sources.list").write_text(
        f"deb [signed-by={KEYRING} target=Packages] {suite.uri} {suite.name} main\n"
    )
    # The system's proxy settings stay. Its hooks go: they would act on the system's state.
    (state / "apt.conf").write_text(
        f"""
        Dir::Etc::SourceList "{state}/sources.list";
        Dir::Etc::SourceParts "{state}/empty";
        Dir::State "{state}";
        Dir::State::Lists "{state}/lists";
        Dir::State::Status "{state}/status";
        Dir::Cache "{state}/cache";
        Acquire::Retries "2";
        APT::Get::AllowUnauthenticated "false";
        Acquire::AllowInsecureRepositories "false";
        #clear APT::Update::Pre-Invoke;
        #clear APT::Update::Post-Invoke;
        #clear APT::Update::Post-Invoke-Success;
        #clear APT::Update::Post-Invoke-Stats;
        """.replace("\n        ", "\n")
    )
    if suite.arch:
        with (state / "apt.conf").open("a") as conf:
            conf.write(f'APT::Architecture "{suite.arch}";\nAPT::Architectures "{suite.arch}";\n')
    return state / "apt.conf"


def _updated(suite: Suite) -> Path:
    """Its configuration, with today's package lists. Needs the lock on its state."""
    conf = _configure(suite)
    done = attempt(["apt-get", "-c", conf, "update", "--error-on=any"], timeout=900)
    if done.returncode:
        raise MachineError(f"cannot read Debian's {suite.name}: {complaint(done)}")
    return conf


def download_packages(
    suite: Suite, names: Sequence[str], into: Path, progress: Progress
) -> list[Path]:
    """With all that they depend on."""
    (into / "partial").mkdir(parents=True)
    with (
        locked(suite.state, progress, "downloading from Debian"),
        progress.task(f"Downloading Debian's {suite.arch} packages"),
    ):
        options = ["--download-only", "--no-install-recommends", f"-oDir::Cache::Archives={into}"]
        argv: list[str | Path] = ["apt-get", "-c", _updated(suite), "install", "-y", *options]
        if (done := attempt([*argv, *names], timeout=900)).returncode:
            raise MachineError(f"cannot download {suite.arch} packages: {complaint(done)}")
    return sorted(into.glob("*.deb"))


def source_packages(suite: Suite, progress: Progress) -> Iterator[Package]:
    """Every version of every `linux-source-X.Y` that the suite has today."""
    with locked(suite.state, progress, f"reading Debian's {suite.name}"):
        shown = attempt(["apt-cache", "-c", _updated(suite), "show", "^linux-source-[0-9.]+$"])
    for stanza in shown.stdout.decode(errors="replace").split("\n\n"):
        fields = dict(re.findall(r"^(Package|Version|Size): (.*)$", stanza, re.MULTILINE))
        if len(fields) == 3:
            yield Package(suite, fields["Package"], fields["Version"], int(fields["Size"]))


def download_tarball(package: Package, scratch: Path, progress: Progress) -> Path:
    """The source tarball inside the package. apt checks it against the signed index."""
    state = package.suite.state
    argv = ["apt-get", "-c", f"{state}/apt.conf", "download", f"{package.name}={package.version}"]
    with (
        locked(state, progress, "downloading from Debian"),
        progress.task(f"Downloading {package.name} {package.version}") as update,
        tempfile.TemporaryFile() as said,
        Child(
            argv, cwd=scratch, stdout=said, stderr=said, env={**os.environ, "LC_ALL": "C"}
        ) as apt,
    ):
        while apt.process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                apt.process.wait(0.5)
            size = sum(deb.stat().st_size for deb in scratch.glob("*.deb"))
            update(size / package.size, f"{size >> 20} of {package.size >> 20} MB")
        if apt.process.returncode:
            said.seek(0)
            cause = complaint(subprocess.CompletedProcess(argv, 1, b"", said.read()))
            raise MachineError(f"cannot download {package.name}: {cause}")
    tarball = f"{package.name}.tar.xz"
    extract = 'dpkg-deb --fsys-tarfile *.deb | tar -x --strip-components=3 "./usr/src/$0"'
    run(["sh", "-c", extract, tarball], cwd=scratch)
    return scratch / tarball
