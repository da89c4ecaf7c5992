"""Building the kernel's own selftests, and finding the options that they need."""

import hashlib
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from netvet.errors import InputError
from netvet.host.arch import host_arch
from netvet.host.cache import digest, entry, whole_machine
from netvet.host.paths import bundled, cache_dir
from netvet.host.process import run
from netvet.host.progress import Progress
from netvet.kernel import kbuild, tdc
from netvet.kernel.apply import Overlay
from netvet.kernel.buildtree import BuildTree
from netvet.kernel.config import Config, built_in, parse_options
from netvet.kernel.selftest_archive import LAYOUT, ROOT, pack
from netvet.kernel.tree import Blob, Tree

#: What their makefiles read. They write into it too, so they get a copy. ynl's generator looks
#: for MAINTAINERS to find the top of the tree, and never ends without it.
_SOURCES = (
    *("tools/", "scripts/", "include/uapi/", "Documentation/netlink/"),
    *("Makefile", "MAINTAINERS"),
)


@dataclass(frozen=True)
class Selftest:
    collection: str
    program: str

    @property
    def cases(self) -> str | None:
        """For tdc or a part of it, the file or folder of its cases."""
        path = tdc.cases_path(self.collection, self.program)
        return path and f"{ROOT}/{self.collection}/{path}"

    @property
    def paths(self) -> tuple[str, ...]:
        """The files of which one is its source."""
        if self.cases:
            is_file = self.cases.endswith(".json")
            return (self.cases if is_file else f"{ROOT}/{self.collection}/tdc.py",)
        path = f"{ROOT}/{self.collection}/{self.program}"
        return path, f"{path}.c"

    def __str__(self) -> str:
        return f"{self.collection}:{self.program}"


def parse_selftests(names: Sequence[str]) -> list[Selftest]:
    tests = []
    for name in split_names(names):
        found = re.fullmatch(rf"({tdc.COLLECTION}):([\w-]+/[\w-]+)(?:\.json)?", name)
        if not (found := found or re.fullmatch(r"((?:[\w-]+/)*[\w-]+):(\w[\w.-]*)", name)):
            raise InputError(
                f"--selftests {name!r}: write it like net:veth.sh,tc-testing:qdiscs/fq or auto"
            )
        tests.append(Selftest(found[1], found[2]))
    return list(dict.fromkeys(tests))


def split_names(names: Sequence[str]) -> list[str]:
    return [word.strip() for listed in names for word in listed.split(",")]


def _read(tree: Tree, overlay: Overlay, path: str) -> Blob | None:
    return overlay[path] if path in overlay else tree.read(path)


def with_options(config: Config, tests: Sequence[Selftest], tree: Tree, overlay: Overlay) -> Config:
    """A collection lists the options of all its tests, so a bundled fragment for one goes first."""
    for test in tests:
        if not any(_read(tree, overlay, path) for path in test.paths):
            raise InputError(f"no selftest {test}: the tree has no {' or '.join(test.paths)}")
        if tdc.needs_no_option(test.collection, test.program):
            continue
        fragment = bundled("kconfigs") / "selftests" / test.collection / f"{test.program}.config"
        optional = config.optional
        if fragment.exists():
            options = parse_options(fragment.read_text(), str(fragment))
        else:
            path = f"{ROOT}/{test.collection}/config"
            listed = _read(tree, overlay, path) or Blob(b"")
            options = built_in(parse_options(listed.data.decode(errors="replace"), path))
            optional |= options.keys() - config.user.keys() - config.bundled.keys()
        config = replace(config, user=options | config.user, optional=optional)
    return config


def build_selftests(
    tests: Sequence[Selftest], tree: Tree, overlay: Overlay, progress: Progress, *, sandbox: bool
) -> Path:
    """A tar archive to unpack in the guest. Raises MakeFailed."""
    relevant = {
        path: blob and hashlib.sha256(blob.data).hexdigest()
        for path, blob in overlay.items()
        # A stranger's build may do anything, so nobody else gets what it made.
        if sandbox or path.startswith(_SOURCES) or "/uapi/" in path or "Makefile" in path
    }
    key = digest(tree.info.id, relevant, list(map(str, tests)), kbuild.toolchain(), LAYOUT)

    def fill(into: Path) -> None:
        build_tree = BuildTree(tree)
        with whole_machine(progress), progress.task("Building the selftests"):
            build_tree.hold(overlay)
            with build_tree.scratch() as scratch:
                _build(tests, scratch, sandbox)
                pack([test.collection for test in tests], scratch / "copy", into / "selftests.tar")

    return entry(cache_dir() / "selftests" / key, fill, progress) / "selftests.tar"


def _build(tests: Sequence[Selftest], scratch: Path, sandbox: bool) -> None:
    copy = scratch / "copy"
    copy.mkdir()
    sources = [*_SOURCES, f"{host_arch().source_dir}/include/uapi"]
    run(["cp", "-a", "--parents", *sources, copy], cwd=scratch.parent)
    targets = sorted({target for test in tests for target in _targets(copy / ROOT, test)})
    if targets:
        kbuild.make(scratch, "headers", sandboxed=sandbox)
        shutil.copytree(scratch / "usr/include", copy / "usr/include", symlinks=True)
    for folder in dict.fromkeys(target.parent for target in targets):
        wanted = [str(target) for target in targets if target.parent == folder]
        kbuild.make_tool(scratch, folder, *wanted, sandboxed=sandbox)


def _targets(root: Path, test: Selftest) -> set[Path]:
    """The test if it is compiled, or else the programs that its script names."""
    if test.cases:
        return set()
    folder = root / test.collection
    if (folder / f"{test.program}.c").exists():
        return {folder / test.program}
    words = set(re.findall(r"[\w.-]+", (folder / test.program).read_text(errors="replace")))
    made = (
        source.with_suffix(".o" if source.name.endswith(".bpf.c") else "")
        for source in [*folder.glob("*.c"), *root.glob("net/lib/*.c")]
    )
    return {path for path in made if path.name in words}
