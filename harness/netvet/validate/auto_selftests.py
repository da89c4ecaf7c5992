"""`--selftests auto`: the tests that concern what the series changes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from netvet.host.progress import Progress
from netvet.kernel.apply import Overlay, apply_patches
from netvet.kernel.bases import default_base, open_base
from netvet.kernel.selftest_choice import concerning
from netvet.kernel.selftests import parse_selftests, split_names
from netvet.kernel.tree import Blob, Tree
from netvet.model.request import RunRequest
from netvet.model.series import Series

_AUTO = "auto"


@dataclass(frozen=True)
class _Patched:
    tree: Tree
    overlay: Overlay

    def read(self, path: str) -> Blob | None:
        return self.overlay[path] if path in self.overlay else self.tree.read(path)


def resolve_auto(
    request: RunRequest, stack: Sequence[Series], progress: Progress, tree: Tree | None = None
) -> tuple[RunRequest, Tree | None]:
    """The request with names in place of `auto`, and the base if that had to be opened."""
    names = split_names(request.selftests)
    if _AUTO not in names:
        return request, tree
    named = [str(test) for test in parse_selftests([name for name in names if name != _AUTO])]
    tree = tree or open_base(request.kernels.base or default_base(stack), progress)
    patches = [patch for series in stack for patch in series.patches]
    overlay = apply_patches(tree, patches, fuzz=request.kernels.fuzz).overlay
    found = concerning(overlay, _Patched(tree, overlay))
    progress.say(f"Selftests that concern the changed files: {', '.join(found) or 'none'}")
    return replace(request, selftests=(*named, *found)), tree
