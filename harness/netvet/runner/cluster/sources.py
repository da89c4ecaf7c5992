"""Bringing a tree to a worker, which needs no network but the cluster's.

A release goes once, as an archive. Anything else goes as git objects without history, and only
those that the worker lacks, so the next commit of a bisect costs what it changed.
"""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from netvet.errors import MachineError
from netvet.host.cache import digest, entry, use, whole_machine
from netvet.host.paths import cache_dir
from netvet.host.process import Child, attempt, complaint, run
from netvet.host.progress import Progress
from netvet.kernel.buildtree import BuildTree
from netvet.kernel.git import GitTree
from netvet.kernel.tarball import sources_dir
from netvet.kernel.tree import Tree, UnpackedTree
from netvet.model.result import BaseInfo
from netvet.runner.cluster.uploads import Upload, upload
from netvet.runner.cluster.wire import FORMAT, Site
from netvet.runner.cluster.worker import Worker

#: How many of the trees that a worker last received a new one is compared with.
_COMPARED = 50

_NO_SETTINGS = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
#: Whatever a folder's .gitattributes say, its bytes go in and come out as they are.
_VERBATIM = "* -text -filter -ident -working-tree-encoding\n"


@dataclass(frozen=True)
class Release:
    """A tarball's content. A worker keeps it where a run of its own would."""

    info: BaseInfo

    def deliver(self, worker: Worker) -> None:
        if not worker.call(_has_release, self):
            argv = ["tar", "-I", "lz4", "-cf", "-", "-C", str(self.folder), "."]
            worker.call(_unpack_release, self, upload(worker, self.info.spec, argv))

    @property
    def folder(self) -> Path:
        return sources_dir() / self.info.id

    def on_worker(self) -> Tree:
        return UnpackedTree(self.folder, self.info.spec)


@dataclass(frozen=True)
class Snapshot:
    """A tree object in a repository of the client's."""

    info: BaseInfo
    family: str
    git_dir: Path
    tree_id: str
    verbatim: bool = False

    def deliver(self, worker: Worker) -> None:
        held = worker.call(_trees_held, self)
        if self.tree_id not in held:
            argv = _git(self.git_dir, "pack-objects", "--stdout", "--window=0", "-q")
            pack = upload(worker, self.info.spec, argv, self._objects_beyond(held[:_COMPARED]))
            worker.call(_index_pack, self, pack)

    def _objects_beyond(self, held: list[str]) -> bytes:
        wanted = "".join(f"{line}\n" for line in [self.tree_id, *(f"^{one}" for one in held)])
        # The worker may hold trees that this repository has never seen. A partial clone lacks
        # blobs, which pack-objects fetches all at once and rev-list would fetch one by one.
        options = ["--objects", "--no-object-names", "--ignore-missing", "--missing=print"]
        done = attempt(_git(self.git_dir, "rev-list", *options, "--stdin"), stdin=wanted.encode())
        if done.returncode:
            raise MachineError(f"git cannot list {self.info.spec}: {complaint(done)}")
        return done.stdout.replace(b"?", b"")

    @property
    def folder(self) -> Path:
        """The worker's repository."""
        return _repository("received", self.family)

    def on_worker(self) -> Tree:
        tree = GitTree(self.folder, self.tree_id, self.info.spec)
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


def sources_held() -> set[str]:
    """Each by the name of its `folder`."""
    return {path.name for kind in ("sources", "git") for path in cache_dir().glob(f"{kind}/*/")}


def _has_release(site: Site, release: Release) -> bool:
    use(release.folder)
    return release.folder.is_dir()


def _unpack_release(site: Site, release: Release, archive: Upload) -> None:
    with whole_machine(site.progress), archive.received() as path:
        tar = ["tar", "-I", "lz4", "--force-local", "--no-same-owner", "--touch", "-xf", str(path)]

        def fill(folder: Path) -> None:
            run(tar, cwd=folder)

        entry(release.folder, fill, site.progress)


def _trees_held(site: Site, snapshot: Snapshot) -> list[str]:
    """Newest first."""
    use(snapshot.folder)
    marks = sorted(snapshot.folder.glob("held/*"), key=lambda mark: -mark.stat().st_mtime_ns)
    return [mark.name for mark in marks]


def _index_pack(site: Site, snapshot: Snapshot, pack: Upload) -> None:
    store = snapshot.folder
    algorithm = "sha1" if len(snapshot.tree_id) == 40 else "sha256"
    _create(store, algorithm, verbatim=snapshot.verbatim, progress=site.progress)
    with whole_machine(site.progress), pack.received() as path, path.open("rb") as file:
        argv = _git(store, "index-pack", "--stdin")
        with Child(argv, stdin=file, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as git:
            said = git.process.communicate()[1].decode(errors="replace").strip()
        if git.process.returncode:
            raise MachineError(f"git cannot store {snapshot.info.spec}: {said}")
        # Fails if any object is missing, so a tree that is marked is complete.
        run(_git(store, "rev-list", "--objects", "--quiet", snapshot.tree_id))
        (store / "held" / snapshot.tree_id).touch()
