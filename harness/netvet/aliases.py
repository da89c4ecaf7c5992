"""Modules of earlier releases that have moved. They import as before."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

#: old module -> the new one, and those of its names that were renamed
MOVED: dict[str, tuple[str, dict[str, str]]] = {
    "netvet.workflows.request": ("netvet.model.request", {}),
    "netvet.workflows.validate": ("netvet.validate.command", {}),
    "netvet.workflows.bisect": ("netvet.bisect.command", {}),
    "netvet.workflows.check": ("netvet.check.command", {}),
    "netvet.workflows.nightly": ("netvet.nightly.command", {"Morning": "NightlyResult"}),
    "netvet.workflows.nightly_settings": ("netvet.nightly.settings", {}),
    "netvet.plugin.bench": (
        "netvet.plugin.guests",
        {"Bench": "Guests", "Subject": "KernelUnderTest"},
    ),
}
_GONE = "netvet.workflows"


class _Importer:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != _GONE and name not in MOVED:
            return None
        return ModuleSpec(name, self, is_package=name == _GONE)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ in MOVED:
            new, renamed = MOVED[module.__name__]
            names = {k: v for k, v in vars(import_module(new)).items() if not k.startswith("__")}
            vars(module).update(names, **{old: names[now] for old, now in renamed.items()})


def install() -> None:
    sys.meta_path.insert(0, _Importer())
