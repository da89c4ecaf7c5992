"""Which cases there are, and which of them a -k expression names."""

import re
from collections import Counter
from collections.abc import Generator
from dataclasses import dataclass, field
from inspect import getdoc

import pytest

from netvet.errors import InputError
from netvet.host.paths import PACKAGE
from netvet.model.base import PART, Case, Params
from netvet.plugin.fixtures import must_count
from netvet.runner.suite import Suite, case_of, optional_parameters

#: A -k expression, or the names of cases.
Asked = str | tuple[str, ...] | None


@dataclass(frozen=True)
class Available:
    case: Case
    touches: tuple[str, ...]
    counted: bool
    named: bool
    """By the -k expression; with none, every case is."""
    optional: Params = field(default_factory=dict)
    """The parameters that its name leaves out, with their values."""
    description: str = ""
    side_by_side: bool = False
    """Its guest counts instructions, so another beside it changes nothing."""
    bundled: bool = False
    modelled: bool = False
    """Like a counted one, it is there only for its number."""
    nested: bool = False
    racing: bool = False
    """It pauses in the changed functions."""


class _Collector:
    def __init__(self) -> None:
        self.items: list[pytest.Item] = []
        self.named: list[pytest.Item] = []
        self.errors: list[str] = []
        self.interrupted = False

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        self.items = list(items)
        yield
        self.named = list(items)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.errors.append(report.longreprtext)

    def pytest_keyboard_interrupt(self) -> None:
        self.interrupted = not self.errors


def case_names(asked: Asked) -> list[str]:
    """-k may name cases as reports do too. pytest's has `=` only within brackets."""
    if isinstance(asked, str):
        asked = tuple(asked.split(" or ")) if re.search(r"^[^(]*=", asked) else ()
    # A part of a case runs with the whole of it.
    return [" ".join(name.partition(f" {PART}=")[0].split()) for name in asked or ()]


def _is_named(item: pytest.Item, names: list[str]) -> bool:
    """A name that is not a whole case's stands for all that have its values."""
    case = case_of(item)
    own = set(
        Case(scenario=case.scenario, params=optional_parameters(item) | case.params).label.split()
    )
    varied = {f"{name}=" for name in optional_parameters(item) if name in case.params}
    return any(
        name.split()[:1] == [case.scenario]
        and own.issuperset(name.split())
        and all(each in name for each in varied)
        for name in names
    )


def collect(suite: Suite, expression: Asked) -> list[Available]:
    for path in suite.user_paths:
        if not path.exists():
            raise InputError(f"--scenarios: {path} does not exist")
    collector, names = _Collector(), case_names(expression)
    expression = None if names else expression
    status, output = suite.run_pytest(collector, "--collect-only", f"-k={expression or ''}")
    if collector.interrupted:
        raise KeyboardInterrupt
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        usage = re.findall(r"^ERROR: (.*)", output, re.MULTILINE)
        cause = next(iter(collector.errors + usage), output)
        raise InputError(f"cannot collect the scenarios: {cause.strip()}")
    for path in suite.user_paths:
        if not any(item.path.is_relative_to(path.resolve()) for item in collector.items):
            raise InputError(f"--scenarios: {path} holds no test_* function in a test_*.py file")

    available = [
        Available(
            case_of(item),
            touches=tuple(glob for mark in item.iter_markers("touches") for glob in mark.args),
            counted=must_count(item),
            named=_is_named(item, names) if names else item in collector.named,
            optional=optional_parameters(item),
            description=(getdoc(getattr(item, "function", None)) or "").partition("\n")[0],
            side_by_side=item.get_closest_marker("counted") is not None,
            modelled=item.get_closest_marker("sharing") is not None,
            bundled=item.path.is_relative_to(PACKAGE),
            nested="nested" in getattr(item, "fixturenames", ()),
            racing="pauses" in getattr(item, "fixturenames", ()),
        )
        for item in collector.items
    ]
    label, times = Counter(one.case.label for one in available).most_common(1)[0]
    if times > 1:
        raise InputError(f"there are {times} cases named `{label}`; rename or remove all but one")
    return available
