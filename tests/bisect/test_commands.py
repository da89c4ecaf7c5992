"""The two commands, and the statuses that scripts and git act on."""

from contextlib import nullcontext

import pytest
from typer.testing import CliRunner

from bisect_runner import source
from netvet.cli.commands import app
from netvet.errors import MachineError
from standin import git

CASE = ("-k", "packet_cost and veth")


@pytest.fixture
def netvet(bench, monkeypatch):
    for module in ("runner.choice", "bisect.command"):
        monkeypatch.setattr(f"netvet.{module}.open_runner", lambda *_: nullcontext(bench.runner))
    monkeypatch.chdir(bench.folder)
    return lambda *args: CliRunner().invoke(app, list(map(str, args)))


def test_bisect_prints_the_fixes_line_or_the_candidates(bench, netvet):
    ids = bench.line(4, {2: source("cost_90")})
    command = ("bisect", "--good", ids[0], "--bad", "made", *CASE, "--out", bench.out)
    done = netvet(*command, "--minutes", 0)
    assert done.exit_code == 3, done.output
    assert all(commit[:12] in done.stdout for commit in ids[1:])
    done = netvet(*command)
    assert done.exit_code == 0, done.output
    assert done.stdout.endswith(f'\nFixes: {ids[2][:12]} ("change 2")\n')


@pytest.mark.parametrize("mode", [(), ("--no-checkout",)])
def test_bisect_step_leads_git_to_the_commit(bench, netvet, mode):
    ids = bench.line(
        6, {1: source("v1"), 3: source("error_a"), 4: source("v4"), 5: source("stall")}
    )
    git(bench.folder, "reset", "-q", "--hard")
    said, statuses = git(bench.folder, "bisect", "start", *mode, ids[6], ids[0]), []
    while "first bad commit" not in said:
        statuses.append(netvet("bisect-step", *CASE).exit_code)
        said = git(bench.folder, "bisect", {0: "good", 1: "bad", 125: "skip"}[statuses[-1]])
    assert said.startswith(ids[5])
    assert set(statuses) == {0, 1, 125}
    assert bench.runner.built.count(ids[0]) <= 2, "the ends were compared more than once"


def test_bisect_step_makes_git_give_up_on_any_other_trouble(bench, netvet):
    ids = bench.line(3, {2: source("stall")})
    step = ("bisect-step", *CASE, "--good", ids[0], "--bad")
    assert netvet(*step, ids[3]).exit_code == 1
    for args in ((*step, ids[1]), (*step, "absent"), (*step, ids[2], "--typo"), step[:3]):
        assert netvet(*args).exit_code == 128, args
    for error in (MachineError("no QEMU"), OSError("no disk"), ZeroDivisionError("a bug")):

        def fail(error=error):
            raise error

        bench.runner.before_round = fail
        done = netvet(*step, ids[2])
        assert (done.exit_code, str(error) in done.output) == (128, True)
    assert netvet("bisect-step", "--help").exit_code == 0
