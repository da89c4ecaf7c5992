"""Bringing a tree to a worker, which needs no network but the cluster's.

A release goes once, as an archive. Anything else goes as git objects without history, and only
those that the worker lacks, so the next commit of a bisect costs what it changed.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedRandom
from pathlib import Path
from subprocess import DEVNULL, PIPE
from tempfile import TemporaryFile
from typing import IO

from netvet.errors import MachineError
from netvet.host.cache import digest, entry, use, whole_machine
from netvet.host.paths import cache_dir
from netvet.host.process import Child, attempt, complaint, quoted, run
from netvet.host.progress import Progress
from netvet.kernel.buildtree import BuildTree
from netvet.kernel.git import GitTree
from netvet.kernel.tarball import sources_dir
from netvet.kernel.tree import Tree, UnpackedTree
from netvet.model.result import BaseInfo
from netvet.runner.cluster.bundles import FORMAT
from netvet.runner.cluster.process import Job

#: A source is too large to hold in memory, so it travels in pieces of this many bytes.
PIECE = 16 << 20
#: How many of the trees that a worker last received a new one is compared with.
_COMPARED = 50

_NO_SETTINGS = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
#: Whatever a folder's .gitattributes say, its bytes go in and come out as they are.
_VERBATIM = "* -text -filter -ident -working-tree-encoding\n"


@dataclass(frozen=True)
class Release:
    """A tarball's content. A worker keeps it where a run of its own would."""

    info: BaseInfo

    @property
    def folder(self) -> Path:
        return sources_dir() / self.info.id

    def send(self, held: list[str]) -> Iterator[bytes]:
        return _printed_by(["tar", "-I", "lz4", "-cf", "-", "-C", str(self.folder), "."])

    def receive(self, job: Job) -> Tree:
        use(self.folder)
        if not self.folder.is_dir():
            tar = ["tar", "-I", "lz4", "--no-same-owner", "--touch", "-xf", "-", "-C"]
            with _received(job, self.info, []) as archive, whole_machine(job):
                entry(self.folder, lambda folder: _run_on([*tar, str(folder)], archive), job)
        return UnpackedTree(self.folder, self.info.spec)


@dataclass(frozen=True)
class Snapshot:
    """A tree object in a repository of the client's."""

    info: BaseInfo
    family: str
    git_dir: Path
    tree_id: str
    verbatim: bool = False

    @property
    def folder(self) -> Path:
        """The worker's repository."""
        return _repository("received", self.family)

    def send(self, held: list[str]) -> Iterator[bytes]:
        """A pack of the objects that are in none of the trees `held`."""
        wanted = "".join(f"{line}\n" for line in [self.tree_id, *(f"^{one}" for one in held)])
        # The worker may hold trees that this repository has never seen. A partial clone lacks
        # blobs, which pack-objects fetches all at once and rev-list would fetch one by one.
        options = ["--objects", "--no-object-names", "--ignore-missing", "--missing=print"]
        done = attempt(_git(self.git_dir, "rev-list", *options, "--stdin"), stdin=wanted.encode())
        if done.returncode:
            raise MachineError(f"git cannot list {self.info.spec}: {complaint(done)}")
        argv = _git(self.git_dir, "pack-objects", "--stdout", "--window=0", "-q")
        return _printed_by(argv, done.stdout.replace(b"?", b""))

    def receive(self, job: Job) -> Tree:
        store = self.folder
        algorithm = "sha1" if len(self.tree_id) == 40 else "sha256"
        _create(store, algorithm, verbatim=self.verbatim, progress=job)
        if not (mark := store / "held" / self.tree_id).exists():
            newest = sorted(store.glob("held/*"), key=lambda one: -one.stat().st_mtime_ns)
            held = [one.name for one in newest[:_COMPARED]]
            with _received(job, self.info, held) as pack, whole_machine(job):
                _run_on(_git(store, "index-pack", "--stdin"), pack)
                # Fails if any object is missing, so a tree that is marked is complete.
                run(_git(store, "rev-list", "--objects", "--quiet", self.tree_id))
                mark.touch()
        tree = GitTree(store, self.tree_id, self.info.spec)
        tree.info = self.info
        return tree


