"""The options that a kernel is asked to have, and which of them it lost."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from netvet.errors import InputError
from netvet.host.arch import Arch
from netvet.host.paths import bundled

#: CONFIG_NAME -> its value; `n` for one that is not set
Options = dict[str, str]


@dataclass(frozen=True)
class Config:
    bundled: Options
    """Set on tinyconfig, with every other option off."""
    optional: frozenset[str]
    """Options that not every kernel version has."""
    user: Options
    """Set afterwards. What they make visible takes the kernel's default."""
    added: Options = field(default_factory=dict)
    """Like `user`, for options that only the patched kernel has."""
    llvm: bool = False
    """It is built with clang."""

    def with_new_options(self, names: Collection[str]) -> "Config":
        added = {name: value for name, value in self.user.items() if name in names}
        user = {name: value for name, value in self.user.items() if name not in names}
        return replace(self, user=user, added=added)

    def for_source(self, kconfigs: bytes) -> "Config":
        """An earlier patch or revision, whose changed Kconfig files these are, may lack some."""
        known = declared(kconfigs)
        return replace(self, added={name: on for name, on in self.added.items() if name in known})

    def lost(self, final: Options, *, patched: bool = False) -> list[str]:
        wanted = self.bundled | self.user | (self.added if patched else {})
        return [
            f"{name}={value} (it is {final.get(name, 'unknown or lacks a dependency')})"
            for name, value in wanted.items()
            if final.get(name, "n") != value and name not in self.optional
        ]


def load_config(
    arch: Arch, user_files: Sequence[Path] = (), profile: str = "perf", *, inspectable: bool = False
) -> Config:
    root = bundled("kconfigs")
    parts = ("common", arch.name, profile, *["inspect"] * inspectable)
    files = [path for part in parts for path in sorted(root.glob(f"{part}/*.config"))]
    optional = _merged(path for path in files if path.name.endswith(".optional.config"))
    user = built_in(_merged(user_files))
    return Config(_merged(files), frozenset(optional.keys() - user.keys()), user)


def declared(kconfig: bytes) -> set[str]:
    names = re.findall(rb"^\s*(?:menu)?config\s+(\w+)", kconfig, re.MULTILINE)
    return {f"CONFIG_{name.decode()}" for name in names}


def built_in(options: Options) -> Options:
    """The guest loads no modules, so a module would be built and never run."""
    return {name: "y" if value == "m" else value for name, value in options.items()}


def _merged(files: Iterable[Path]) -> Options:
    options: Options = {}
    for path in files:
        try:
            options |= parse_options(path.read_text("utf-8-sig", "replace"), str(path))
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
    return options


def parse_options(text: str, source: str) -> Options:
    options: Options = {}
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if unset := re.fullmatch(r"# (CONFIG_\w+) is not set", line):
            options[unset[1]] = "n"
        elif setting := re.fullmatch(r'(CONFIG_\w+)\s*=\s*(".*"|[^\s#]+)\s*(#.*)?', line):
            options[setting[1]] = setting[2]
        elif line and not line.startswith("#"):
            raise InputError(f"{source}:{number}: expected CONFIG_NAME=value, found {line!r}")
    return options


def format_options(options: Options) -> str:
    return "".join(
        f"# {name} is not set\n" if value == "n" else f"{name}={value}\n"
        for name, value in options.items()
    )
