"""The one place where a family of trees is compiled, so that each build reuses the last."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, ValidationError

from netvet.errors import InputError, MachineError
from netvet.host import inventory
from netvet.host.cache import use, write_json
from netvet.host.ownership import claim, discard, mark_of
from netvet.host.paths import cache_dir
from netvet.host.process import run
from netvet.kernel.apply import Overlay
from netvet.kernel.tree import Tree, read_blob, write_blob

_INVENTORY = ".inventory.json"


class _State(BaseModel):
    tree: str | None = None
    changed: list[str] = []
    """The files that may differ from the tree's."""


class BuildTree:
    """A private copy of the source, with the object folders inside. Needs the machine's lock."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._root = cache_dir() / "workshops" / tree.family
        self._state = self._root / "state.json"
        self._inspected = False
        self.source = self._root / "linux"

    def hold(self, overlay: Overlay) -> None:
        """Make the source equal the tree plus `overlay`, touching only files that differ."""
        use(self._root)
        claim(self._root)
        state = self._sound_state() or self._start_anew()
        if state.tree != self._tree.info.id:
            try:
                self._check_out(state)
            except (ValueError, MachineError):  # The note of what was checked out may be damaged.
                if state.tree is None:
                    raise
                self._check_out(self._start_anew())
        changed = sorted({*state.changed, *overlay})

        # Noted before they are written, so that they are put back even after a kill.
        write_json(self._state, {"tree": self._tree.info.id, "changed": changed})
        for path in changed:
            wanted = overlay[path] if path in overlay else self._tree.read(path)
            if read_blob(self._path(path)) != wanted:
                write_blob(self._path(path), wanted)
        write_json(self._state, {"tree": self._tree.info.id, "changed": sorted(overlay)})

    def _sound_state(self) -> _State | None:
        """None if the build tree is new or damaged, or was left in the middle of a checkout."""
        try:
            state = _State.model_validate_json(self._state.read_bytes())
        except (FileNotFoundError, ValidationError):
            return None
        if state.tree is None or not self.source.is_dir():
            return None
        if not self._inspected:
            self._inspected = True
            if (listed := inventory.read(mark_of(self._root))) is None:
                self._take_inventory(state)
            elif set(inventory.altered(self._root, inventory.size, listed)) - _in_flux(state):
                return None
        return state

    def _start_anew(self) -> _State:
        discard(self._root)
        claim(self._root)
        return _State()

    def _check_out(self, state: _State) -> None:
        self._state.unlink(missing_ok=True)
        for path in state.changed:
            write_blob(self._path(path), None)
        self._tree.check_out(self.source, self._root / "checked-out")
        self._take_inventory(state)
        self._inspected = True

    def _take_inventory(self, state: _State) -> None:
        listed = inventory.take(self._root, inventory.size, skip=".obj-")
        for name in _in_flux(state):
            listed.pop(name, None)
        write_json(mark_of(self._root), listed)

    def _path(self, path: str) -> Path:
        if not (self.source / path).parent.resolve().is_relative_to(self.source.resolve()):
            raise InputError(f"a patch writes {path} through a link that leaves the kernel tree")
        return self.source / path

    @contextmanager
    def objects(self, key: str) -> Iterator[Path]:
        """The object folder for one config and toolchain.

        Directly inside the source, kbuild uses relative paths, so ccache serves every build tree.
        """
        folder = self._sound_objects(key)
        unfinished = folder / ".unfinished"
        unfinished.touch()
        yield folder
        listed = inventory.take(folder, inventory.size_and_time)
        del listed[unfinished.name]
        listed.pop(_INVENTORY, None)
        write_json(folder / _INVENTORY, listed)
        unfinished.unlink()

    def _sound_objects(self, key: str) -> Path:
        """Without the files that no finished build left so. make would trust them."""
        folder = self.source / f".obj-{key}"
        if not folder.exists():
            folder.mkdir()
            write_json(folder / _INVENTORY, {})
        if (unfinished := folder / ".unfinished").exists():
            # A killed compiler leaves a cut-off object, which make would take for up to date.
            since = unfinished.stat().st_mtime_ns
            for name in inventory.files_in(folder):
                if (folder / name).lstat().st_mtime_ns > since:
                    (folder / name).unlink()
        if (listed := inventory.read(folder / _INVENTORY)) is None:
            # The linker takes an empty object for an empty script, and says nothing.
            damaged = [path for path in folder.rglob("*.o") if not path.lstat().st_size]
        else:
            names = inventory.altered(folder, inventory.size_and_time, listed)
            damaged = [folder / name for name in names]
        for path in damaged:
            path.unlink(missing_ok=True)
        return folder

    def drop_doubtful_objects(self, key: str) -> bool:
        """Removes an object folder if it has no inventory to show that it is undamaged."""
        folder = self.source / f".obj-{key}"
        if doubtful := inventory.read(folder / _INVENTORY) is None:
            _remove_tree(folder)
        return doubtful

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
            run(["cp", "-aT", self._sound_objects(key), scratch])
            yield scratch


def _in_flux(state: _State) -> set[str]:
    return {"state.json", *(f"linux/{path}" for path in state.changed)}


def _remove_tree(folder: Path) -> None:
    if folder.exists():
        run(["chmod", "-R", "u+rwX", folder])
        shutil.rmtree(folder)
