"""Running cases on one kernel, and turning what happens into trials."""

import traceback
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Any

import pytest

from netvet.errors import MachineError, NetvetError
from netvet.model.base import PART, Case
from netvet.model.trial import FAILED, Outcome, Trial
from netvet.plugin.fixtures import GUESTS, RECORD, SEED
from netvet.plugin.guests import Guests
from netvet.runner.suite import Suite, case_of
from netvet.vm.errors import ConditionMissed, GuestError, KernelFault, Stall

_OUTCOMES: tuple[tuple[type[BaseException], Outcome], ...] = (
    (KernelFault, "kernel-fault"),
    (Stall, "stall"),
    (ConditionMissed, "missed"),
    (AssertionError, "assertion"),
    (pytest.skip.Exception, "skipped"),
    (pytest.xfail.Exception, "skipped"),
    (pytest.fail.Exception, "assertion"),
)


def run_cases(
    suite: Suite,
    cases: Sequence[Case],
    guests: Guests,
    *,
    round: int,
    out: Path,
    announce: Callable[[Case], None],
    until_failure: bool = False,
) -> list[Trial]:
    """One trial for each case, then one for each part that a case reported."""
    driver = _Driver(cases, guests, round, out, announce, until_failure, suite.seed)
    try:
        _, output = suite.run_pytest(driver)
    finally:
        guests.switch_off()
    if driver.fatal:
        raise driver.fatal
    if guests.logs.is_dir():
        (guests.logs.parent / "pytest.log").write_text(output, errors="replace")
    if len(driver.trials) != len(cases) and not driver.stopped:
        raise MachineError(
            f"pytest ran {len(driver.trials)} of {len(cases)} cases: {output[-1000:]}"
        )
    return driver.trials + driver.parts


class _Driver:
    def __init__(
        self,
        cases: Sequence[Case],
        guests: Guests,
        round: int,
        out: Path,
        announce: Callable[[Case], None],
        until_failure: bool,
        seed: int,
    ) -> None:
        self._seed = seed
        self._until_failure = until_failure
        self.stopped = False
        self._order = {case.label: at for at, case in enumerate(cases)}
        self._guests = guests
        self._round = round
        self._out = out
        self._announce = announce
        self._error: BaseException | None = None
        self.trials: list[Trial] = []
        self.parts: list[Trial] = []
        self.fatal: BaseException | None = None

    def pytest_configure(self, config: pytest.Config) -> None:
        config.stash[GUESTS] = self._guests
        config.stash[SEED] = self._seed

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if case_of(item).label in self._order]
        items.sort(key=lambda item: self._order[case_of(item).label])
        # Each of these kinds of guest is a boot of its own.
        items.sort(key=lambda item: item.get_closest_marker("sharing") is not None)
        items.sort(key=lambda item: "pauses" in getattr(item, "fixturenames", ()))
        items.sort(key=lambda item: item.get_closest_marker("counted") is not None)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.fatal = self.fatal or excinfo.value

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.fatal = excinfo.value

    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        if call.excinfo and self._error is None:
            self._error = call.excinfo.value

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> Generator[None, object, object]:
        case, started, self._error = case_of(item), self._guests.now(), None
        self._announce(case)
        result = yield
        keep_nested = "nested" in getattr(nextitem, "fixturenames", ())
        error = self._guests.settle(self._error, keep_nested=keep_nested)
        if isinstance(error, NetvetError):
            raise error
        fields: dict[str, Any] = _describe(error, item) if error else {"outcome": "passed"}
        if record := item.stash.get(RECORD, None):
            fields |= {"facts": record.facts, "samples": () if error else record.samples}
        if "nested" in getattr(item, "fixturenames", ()):
            fields["nested_accel"] = self._guests.nested_accel
        self.trials.append(
            Trial(
                scenario=case.scenario,
                params=case.params,
                side=self._guests.subject.side,
                round=self._round,
                booted=error is None or error is not self._guests.boot_failure,
                seconds=round(self._guests.now() - started, 2),
                log=str(self._guests.logs.relative_to(self._out)),
                footprint=self._guests.footprint(),
                **fields,
            )
        )
        if record:
            self.parts += [_part(self.trials[-1], n, *how) for n, how in record.parts.items()]
        if self._until_failure and self.trials[-1].outcome in FAILED:
            self.stopped = True
            item.session.shouldfail = "a case has failed"
        return result


def _part(whole: Trial, name: str, outcome: Outcome, output: str) -> Trial:
    return Trial(
        scenario=whole.scenario,
        params={**whole.params, PART: name},
        side=whole.side,
        round=whole.round,
        outcome=outcome,
        message="" if outcome == "passed" else output.strip().rpartition("\n")[2],
        trace="" if outcome == "passed" else output,
        log=whole.log,
    )


def _describe(error: BaseException, item: pytest.Item) -> dict[str, Any]:
    outcome = next((outcome for kind, outcome in _OUTCOMES if isinstance(error, kind)), "error")
    frames = [f for f in traceback.extract_tb(error.__traceback__) if Path(f.filename) == item.path]
    where = "".join(traceback.format_list(frames))
    message = str(error) or type(error).__name__
    if isinstance(error, GuestError):
        signature, trace = error.signature, error.trace or where
    elif outcome == "error":
        message = f"the scenario raised {type(error).__name__}: {error}"
        signature, trace = "", "".join(traceback.format_exception(error)[-8:])
    else:
        signature, trace = (frames[-1].line or "") if frames else "", where + message
    # The kernel's and the tools' bytes may not be text.
    texts = {"message": message.partition("\n")[0], "signature": signature, "trace": trace}
    return {"outcome": outcome} | {k: v.encode(errors="replace").decode() for k, v in texts.items()}
