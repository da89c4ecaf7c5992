"""Running pytest inside netvet, apart from the settings and plugins of the folder it is run in."""

import io
import os
import sys
from collections.abc import Generator, Sequence
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import pytest

from netvet.errors import InputError
from netvet.host.paths import PACKAGE
from netvet.model.base import Case, Params, ParamValue, format_value
from netvet.model.series import Sweeps


@dataclass(frozen=True)
class Suite:
    """The bundled scenarios and the user's, with the parameter values to run."""

    user_paths: Sequence[Path] = ()
    sweeps: Sweeps = field(default_factory=dict)
    fail_fast: bool = False
    """A round ends at its first failure."""
    untimed: bool = False
    """No number is kept, and the time limits allow for a slow guest."""
    seed: int = 0
    """It chooses where races are forced."""

    def run_pytest(self, driver: object, *args: str) -> tuple[int, str]:
        """Returns pytest's status and output."""
        paths = [PACKAGE / "scenarios", *(path.resolve() for path in self.user_paths)]
        argv = [
            *("-c", os.devnull, f"--rootdir={paths[0]}", "--strict-markers", "--capture=no"),
            *("-p", "netvet.plugin.fixtures", "-p", "no:cacheprovider", "-p", "no:faulthandler"),
            # It only warns, and collects all garbage twice at the end of each round.
            *("-p", "no:unraisableexception"),
            *("--import-mode=importlib", "--color=no", "--tb=short", "-q"),
            *args,
            *map(str, paths),
        ]
        if self.user_paths:
            argv.append(f"--confcutdir={paths[1] if paths[1].is_dir() else paths[1].parent}")
        isolated = {
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTEST_ADDOPTS": "",
            "PYTEST_PLUGINS": "",
        }
        output = io.StringIO()
        with (
            mock.patch.dict(os.environ, isolated),
            mock.patch.object(
                sys, "path", [*sys.path, *(str(p if p.is_dir() else p.parent) for p in paths[1:])]
            ),
            redirect_stdout(output),
            redirect_stderr(output),
        ):
            status = pytest.main(argv, plugins=[_Sweeper(self.sweeps), driver])
        return status, output.getvalue()


def scenario_name(function_name: str) -> str:
    return function_name.removeprefix("test_")


def optional_parameters(item: object) -> dict[str, Any]:
    """A scenario's keyword-only parameters, with their defaults."""
    return getattr(getattr(item, "function", None), "__kwdefaults__", None) or {}


def case_of(item: pytest.Item) -> Case:
    """An optional parameter is in a case's name only where it is not at its default."""
    swept = item.callspec.params if hasattr(item, "callspec") else {}
    usual = optional_parameters(item)
    given = {name: value for name, value in swept.items() if (name, value) not in usual.items()}
    params: Params = {}
    for name, value in given.items():
        if not isinstance(value, ParamValue):
            raise InputError(
                f"{item.name}: the parameter {name} is a {type(value).__name__}, "
                "but results can hold only numbers, text and booleans"
            )
        params[name] = value
    # In the order of the function's arguments, as pytest's own order follows the decorators'.
    order = [*getattr(item, "fixturenames", []), *usual]
    ordered = {name: params[name] for name in sorted(params, key=order.index)}
    return Case(scenario=scenario_name(getattr(item, "originalname", item.name)), params=ordered)


class _Sweeper:
    """Puts the values that the user asked for in place of a scenario's own."""

    def __init__(self, sweeps: Sweeps) -> None:
        self._sweeps = sweeps

    @pytest.hookimpl(tryfirst=True)
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        asked = self._sweeps.get(scenario_name(metafunc.function.__name__), {})
        marks = metafunc.definition.own_markers
        for at, mark in enumerate(marks):
            name = mark.args[0] if mark.name == "parametrize" and mark.args else None
            if isinstance(name, str) and name in asked:
                # A value keeps its marks, which may say what it touches.
                own = {each.values[0]: each for each in mark.args[1] if hasattr(each, "marks")}
                values = [own.get(value, value) for value in asked[name]]
                marks[at] = pytest.mark.parametrize(name, values).mark
        for name in optional_parameters(metafunc):
            if name in asked:
                metafunc.fixturenames.append(name)
                metafunc.parametrize(name, asked[name])

    @pytest.hookimpl(wrapper=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> Generator[None, object, object]:
        """pytest passes nothing to a parameter that has a default."""
        function = pyfuncitem.obj
        given = pyfuncitem.callspec.params if hasattr(pyfuncitem, "callspec") else {}
        swept = {name: given[name] for name in optional_parameters(pyfuncitem) if name in given}
        pyfuncitem.obj = partial(function, **swept) if swept else function
        try:
            return (yield)
        finally:
            pyfuncitem.obj = function

    def pytest_make_parametrize_id(self, val: object, argname: str) -> str | None:
        """`threads1` and `iommu_true`, which -k can pick out."""
        if isinstance(val, bool):
            return f"{argname}_{format_value(val)}"
        return f"{argname}{val}" if isinstance(val, int | float) else None
