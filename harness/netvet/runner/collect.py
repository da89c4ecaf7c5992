"""Which cases there are, and which of them a -k expression names."""

import re
from collections import Counter
from collections.abc import Generator
from dataclasses import dataclass

import pytest

from netvet.errors import InputError
from netvet.model.base import Case
from netvet.plugin.fixtures import must_count
from netvet.runner.suite import Suite, case_of


@dataclass(frozen=True)
class Available:
    case: Case
    touches: tuple[str, ...]
    counted: bool
    named: bool
    """By the -k expression; with none, every case is."""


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


def collect(suite: Suite, expression: str | None) -> list[Available]:
    for path in suite.user_paths:
        if not path.exists():
            raise InputError(f"--scenarios: {path} does not exist")
    collector = _Collector()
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
            named=item in collector.named,
        )
        for item in collector.items
    ]
    label, times = Counter(one.case.label for one in available).most_common(1)[0]
    if times > 1:
        raise InputError(f"there are {times} cases named `{label}`; rename or remove all but one")
    return available
