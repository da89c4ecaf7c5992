"""What one kernel is built from."""

from dataclasses import dataclass, field
from functools import cached_property

from netvet.kernel.apply import Overlay
from netvet.kernel.git import GitTree, files_between
from netvet.kernel.tree import Tree
from netvet.model.kernel import Kernel
from netvet.runner.protocol import Builds


@dataclass(frozen=True)
class KernelSource:
    tree: Tree
    builds: Builds
    overlay: Overlay = field(default_factory=dict)

    @cached_property
    def kernel(self) -> Kernel:
        """Raises MakeFailed."""
        return self.builds.patched(self.overlay) if self.overlay else self.builds.base()

    def read(self, path: str) -> bytes | None:
        blob = self.overlay[path] if path in self.overlay else self.tree.read(path)
        return blob.data if blob else None

    def changed_since(self, older: "KernelSource") -> list[str]:
        """The files in which the two may differ."""
        paths = {*older.overlay, *self.overlay}
        if older.tree is not self.tree:
            assert isinstance(older.tree, GitTree) and isinstance(self.tree, GitTree)
            paths.update(files_between(older.tree, self.tree))
        return sorted(paths)
