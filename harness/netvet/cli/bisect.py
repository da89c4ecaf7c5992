"""`netvet bisect`, and `netvet bisect-step` for `git bisect run`."""

import sys
import traceback
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option, Typer
from typer.core import TyperCommand

from netvet.cli import options
from netvet.cli.options import AccelChoice, ProfileChoice, VmChoice
from netvet.errors import InputError, NetvetError
from netvet.host.progress import Progress
from netvet.model.request import KernelRequest, RunRequest

app = Typer()

SKIP, ABORT = 125, 128

Tree = Annotated[Path, Option(metavar="PATH", help="A git repository. It is only read.")]
Cases = Annotated[str, Option("-k", metavar="EXPR", help="The cases that show the difference.")]
Metric = Annotated[
    str | None,
    Option(metavar="NAME", help="Hunt this metric. Default: a failure, else what moved most."),
]
FailuresOnly = Annotated[bool, Option("--failures-only", help="Hunt no metric.")]
OnTop = Annotated[list[str] | None, Option(help="A series to apply at every step. Repeatable.")]
Confidence = Annotated[float, Option(help="How sure of the answer to be; sets the repeats.")]
Rounds = Annotated[
    int | None, Option(min=2, help="Rounds in which to look for a difference. Default: 16.")
]


@app.command()
def bisect(
    good: Annotated[str, Option(metavar="REF", help="A commit that behaves well.")],
    bad: Annotated[str, Option(metavar="REF", help="One that does not. If older, find the fix.")],
    expression: Cases,
    tree: Tree = Path(),
    metric: Metric = None,
    failures_only: FailuresOnly = False,
    series: OnTop = None,
    confidence: Confidence = 0.99,
    minutes: Annotated[
        float | None, Option(min=0, help="Stop after this long, and list the candidates left.")
    ] = None,
    out: options.Out = None,
    scenarios: options.Scenarios = None,
    param: options.Param = None,
    rounds: Rounds = None,
    revision: options.Revision = None,
    fuzz: options.Fuzz = False,
    kconfig: options.Kconfig = None,
    no_sandbox: options.NoSandbox = False,
    profile: options.Profile = ProfileChoice.PERF,
    vm: options.Vm = VmChoice.QEMU,
    accel: options.Accel = AccelChoice.AUTO,
    cluster: options.Cluster = None,
) -> None:
    """Find the commit behind a failure or a change in a metric.

    Exit codes: 0 one commit is named, 2 bad input, 3 none is. Repeat the command to resume.
    """
    from netvet.bisect.command import BisectRequest, bisect_alone
    from netvet.bisect.report import summary_lines

    kernels = KernelRequest(
        series or (), None, revision, fuzz, kconfig or (), vm.value, accel.value, not no_sandbox,
        profile.value, cluster,
    )  # fmt: skip
    sweeps = options.parse_sweeps(param or [])
    run = RunRequest(
        kernels, expression, scenarios or (), sweeps, rounds=rounds, out=out, argv=sys.argv[1:]
    )
    request = BisectRequest(
        run,
        tree,
        good,
        bad,
        metric,
        budget_seconds=None if minutes is None else 60 * minutes,
        confidence=confidence,
        failures_only=failures_only,
        either_way=True,
    )
    progress = Progress()
    result, folder = bisect_alone(request, progress)
    progress.say(f"Reports and logs: {folder}")
    print("\n".join(summary_lines(result)))
    raise Exit(0 if result.first_bad else 3)


class _NeverBadByMistake(TyperCommand):
    """git takes every status from 1 to 127 for "bad", netvet's own 2 and 3 among them."""

    def make_context(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().make_context(*args, **kwargs)
        except Exception as error:
            if getattr(error, "exit_code", 0):
                error.exit_code = ABORT  # type: ignore[attr-defined]
            raise

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exit:
            raise
        except (NetvetError, OSError) as error:
            Progress().say(f"netvet: {error}")
        except Exception:
            traceback.print_exc()
        raise Exit(ABORT)


@app.command("bisect-step", cls=_NeverBadByMistake)
def bisect_step(
    expression: Cases,
    tree: Tree = Path(),
    good: Annotated[str | None, Option(metavar="REF", help="Default: git bisect's first.")] = None,
    bad: Annotated[str | None, Option(metavar="REF", help="Default: git bisect's first.")] = None,
    metric: Metric = None,
    failures_only: FailuresOnly = False,
    series: OnTop = None,
    confidence: Confidence = 0.99,
    scenarios: options.Scenarios = None,
    param: options.Param = None,
    rounds: Rounds = None,
    revision: options.Revision = None,
    fuzz: options.Fuzz = False,
    kconfig: options.Kconfig = None,
    no_sandbox: options.NoSandbox = False,
    profile: options.Profile = ProfileChoice.PERF,
    vm: options.Vm = VmChoice.QEMU,
    accel: options.Accel = AccelChoice.AUTO,
    cluster: options.Cluster = None,
) -> None:
    """Judge the checked-out commit, for `git bisect run`.

    Exit codes: 0 good, 1 bad, 125 skip, 128 bad input or a failure of the machine.
    """
    from netvet.bisect.command import BisectRequest, judge_commit
    from netvet.bisect.repository import Repository
    from netvet.runner.choice import open_runner

    repository = Repository(tree)
    ends = repository.bisect_ends() or (None, None)
    good, bad = good or ends[0], bad or ends[1]
    if not (good and bad):
        raise InputError("no git bisect with both ends is under way; pass --good and --bad")
    kernels = KernelRequest(
        series or (), None, revision, fuzz, kconfig or (), vm.value, accel.value, not no_sandbox,
        profile.value, cluster,
    )  # fmt: skip
    sweeps = options.parse_sweeps(param or [])
    run = RunRequest(kernels, expression, scenarios or (), sweeps, rounds=rounds)
    request = BisectRequest(
        run, tree, good, bad, metric, (), None, confidence, failures_only, either_way=True
    )
    progress = Progress()
    with open_runner(kernels, progress) as runner:
        # `git bisect start --no-checkout` leaves HEAD alone.
        is_bad = judge_commit(request, repository.find("BISECT_HEAD") or "HEAD", runner, progress)
    raise Exit(SKIP if is_bad is None else int(is_bad))
