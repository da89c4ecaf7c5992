"""A tree and an overlay in, a cached Kernel out."""

import hashlib
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

from netvet.errors import InputError
from netvet.host.arch import Arch
from netvet.host.cache import digest, entry, is_whole, whole_machine, write_json
from netvet.host.paths import cache_dir
from netvet.host.progress import Progress
from netvet.kernel import kbuild
from netvet.kernel.apply import Overlay
from netvet.kernel.buildtree import BuildTree
from netvet.kernel.conditionals import switched_off
from netvet.kernel.config import Config, Options, format_options, parse_options
from netvet.kernel.debugging import keep_for_gdb
from netvet.kernel.layout import measure_layout
from netvet.kernel.tree import Tree
from netvet.model.kernel import Kernel

#: Raise it when the same inputs would give another cache entry.
_RECIPE = 2


class Builder:
    """Builds kernels from one tree with one config. Raises MakeFailed if the source is at fault."""

    def __init__(
        self, tree: Tree, config: Config, arch: Arch, progress: Progress, *, sandbox: bool = False
    ) -> None:
        self._sandbox = sandbox
        self._tree = tree
        self._config = config
        self._arch = arch
        self._progress = progress
        self._tools = kbuild.toolchain_for(tree, arch, llvm=config.llvm)
        self._toolchain = self._tools.describe()
        self._setup = digest(_RECIPE, arch.name, config.bundled, config.user, self._toolchain)
        # With a few more options, make compiles only the files that ask about them.
        self._objects = digest(_RECIPE, arch.name, config.bundled, {}, self._toolchain)

    def base(self) -> Kernel:
        return self._cached("the base kernel", {}, None)

    def patched(self, overlay: Overlay) -> Kernel:
        # From the base's config, so that an option which the series adds takes its default.
        try:
            seed: Path | None = self.base().config
        except kbuild.MakeFailed:  # In a bisect, the series may be what mends the build.
            seed = None
        return self._cached("the patched kernel", overlay, seed)

    def inputs(self) -> frozenset[str]:
        """The source files that the base's build reads, from make's own records."""

        def fill(into: Path) -> None:
            self._build("the base kernel", {}, None, into, list_inputs=True)

        key = digest(self._tree.info.id, self._setup)
        folder = entry(cache_dir() / "inputs" / key, fill, self._progress)
        return frozenset(json.loads((folder / "inputs.json").read_text()))

    def has(self, overlay: Overlay) -> bool:
        """Whether the cache holds this kernel."""
        return is_whole(self._folder(overlay))

    def _folder(self, overlay: Overlay) -> Path:
        changes = {
            path: blob and [blob.mode, hashlib.sha256(blob.data).hexdigest()]
            for path, blob in overlay.items()
        }
        added = self._config_for(overlay).added.items()
        return cache_dir() / "kernels" / digest(self._tree.info.id, changes, self._setup, *added)

    def _config_for(self, overlay: Overlay) -> Config:
        kconfigs = (blob.data for path, blob in overlay.items() if blob and "Kconfig" in path)
        return self._config.for_source(b"\n".join(kconfigs))

    def _cached(self, title: str, overlay: Overlay, seed: Path | None) -> Kernel:
        folder = self._folder(overlay)
        entry(folder, lambda into: self._build(title, overlay, seed, into), self._progress)
        return Kernel(folder=folder, **json.loads((folder / "kernel.json").read_text()))

    def _build(
        self, title: str, overlay: Overlay, seed: Path | None, into: Path, list_inputs: bool = False
    ) -> None:
        build = partial(self._build_once, title, overlay, seed, into, list_inputs)
        with whole_machine(self._progress):
            try:
                build()
            except kbuild.MakeFailed as error:
                in_the_series = error.file in overlay
                if in_the_series or not BuildTree(self._tree).drop_doubtful_objects(self._objects):
                    raise
                self._progress.say("The cached objects may be damaged, so they are made again.")
                build()

    def _build_once(
        self, title: str, overlay: Overlay, seed: Path | None, into: Path, list_inputs: bool
    ) -> None:
        build_tree = BuildTree(self._tree)
        sandboxed = self._sandbox and bool(overlay)
        folder = build_tree.scratch_objects if sandboxed else build_tree.objects
        with self._progress.task(f"Building {title}") as update:
            build_tree.hold(overlay)
            with folder(self._objects) as objects:
                make = partial(
                    kbuild.make, objects, sandboxed=sandboxed, update=update, tools=self._tools
                )
                log = self._configure(make, objects, seed, overlay)
                self._check_options(objects, overlay, blame_series=seed is not None)
                log += make(self._arch.image)
                if list_inputs:
                    write_json(into / "inputs.json", sorted(kbuild.inputs(objects)))
                else:
                    if _final_options(objects).get("CONFIG_GDB_SCRIPTS") == "y":
                        log += make("scripts_gdb")
                        keep_for_gdb(objects, overlay, into)
                    (into / "build.log").write_text(log)
                    self._keep(objects, overlay, seed, into)

    def _keep(self, objects: Path, overlay: Overlay, seed: Path | None, into: Path) -> None:
        image = f"{self._arch.source_dir}/boot/{self._arch.image}"
        (into / "image").write_bytes(_product(objects, image))
        (into / "config").write_bytes(_product(objects, ".config"))
        (into / "vmlinux").write_bytes(_product(objects, "vmlinux"))
        kept = [path for path, blob in overlay.items() if blob]
        # No .c file can move a field that a header declares.
        same = seed and all(path.endswith(".c") for path in overlay)
        inherited = self.base().layout if same else {}
        compiler = self._tools.compiler
        facts = {
            "release": _product(objects, "include/config/kernel.release").decode().strip(),
            "build_id": kbuild.build_id(objects),
            "toolchain": self._toolchain,
            "not_compiled": kbuild.not_compiled(objects, kept),
            "switched_off": switched_off(
                objects, overlay, sandboxed=self._sandbox, compiler=compiler
            ),
            "layout": inherited
            or measure_layout(
                objects, sandboxed=self._sandbox and bool(overlay), compiler=compiler
            ),
        }
        write_json(into / "kernel.json", facts)

    def _configure(
        self, make: Callable[..., str], objects: Path, seed: Path | None, overlay: Overlay
    ) -> str:
        if seed:
            wanted_text = seed.read_text() + format_options(self._config_for(overlay).added)
            reconfigure = any(not path.endswith((".c", ".h", ".S")) for path in overlay)
            config = objects / ".config"
            if not reconfigure and config.is_file() and config.read_text() == wanted_text:
                return ""
            config.write_text(wanted_text)
            return make("olddefconfig")
        wanted = self._tiny_options() | self._config.bundled
        (objects / "wanted.config").write_text(format_options(wanted))
        log = make("KCONFIG_ALLCONFIG=wanted.config", "allnoconfig")
        if self._config.user:
            options = _final_options(objects) | self._config.user
            (objects / ".config").write_text(format_options(options))
            log += make("olddefconfig")
        return log

    def _tiny_options(self) -> Options:
        """What `make tinyconfig` sets on top of allnoconfig."""
        options: Options = {}
        for path in (
            "kernel/configs/tiny-base.config",
            "kernel/configs/tiny.config",
            f"{self._arch.source_dir}/configs/tiny.config",
        ):
            if blob := self._tree.read(path):
                options |= parse_options(blob.data.decode(errors="replace"), path)
        return options

    def _check_options(self, objects: Path, overlay: Overlay, *, blame_series: bool) -> None:
        config = self._config_for(overlay)
        lost = ", ".join(config.lost(_final_options(objects), patched=blame_series))
        if lost and blame_series:
            raise kbuild.MakeFailed(f"error: with the series, the config loses {lost}")
        if lost:
            raise InputError(
                f"the config for {self._tree.info.spec} loses {lost}; "
                "check the names, and add what they depend on with --kconfig"
            )


def _product(objects: Path, name: str) -> bytes:
    """A file that the build made. A link could bring a user's file out of the sandbox."""
    path = (objects / name).resolve()
    if not path.is_relative_to(objects.resolve()) or not path.is_file():
        raise kbuild.MakeFailed(f"error: the build did not make {name}")
    return path.read_bytes()


def _final_options(objects: Path) -> Options:
    return parse_options(_product(objects, ".config").decode(errors="replace"), ".config")
