"""Selftests' output through the real scenario, trials, schedule and judge, with no guest."""

import itertools
import tarfile
from types import SimpleNamespace

import pytest

from netvet.compare.rounds import repeat
from netvet.judge.schedule import next_cases
from netvet.judge.verdict import judge
from netvet.model.base import Case
from netvet.model.plan import Plan, PlannedCase
from netvet.model.trial import Trial
from netvet.plugin.record import Record
from netvet.runner.trials import _describe, _part
from netvet.scenarios.selftest import run_selftest
from netvet.vm.shell import Completed


class Printer:
    """A guest in which every test prints the same."""

    def __init__(self, output="", status=0, accel="tcg", instrumented=False):
        self.machine = SimpleNamespace(accel=accel, instrumented=instrumented)
        self.done = Completed(status, output, "")

    def run(self, *argv, **options):
        self.argv, self.options = argv, options
        return self.done

    def write(self, path, content):
        pass


def empty_archive(folder):
    tarfile.open(folder / "empty.tar", "w").close()
    return folder / "empty.tar"


def trials_of(guest, archive, test, side="base", number=1):
    record, fields = Record(side), {"outcome": "passed"}
    try:
        run_selftest(guest, record, archive, test)
    except (AssertionError, pytest.skip.Exception) as error:
        fields = _describe(error, SimpleNamespace(path=None))
    case = {"scenario": "selftest", "params": {"test": test}}
    whole = Trial(**case, side=side, round=number, facts=record.facts, **fields)
    return [whole, *(_part(whole, name, *how) for name, how in record.parts.items())]


def compare(folder, base, patched):
    """Each side is (output, status), or gives that for a round. `@N@` differs in every boot."""
    archive, counter = empty_archive(folder), itertools.count(95, 3)
    plan = Plan((PlannedCase(Case(scenario="selftest", params={"test": "net:t"}), full=False),))

    def run_round(cases, number):
        trials = []
        for side, does in (("base", base), ("patched", patched)):
            output, status = does(number) if callable(does) else does
            guest = Printer(output.replace("@N@", str(next(counter))), status)
            trials += trials_of(guest, archive, "net:t", side, number)
        return trials

    trials = repeat(run_round, lambda trials: next_cases(plan, trials))
    return judge(plan, trials), trials