Source = Release | Snapshot


def source_of(tree: Tree, progress: Progress) -> Source:
    if isinstance(tree, UnpackedTree):
        return Release(tree.info)
    if isinstance(tree, GitTree):
        tree_id = run(_git(tree.git_dir, "rev-parse", f"{tree.commit}^{{tree}}")).strip()
        return Snapshot(tree.info, tree.family, tree.git_dir, tree_id)
    return _recorded(tree, progress)


def _recorded(tree: Tree, progress: Progress) -> Snapshot:
    """A folder, put into a repository of netvet's by way of its workshop's copy."""
    git_dir = _repository("recorded", tree.family)
    _create(git_dir, "sha1", verbatim=True, progress=progress)
    build_tree = BuildTree(tree)
    with whole_machine(progress):
        progress.say(f"Recording {tree.info.spec}")
        build_tree.hold({})
        (git_dir / "index.lock").unlink(missing_ok=True)
        git = _git(git_dir, f"--work-tree={build_tree.source}")
        # Under a git hook, the environment names the user's own index.
        env = _NO_SETTINGS | {"GIT_INDEX_FILE": str(git_dir / "index")}
        run([*git, "add", "-Af", "--", ".", ":!.obj-*"], cwd=build_tree.source, env=env)
        tree_id = run([*git, "write-tree"], env=env).strip()
    return Snapshot(tree.info, tree.family, git_dir, tree_id, verbatim=True)


def _git(git_dir: Path, *args: str) -> list[str]:
    return ["git", f"--git-dir={git_dir}", *args]


def _create(git_dir: Path, algorithm: str, *, verbatim: bool, progress: Progress) -> None:
    def fill(folder: Path) -> None:
        run(["git", "init", "-q", "--bare", "--template=", f"--object-format={algorithm}", folder])
        for name in ("info", "held"):
            (folder / name).mkdir(exist_ok=True)
        (folder / "info/attributes").write_text(_VERBATIM if verbatim else "")

    entry(git_dir, fill, progress)


def _repository(purpose: str, family: str) -> Path:
    return cache_dir() / "git" / f"{purpose}-{digest(FORMAT, family)}"


def _printed_by(argv: list[str], stdin: bytes = b"") -> Iterator[bytes]:
    """The hash of a program's output, and then the output in pieces."""
    cache_dir().mkdir(parents=True, exist_ok=True)
    with TemporaryFile() as given, TemporaryFile(dir=cache_dir()) as file:
        given.write(stdin)
        _run_on(argv, given, file)
        yield _hash(file)
        file.seek(0)
        yield from iter(lambda: file.read(PIECE), b"")


@contextmanager
def _received(job: Job, info: BaseInfo, held: list[str]) -> Iterator[IO[bytes]]:
    """What the client's `send` yields, checked, in a file that cannot outlast this process."""
    job.say(f"Receiving {info.spec} ...")
    parts = job.ask("source", held)
    promised = next(parts)
    with TemporaryFile(dir=cache_dir()) as file:
        file.writelines(parts)
        job.say(f"Received {file.tell():,} bytes")
        if _hash(file) != promised:
            raise MachineError("the source has another hash; it was damaged on its way")
        yield file


def _hash(file: BufferedRandom) -> bytes:
    file.seek(0)
    return hashlib.file_digest(file, "sha256").digest()


def _run_on(argv: list[str], stdin: IO[bytes], stdout: IO[bytes] | int = DEVNULL) -> None:
    stdin.flush()
    os.lseek(stdin.fileno(), 0, os.SEEK_SET)
    with Child(argv, stdin=stdin, stdout=stdout, stderr=PIPE) as child:
        said = " ".join(child.process.communicate()[1].decode(errors="replace").split())
    if child.process.returncode:
        raise MachineError(f"`{quoted(argv)}` failed: {said[-500:]}")
