"""The one place where a family of trees is compiled, so that each build reuses the last."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from netvet.errors import InputError
from netvet.host.cache import write_json
from netvet.host.paths import cache_dir
from netvet.host.process import run
from netvet.kernel.apply import Overlay
from netvet.kernel.tree import Tree, read_blob, write_blob


class Workshop:
    """A private copy of the source, with the object folders inside. Needs the machine's lock."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._root = cache_dir() / "workshops" / tree.family
        self._state = self._root / "state.json"
        self.source = self._root / "linux"

    def hold(self, overlay: Overlay) -> None:
        """Make the source equal the tree plus `overlay`, touching only files that differ."""
        if self._state.exists():
            state = json.loads(self._state.read_text())
        else:  # New, or interrupted in the middle of a checkout.
            shutil.rmtree(self._root, ignore_errors=True)
            self._root.mkdir(parents=True)
            state = {"tree": None, "changed": []}
        changed = sorted({*state["changed"], *overlay})
        if state["tree"] != self._tree.info.id:
            self._state.unlink(missing_ok=True)
            for path in state["changed"]:
                write_blob(self._path(path), None)
            self._tree.check_out(self.source, self._root / "checked-out")

        # Noted before they are written, so that they are put back even after a kill.
        write_json(self._state, {"tree": self._tree.info.id, "changed": changed})
        for path in changed:
            wanted = overlay[path] if path in overlay else self._tree.read(path)
            if read_blob(self._path(path)) != wanted:
                write_blob(self._path(path), wanted)
        write_json(self._state, {"tree": self._tree.info.id, "changed": sorted(overlay)})

    def _path(self, path: str) -> Path:
        if not (self.source / path).parent.resolve().is_relative_to(self.source.resolve()):
            raise InputError(f"a patch writes {path} through a link that leaves the kernel tree")
        return self.source / path

    @contextmanager
    def objects(self, key: str) -> Iterator[Path]:
        """The object folder for one config and toolchain.

        Directly inside the source, kbuild uses relative paths, so ccache serves every workshop.
        """
        folder = self.source / f".obj-{key}"
        folder.mkdir(exist_ok=True)
        unfinished = folder / ".unfinished"
        if unfinished.exists():
            _remove_newer(folder, unfinished.stat().st_mtime_ns)
        unfinished.touch()
        yield folder
        unfinished.unlink()

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """An empty object folder, removed afterwards."""
        folder = self.source / ".obj-scratch"
        _remove_tree(folder)
        folder.mkdir()
        try:
            yield folder
        finally:
            _remove_tree(folder)

    @contextmanager
    def scratch_objects(self, key: str) -> Iterator[Path]:
        """A copy of an object folder, for a build whose output no other build may ever use."""
        with self.scratch() as scratch:
            with self.objects(key) as folder:
                run(["cp", "-aT", folder, scratch])
            yield scratch


def _remove_tree(folder: Path) -> None:
    if folder.exists():
        run(["chmod", "-R", "u+rwX", folder])
        shutil.rmtree(folder)


def _remove_newer(folder: Path, since: int) -> None:
    """A killed compiler leaves a cut-off object, which make would take for up to date."""
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            if path.lstat().st_mtime_ns > since:
                path.unlink()
