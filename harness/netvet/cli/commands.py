"""The commands. Each imports its workflow when it runs, so that the others start quickly."""

import argparse
import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Exit, Option, Typer

from netvet import __version__
from netvet.cli import bisect, cache, check, nightly, options
from netvet.errors import InputError
from netvet.host.progress import Progress
from netvet.model.request import DEFAULT_STACK, Inspection, RunRequest

if TYPE_CHECKING:
    from netvet.model.result import Result

app = Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for module in (check, bisect, nightly, cache):
    app.add_typer(module.app)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"netvet {__version__}")
        raise Exit


@app.callback()
def netvet(
    context: Context,
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """What does this patch series do to the kernel, and can I believe the answer?

    Exit codes: 0 pass, 1 the series fails, 2 bad input, 3 undecided.
    """
    from netvet.host import pruning

    if context.invoked_subcommand in ("run", "bisect", "nightly"):
        _withdraw_verdict()
    context.with_resource(pruning.kept_below_cap())


def _withdraw_verdict() -> None:
    """Before the command's options are parsed, as a mistake in any of them ends it too."""
    from netvet.host.results import withdraw_verdict

    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--out", type=Path, nargs="?")
    given, others = parser.parse_known_args(sys.argv[1:])
    if not {"--help", "--dry-run"} & set(others):
        withdraw_verdict(given.out)


@app.command()
@options.options_of(options.kernel_request)
def run(
    series: Annotated[
        list[str] | None,
        Argument(help="Series to stack, in order. Default: the bundled ones.", show_default=False),
    ] = None,
    base: options.Base = None,
    expression: options.Expression = None,
    scenarios: options.Scenarios = None,
    param: options.Param = None,
    claims: Annotated[
        Path | None, Option(metavar="FILE", help="Claims and accepts, as in series.yaml.")
    ] = None,
    out: options.Out = None,
    rounds: options.Rounds = None,
    no_series: Annotated[bool, Option("--no-series", help="Test the base alone.")] = False,
    strict: Annotated[bool, Option("--strict", help="Any inconclusive row is undecided.")] = False,
    allow_unrun: Annotated[
        bool, Option("--allow-unrun", help="Report changed code that did not run, and pass.")
    ] = False,
    each_patch: Annotated[
        bool, Option("--each-patch", help="Also build and test after every patch.")
    ] = False,
    selftests: Annotated[
        list[str] | None,
        Option(metavar="net:veth.sh,...", help="Also compare these selftests, or `auto`."),
    ] = None,
    seed: Annotated[int, Option(min=0, help="Of the sequences and the forced races.")] = 0,
    minutes: Annotated[
        float | None, Option(min=0.1, help="Play sequences for this long. Default: a fixed number.")
    ] = None,
    case: Annotated[
        list[str] | None, Option(metavar="NAME", help="A case, as reports name it. Repeatable.")
    ] = None,
    against: Annotated[
        list[str] | None,
        Option(metavar="SERIES", help="Compare with this revision, and not with the base."),
    ] = None,
    thorough: Annotated[
        bool, Option("--thorough", help="Also each patch, the debug profile and the selftests.")
    ] = False,
    quick: Annotated[bool, Option("--quick", help="Leave out all that is timed.")] = False,
    fail_fast: Annotated[
        bool, Option("--fail-fast", help="Stop at the first failure that is the series'.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Say what would be built and run, and why.")
    ] = False,
    watch: Annotated[
        bool, Option("--watch", help="Run again whenever the series' files change.")
    ] = False,
    pcap: options.Pcap = False,
    trace: options.Trace = None,
    gdb: options.Gdb = False,
    verbose: options.Verbose = False,
    **kernel: Any,
) -> None:
    """Compare the base with the base plus the series."""
    from netvet.validate.command import validate

    if no_series and series:
        raise InputError("--no-series cannot go with a series")
    if case and expression:
        raise InputError("--case cannot go with -k")
    stack = () if no_series else series or DEFAULT_STACK
    request = RunRequest(
        replace(options.kernel_request(stack, base, **kernel), inspectable=bool(trace or gdb)),
        expression=" or ".join(case) if case else expression,
        scenarios=scenarios or (),
        sweeps=options.parse_sweeps(param),
        claims=claims,
        rounds=rounds,
        strict=strict,
        each_patch=each_patch,
        selftests=selftests or (),
        out=out,
        argv=sys.argv[1:],
        allow_unrun=allow_unrun,
        seed=seed,
        minutes=minutes,
        thorough=thorough,
        quick=quick,
        fail_fast=fail_fast,
        against=against or (),
        inspection=Inspection(pcap, trace or (), gdb),
        cases=tuple(case or ()),
    )
    progress = Progress()
    if dry_run:
        from netvet.validate.preview import preview

        # All at once: a closed pipe would otherwise cut into its clean-up.
        for line in list(preview(request, progress)):
            Progress(sys.stdout).say(line)
        return

    if gdb:
        from netvet.cli.shell import debug_case

        debug_case(request, progress)

    def once() -> None:
        result, folder = validate(request, progress)
        progress.say(f"Reports and logs: {folder}")
        _conclude(result, verbose)

    if watch:
        from netvet.cli.watch import repeat_on_change

        repeat_on_change(stack, once, progress)
    once()


@app.command()
def report(
    folder: Annotated[Path, Argument(metavar="DIR", help="What --out named.")],
    verbose: options.Verbose = False,
) -> None:
    """Make the reports again from a stored result.json."""
    from netvet.report.store import read_result, renew_reports

    result = read_result(folder)
    renew_reports(result, folder if folder.is_dir() else folder.parent, Progress())
    _conclude(result, verbose)


def _conclude(result: "Result", verbose: bool) -> None:
    from rich.console import Console

    from netvet.model.result import EXIT_CODES
    from netvet.report.terminal import print_result

    print_result(result, Console(), verbose=verbose)
    raise Exit(EXIT_CODES[result.verdict])


@app.command("scenarios")
def show_scenarios(
    expression: options.Expression = None, scenarios: options.Scenarios = None
) -> None:
    """List the cases, and the parameters that --param can change."""
    from netvet.validate.preview import catalogue

    for line in catalogue(scenarios or (), expression):
        Progress(sys.stdout).say(line)


@app.command("series")
def show_series(
    spec: Annotated[str, Argument(metavar="SERIES")],
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    revision: options.Revision = None,
) -> None:
    """Show what would be applied. Builds nothing."""
    from netvet.series.load import load_series

    series = load_series(spec, revision=revision)
    for note in series.notes:
        Progress().say(note)
    if as_json:
        patches = [
            {"subject": p.subject, "author": p.author, "files": p.files} for p in series.patches
        ]
        print(json.dumps({"version": series.version, "title": series.title, "patches": patches}))
        return
    say = Progress(sys.stdout).say
    say(f"{series.title} (v{series.version})")
    for number, patch in enumerate(series.patches, 1):
        say(f"{number}/{len(series.patches)} {patch.subject}")
        for path in patch.files:
            say(f"      {path}")


@app.command()
@options.options_of(options.kernel_request, without=["cluster"])
def shell(
    command: Annotated[
        list[str] | None, Argument(metavar="[-- COMMAND...]", show_default=False)
    ] = None,
    series: Annotated[list[str] | None, Option(help="A series to apply. Repeatable.")] = None,
    base: options.Base = None,
    case: Annotated[
        str | None, Option(metavar="NAME", help="Run this case, and stay before its devices go.")
    ] = None,
    scenarios: options.Scenarios = None,
    pcap: options.Pcap = False,
    trace: options.Trace = None,
    gdb: options.Gdb = False,
    **kernel: Any,
) -> None:
    """A shell, or one command, in a guest. Ends with the command's status.

    With neither --base nor --series, it boots the base of the bundled series.
    """
    from netvet.cli import shell as workflow

    request = replace(
        options.kernel_request(series, base, **kernel), inspectable=bool(trace or gdb)
    )
    if case:
        inspection = Inspection(pcap, trace or (), gdb)
        asked = RunRequest(request, case, scenarios or (), inspection=inspection, cases=(case,))
        raise Exit(workflow.shell_in_case(asked, command or (), Progress()))
    if pcap or trace or scenarios:
        raise InputError("--pcap, --trace and --scenarios need --case")
    raise Exit(workflow.shell(request, command or (), Progress(), gdb=gdb))


@app.command()
def doctor() -> None:
    """Name what this machine lacks, and the command that installs it."""
    from netvet.cli.doctor import diagnose

    lines, ready = diagnose()
    print("\n".join(lines))
    raise Exit(0 if ready else 3)
