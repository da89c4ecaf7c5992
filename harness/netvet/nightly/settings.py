"""What a night does: the settings file, which options on the command line override."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError

from netvet.errors import InputError
from netvet.host.paths import unknown_home
from netvet.kernel.git import NETDEV_TREES
from netvet.model.request import KernelRequest, RunRequest
from netvet.series.load import bundled_names
from netvet.series.schema import Param, Section, Text, described, listed, mismatch, validate
from netvet.series.yamlfile import YamlFile, read_yaml

Count = Annotated[int, Field(ge=1)]
Sweep = Annotated[list[Param], BeforeValidator(listed)]
Url = Annotated[
    str,
    Field(pattern=r"^https?://[!-~]+$"),
    described("a URL that starts with https:// or http://"),
]
Name = Annotated[str, Field(pattern=r"^[a-z0-9_]+$"), described("a-z, 0-9 and _ only")]

_LISTS = ("series", "scenarios", "kconfig", "known")
_TEXTS = ("base", "branches", "reference", "history", "select", "cluster", "url", "name", *_LISTS)
_PATHS = ("history", "scenarios", "kconfig")
_PERHAPS_PATHS = ("base", "branches", "series")


class Settings(Section):
    model_config = ConfigDict(str_strip_whitespace=True)

    base: Text = "net-next"
    branches: Text | None = None
    """A NIPA branch list, whose newest branch is tested in place of `base`."""
    reference: Text | None = None
    series: tuple[Text, ...] = ()
    known: tuple[Text, ...] = ()

    select: Text | None = None
    scenarios: tuple[Path, ...] = ()
    params: dict[str, dict[str, Sweep]] = Field(default_factory=dict)
    rounds: Count | None = None
    strict: bool = False
    fuzz: bool = False
    kconfig: tuple[Path, ...] = ()
    sandbox: bool = True
    vm: Literal["qemu", "virtme-ng"] = "qemu"
    accel: Literal["auto", "kvm", "tcg"] = "auto"
    profile: Literal["perf", "debug"] = "perf"
    cluster: Text | None = None
    bisect_minutes: Annotated[float, Field(ge=0)] = 120

    history: Path = Path("netvet-history")
    keep_nights: Count = 1000
    keep_logs: Count = 30
    url: Url | None = None
    """Where the history, or the site made from it, is published."""
    name: Name = "netvet"
    """KCIDB's origin, NIPA's executor and Patchwork's context."""
    patchwork: bool = False
    webhook: bool = False

    def request(self, argv: Sequence[str]) -> RunRequest:
        kernels = KernelRequest(
            fuzz=self.fuzz,
            kconfig=self.kconfig,
            vm=self.vm,
            accel=self.accel,
            sandbox=self.sandbox,
            profile=self.profile,
            cluster=self.cluster,
        )
        return RunRequest(
            kernels,
            expression=self.select,
            scenarios=self.scenarios,
            sweeps=self.params,
            rounds=self.rounds,
            strict=self.strict,
            argv=argv,
        )

    def link(self, path: str) -> str | None:
        """To something in the history."""
        return self.url and f"{self.url.rstrip('/')}/{path}"


def load_settings(path: Path | None, options: Mapping[str, object]) -> Settings:
    """An option that is None was not given."""
    values = dict(_read(read_yaml(path))) if path else {}
    given = {key: value for key, value in options.items() if value is not None}
    if "base" in given:
        if "branches" in given:
            raise InputError("--base cannot go with --branches")
        values.pop("branches", None)
    try:
        return Settings.model_validate(values | given)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"the option for `{first['loc'][0]}` {mismatch(first)}") from None


def _read(document: YamlFile) -> Settings:
    settings = validate(Settings, document, partial(_tidy, document))
    if {"base", "branches"} <= settings.model_fields_set:
        raise document.error(("branches",), "`branches` cannot go with `base`")
    return settings


def _tidy(document: YamlFile, key: str, value: object) -> object:
    """One value stands for a list of one, and a path is relative to the file."""

    def text(item: object, *index: int) -> object:
        if item is None or isinstance(item, list | dict):
            return item
        # As written: a commit's id may look like a number.
        written = document.texts.get((key, *index), str(item)).strip()
        if key in _PATHS and (problem := unknown_home(written)):
            raise document.error((key, *index), f"`{key}`: {problem}")
        return _located(key, written, document.path.absolute().parent) if written else None

    if key in _LISTS:
        if isinstance(value, list):
            return [text(item, at) for at, item in enumerate(value)]
        return [text(value)]
    return text(value) if key in _TEXTS else value


def _located(key: str, written: str, here: Path) -> str:
    path = os.path.expanduser(written)  # noqa: PTH111 (Path raises for an unknown user)
    stem = path.partition("@")[0]
    # A name means the same in every folder.
    named = stem in NETDEV_TREES or path in bundled_names()
    exists = any(os.path.lexists(here / each) for each in (path, stem))
    is_path = key in _PATHS or (key in _PERHAPS_PATHS and exists and not named)
    return str(here / path) if is_path else written
