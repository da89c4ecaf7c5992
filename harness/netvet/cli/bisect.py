"""`netvet bisect`, and `netvet bisect-step` for `git bisect run`."""

import sys
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option, Typer
from typer.core import TyperCommand

from netvet.cli import options
from netvet.errors import InputError, NetvetError
from netvet.host.progress import Progress
from netvet.model.request import RunRequest

if TYPE_CHECKING:
    from netvet.bisect.command import BisectRequest

app = Typer()

SKIP, ABORT = 125, 128

Tree = Annotated[Path, Option(metavar="PATH", help="A git repository. It is only read.")]
Cases = Annotated[str, Option("-k", metavar="EXPR", help="The cases that show the difference.")]
Confidence = Annotated[float, Option(help="How sure of the answer to be; sets the repeats.")]
_KERNEL_OPTIONS = ("revision", "fuzz", "kconfig", "no_sandbox", "profile", "vm", "accel", "cluster")


@options.options_of(options.kernel_request, order=_KERNEL_OPTIONS)
def _request(
    tree: Path,
    good: str,
    bad: str,
    expression: str,
    *,
    metric: Annotated[
        str | None,
        Option(metavar="NAME", help="Hunt this metric. Default: a failure, else what moved most."),
    ] = None,
    failures_only: Annotated[bool, Option("--failures-only", help="Hunt no metric.")] = False,
    series: Annotated[
        list[str] | None, Option(help="A series to apply at every step. Repeatable.")
    ] = None,
    confidence: Confidence = 0.99,
    minutes: Annotated[
        float | None, Option(min=0, help="Stop after this long, and list the candidates left.")
    ] = None,
    out: options.Out = None,
    scenarios: options.Scenarios = None,
    param: options.Param = None,
    rounds: Annotated[
        int | None, Option(min=2, help="Rounds in which to look for a difference. Default: 16.")
    ] = None,
    **kernel: Any,
) -> "BisectRequest":
    from netvet.bisect.command import BisectRequest

    kernels, sweeps = options.kernel_request(series, **kernel), options.parse_sweeps(param)
    run = RunRequest(
        kernels, expression, scenarios or (), sweeps, rounds=rounds, out=out, argv=sys.argv[1:]
    )
    seconds = None if minutes is None else 60 * minutes
    return BisectRequest(
        run, tree, good, bad, metric, (), seconds, confidence, failures_only, either_way=True
    )


@app.command()
@options.options_of(_request)
def bisect(
    good: Annotated[str, Option(metavar="REF", help="A commit that behaves well.")],
    bad: Annotated[str, Option(metavar="REF", help="One that does not. If older, find the fix.")],
    expression: Cases,
    tree: Tree = Path(),
    **shared: Any,
) -> None:
    """Find the commit behind a failure or a change in a metric.

    Exit codes: 0 one commit is named, 2 bad input, 3 none is. Repeat the command to resume.
    """
    from netvet.bisect.command import bisect_alone
    from netvet.bisect.report import summary_lines

    request = _request(tree, good, bad, expression, **shared)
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
@options.options_of(_request, without=["minutes", "out"])
def bisect_step(
    expression: Cases,
    tree: Tree = Path(),
    good: Annotated[str | None, Option(metavar="REF", help="Default: git bisect's first.")] = None,
    bad: Annotated[str | None, Option(metavar="REF", help="Default: git bisect's first.")] = None,
    **shared: Any,
) -> None:
    """Judge the checked-out commit, for `git bisect run`.

    Exit codes: 0 good, 1 bad, 125 skip, 128 bad input or a failure of the machine.
    """
    from netvet.bisect.command import judge_commit
    from netvet.bisect.repository import Repository
    from netvet.runner.choice import open_runner

    repository = Repository(tree)
    ends = repository.bisect_ends() or (None, None)
    good, bad = good or ends[0], bad or ends[1]
    if not (good and bad):
        raise InputError("no git bisect with both ends is under way; pass --good and --bad")
    request = _request(tree, good, bad, expression, **shared)
    progress = Progress()
    with open_runner(request.run.kernels, progress) as runner:
        # `git bisect start --no-checkout` leaves HEAD alone.
        is_bad = judge_commit(request, repository.find("BISECT_HEAD") or "HEAD", runner, progress)
    raise Exit(SKIP if is_bad is None else int(is_bad))
