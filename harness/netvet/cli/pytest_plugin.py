"""Scenarios under plain pytest: one kernel, one pass, and no comparison.

pytest loads this in every project, so it imports little until a scenario asks for a guest.
"""

from __future__ import annotations

from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from netvet.plugin.fixtures import GUESTS, MAKE_GUESTS, RECORD
from netvet.plugin.unasked import ASKED, SERVED

if TYPE_CHECKING:
    from netvet.plugin.guests import Guests


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("netvet")
    group.addoption("--netvet-base", help="as netvet's --base; default: the series' own")
    group.addoption("--netvet-series", action="append", default=[], help="a series to apply")
    group.addoption("--netvet-profile", choices=["perf", "debug"], default="perf")
    group.addoption("--netvet-vm", choices=["qemu", "virtme-ng"], default="qemu")
    group.addoption("--netvet-accel", choices=["auto", "kvm", "tcg"], default="auto")


def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    """Only here does an option show that was given with its default value."""
    named = any(name.startswith("netvet") for name in early_config.known_args_namespace.plugins)
    early_config.stash[ASKED] = named or any(arg.startswith("--netvet-") for arg in args)


def pytest_configure(config: pytest.Config) -> None:
    def make_guests(logs: Path) -> Guests:
        from netvet.cli.shell import lone_guests
        from netvet.errors import NetvetError
        from netvet.host.progress import Progress
        from netvet.model.request import KernelRequest

        asked = config.option
        request = KernelRequest(
            asked.netvet_series,
            asked.netvet_base,
            vm=asked.netvet_vm,
            accel=asked.netvet_accel,
            profile=asked.netvet_profile,
        )
        capture = config.pluginmanager.getplugin("capturemanager")
        assert capture
        try:
            with capture.global_and_fixture_disabled():
                return lone_guests(request, logs, Progress())
        except NetvetError as error:
            pytest.exit(f"netvet: {error}", returncode=error.exit_code)

    config.stash[MAKE_GUESTS] = make_guests


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None]:
    if SERVED not in item.stash and "netvet_bench" not in getattr(item, "fixturenames", ()):
        return (yield)
    error: BaseException | None = None
    try:
        yield
    except (Exception, pytest.fail.Exception, pytest.skip.Exception) as raised:
        error = raised
    guests = item.config.stash[GUESTS]
    if error := guests.settle(error, keep_nested=False):
        item.add_report_section("call", "kernel", f"{getattr(error, 'trace', '')}\n{guests.logs}")
        raise error
    if record := item.stash.get(RECORD, None):
        item.user_properties += [(sample.metric.name, sample.value) for sample in record.samples]
        item.add_report_section("call", "samples", "\n".join(map(str, item.user_properties)))
        failed = [name for name, (outcome, _) in record.parts.items() if outcome == "assertion"]
        assert not failed, f"failed: {', '.join(failed)}"
    return None
