"""Compiling single objects with W=1, in a folder that no kernel is ever linked from."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from netvet.errors import MachineError
from netvet.host.toolchain import Toolchain
from netvet.kernel import kbuild
from netvet.kernel.apply import Overlay
from netvet.kernel.build import Builder
from netvet.kernel.buildtree import BuildTree
from netvet.kernel.config import Options, format_options, parse_options
from netvet.kernel.tree import Blob, read_blob, write_blob

# kbuild compiles any object that it is asked for, in the config or not. So this walks the folders
# as a build would, and has kbuild's own variables say what each holds.
_LISTING = b"""\
netvet-objects:
\t@$(MAKE) $(build)=. netvet-walk
netvet-walk:
\t@echo netvet-objects: $(real-obj-y) $(real-obj-m) $(lib-y)
\t@$(foreach folder,$(subdir-ym),$(MAKE) $(build)=$(folder) netvet-walk &&) true
"""
# With W=1 kbuild would also run kernel-doc, which is a check of its own. objtool knows its
# folder's name, so each copy of the folder would build it again.
_WARNINGS = ("W=1", "cmd_checkdoc=", "CONFIG_OBJTOOL=")
_STEP = re.compile(r"^  ([A-Z]{2,}) +(?:\[M\] +)?(\S+)\n", re.MULTILINE)


@dataclass(frozen=True)
class Compiled:
    compiler: dict[str, str]
    """What the compiler said of each object that make found out of date."""
    sparse: dict[str, str]
    failure: kbuild.MakeFailed | None


class ObjectBuilder(Builder):
    @contextmanager
    def compiler(self, *, sparse: bool) -> Iterator["Compiler"]:
        """It starts on the base. Needs the machine's lock."""
        build_tree = BuildTree(self._tree)
        build_tree.hold({})
        # Other flags than a kernel's, so in a kernel's folder each would undo the other's work.
        key = f"check-{self._objects}"
        with build_tree.objects(key) as objects:
            make = partial(kbuild.make, objects, tools=self._tools)
            self._configure(make, objects, None, {})
            make(*_WARNINGS, "prepare")
        with build_tree.scratch_objects(key) as scratch:
            yield Compiler(
                build_tree, scratch, self._config.user, self._sandbox, sparse, self._tools
            )


class Compiler:
    """Follows the source from patch to patch. Raises MakeFailed if the source is at fault."""

    def __init__(
        self,
        build_tree: BuildTree,
        objects: Path,
        wanted: Options,
        sandbox: bool,
        sparse: bool,
        tools: Toolchain | None = None,
    ) -> None:
        self._tools = tools
        self.source = build_tree.source
        self._build_tree = build_tree
        self._objects = objects
        self._sandbox = sandbox
        self._flags = (*_WARNINGS, *(["C=1"] if sparse else []))
        self._held: Overlay = {}
        self._listed: frozenset[str] | None = None
        self._stale_config = False
        # The user may ask for an option that only the series adds.
        self._seed = self.options() | wanted

    def hold(self, overlay: Overlay) -> None:
        moved = {path for path, _ in overlay.items() ^ self._held.items()}
        self._build_tree.hold(overlay)
        self._held = overlay
        self._stale_config |= any("Kconfig" in path for path in moved)
        if not all(path.endswith((".c", ".h")) for path in moved):
            self._listed = None

    def options(self) -> Options:
        blob = read_blob(self._objects / ".config")
        return parse_options(blob.data.decode(errors="replace") if blob else "", ".config")

    def configured(self) -> frozenset[str]:
        """The objects that a kernel with this config would be linked from."""
        if self._stale_config:
            write_blob(self._objects / ".config", Blob(format_options(self._seed).encode()))
            self._make("olddefconfig")
            self._stale_config = False
        if self._listed is None:
            write_blob(self._objects / "netvet.mk", Blob(_LISTING))
            said = self._make("MAKEFILES=netvet.mk", "netvet-objects")
            words = " ".join(re.findall(r"^netvet-objects:(.*)", said, re.MULTILINE)).split()
            self._listed = frozenset(os.path.normpath(w) for w in words if w.endswith(".o"))
            if not self._listed:
                raise MachineError("kbuild lists no objects; the check needs Linux 6.1 or later")
        return self._listed

    def compile(self, targets: Collection[str]) -> Compiled:
        failure = None
        try:
            log = self._make(*self._flags, "-k", "--output-sync=target", "--", *sorted(targets))
        except kbuild.MakeFailed as error:
            log, failure = error.log, error
        compiler, sparse, current = {}, {}, ""
        parts = _STEP.split(log)
        for step, name, said in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            if step in ("CC", "AS"):
                current = os.path.normpath(name)
                compiler[current] = said
            elif step == "CHECK" and name.endswith(".c"):
                sparse[current] = said
        return Compiled(compiler, sparse, failure)

    def reads(self, target: str) -> set[str]:
        """The source files that went into an object, from make's own record."""
        path = self._objects / target
        record = read_blob(path.with_name(f".{path.name}.cmd"))
        names = re.findall(rb"(?<=[ =])\.\./(\S+)", record.data if record else b"")
        return {os.path.normpath(os.fsdecode(name)) for name in names}

    def options_for(self, paths: Sequence[str]) -> dict[str, str | None]:
        """Those of the files that are kernel source, each with the option that compiles it."""
        return kbuild.not_compiled(self.source / ".obj-nothing-linked", paths)

    def _make(self, *args: str) -> str:
        # The base too, so that a difference is the patch's and not the sandbox's.
        return kbuild.make(self._objects, *args, sandboxed=self._sandbox, tools=self._tools)
