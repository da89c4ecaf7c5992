"""What else must be set for an option to come on, from the kernel's own kconfig."""

import json
import re
from collections.abc import Collection
from functools import partial
from pathlib import Path

from netvet.host.cache import digest, entry, whole_machine, write_json
from netvet.host.paths import cache_dir
from netvet.host.toolchain import Toolchain
from netvet.kernel import kbuild
from netvet.kernel.apply import Overlay
from netvet.kernel.build import Builder
from netvet.kernel.buildtree import BuildTree
from netvet.kernel.config import Config, Options, declared, format_options, parse_options
from netvet.kernel.tree import Blob, read_blob, write_blob

#: How many further options are tried for one.
_TRIES = 12
_NEVER = ("CONFIG_BROKEN", "CONFIG_COMPILE_TEST", "CONFIG_MODULES")


class OptionFinder(Builder):
    def enabling(self, names: Collection[str], overlay: Overlay) -> Options:
        """Those of `names` that can be turned on, with what they need. No other setting is lost."""
        seed = parse_options(self.patched(overlay).config.read_text(), ".config")
        texts = {path: repr(blob) for path, blob in overlay.items() if "Kconfig" in path}

        def fill(into: Path) -> None:
            build_tree = BuildTree(self._tree)
            found: Options = {}
            with whole_machine(self._progress):
                build_tree.hold(overlay)
                with build_tree.scratch() as scratch:
                    kconfig = _Kconfig(scratch, self._config, self._sandbox, self._tools)
                    for name in sorted(names):
                        found |= kconfig.enabling(name, seed | found)
            write_json(into / "options.json", found)

        # An option that the user has turned off looks the same in `seed` as one that is just off.
        settings = self._config.added, sorted(self._config.optional)
        key = digest(self._tree.info.id, self._setup, *settings, seed, texts, sorted(names))
        folder = entry(cache_dir() / "inputs" / key, fill, self._progress)
        return dict(json.loads((folder / "options.json").read_text()))


class _Kconfig:
    def __init__(self, objects: Path, config: Config, sandboxed: bool, tools: Toolchain) -> None:
        self._make = partial(kbuild.make, objects, sandboxed=sandboxed, tools=tools)
        self._objects, self._config = objects, config
        files = (read_blob(path) for path in sorted(objects.parent.rglob("Kconfig*")))
        self._text = b"\n".join(blob.data for blob in files if blob and b"config" in blob.data)
        self._barred = {*_NEVER, *config.bundled, *config.user, *config.added}

    def enabling(self, name: str, seed: Options) -> Options:
        if name in self._barred or name not in declared(self._text):
            return {}
        tried = {name: "y"}
        for _ in range(_TRIES):
            final, _said = self._settle(seed | tried)
            if final.get(name) == "y":
                taken = {each: "y" for each in tried if final.get(each) == "y"}
                return {} if self._config.lost(final, patched=True) else taken
            waiting = [each for each in reversed(tried) if final.get(each) != "y"]
            ways = (one for each in waiting for one in self._ways_to(each, seed | tried))
            way = next((one for one in ways if one not in self._barred | tried.keys()), "")
            if not way:
                break
            tried[way] = "y"
        return {}

    def _ways_to(self, name: str, options: Options) -> list[str]:
        """What it depends on and lacks or, as it then has no prompt, the options that select it."""
        short = name.removeprefix("CONFIG_")
        # kconfig spells out all that an option depends on when something selects it in vain.
        asking = f"\nconfig NETVET_ASKS\n\tdef_bool y\n\tselect {short}\n".encode()
        top = read_blob(self._objects.parent / "Kconfig") or Blob(b"")
        write_blob(self._objects / "asking", Blob(top.data + asking))
        _, said = self._settle(options, "KBUILD_KCONFIG=asking")
        if unmet := re.search(rf"dependencies detected for {short}\n *Depends on \[.\]:(.*)", said):
            return [f"CONFIG_{each}" for each in re.findall(r"(?<![!\w])(\w+) \[=n\]", unmet[1])]
        entries = re.split(rb"(?m)^(?=\s*(?:menu)?config\s)", self._text)
        selects = re.compile(rb"(?m)^\s*select\s+%b\s*$" % short.encode())
        return [each for text in entries if selects.search(text) for each in declared(text)]

    def _settle(self, options: Options, *args: str) -> tuple[Options, str]:
        write_blob(self._objects / ".config", Blob(format_options(options).encode()))
        said = self._make(*args, "olddefconfig")
        blob = read_blob(self._objects / ".config") or Blob(b"")
        return parse_options(blob.data.decode(errors="replace"), ".config"), said
