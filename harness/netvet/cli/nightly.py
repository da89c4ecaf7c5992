"""`netvet nightly` and `netvet history`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Exit, Option, Typer

from netvet.cli import options
from netvet.cli.options import AccelChoice, ProfileChoice, VmChoice
from netvet.errors import MachineError
from netvet.host.progress import Progress

app = Typer()

Config = Annotated[
    Path | None, Option(metavar="FILE", help="Settings in YAML. Options override them.")
]
HistoryFolder = Annotated[
    Path | None, Option(metavar="DIR", help="Holds the nights. Default: netvet-history/.")
]


@app.command()
def nightly(
    config: Config = None,
    history: HistoryFolder = None,
    base: Annotated[
        str | None, Option(help="net-next (the default), net, URL@BRANCH or PATH@BRANCH.")
    ] = None,
    branches: Annotated[
        str | None, Option(metavar="URL", help="Test the newest branch in this NIPA list.")
    ] = None,
    reference: Annotated[
        str | None, Option(metavar="REF", help="Shows slow drift. Default: the first night.")
    ] = None,
    repin: Annotated[
        bool, Option("--repin", help="Make tonight the reference; accept known regressions.")
    ] = False,
    series: Annotated[list[str] | None, Option(help="A series to carry along. Repeatable.")] = None,
    bisect_minutes: Annotated[
        float | None, Option(min=0, help="For all of a night's bisects. Default: 120.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Gets a copy of the night.")] = None,
    url: Annotated[str | None, Option(help="Where the history is published, for links.")] = None,
    patchwork: Annotated[
        bool, Option("--patchwork", help="Post checks, with NETVET_PATCHWORK_TOKEN.")
    ] = False,
    webhook: Annotated[
        bool, Option("--webhook", help="Post the night to NETVET_WEBHOOK_URL.")
    ] = False,
    expression: options.Expression = None,
    scenarios: options.Scenarios = None,
    param: options.Param = None,
    rounds: options.Rounds = None,
    strict: Annotated[bool, Option("--strict", help="As for run.")] = False,
    fuzz: options.Fuzz = False,
    kconfig: options.Kconfig = None,
    no_sandbox: options.NoSandbox = False,
    vm: Annotated[VmChoice | None, Option(help="As for run.")] = None,
    accel: Annotated[AccelChoice | None, Option(help="As for run.")] = None,
    profile: Annotated[ProfileChoice | None, Option(help="As for run.")] = None,
    cluster: options.Cluster = None,
) -> None:
    """Test a moving tree against its last tested night, and bisect what is new."""
    from rich.console import Console

    from netvet.model.result import EXIT_CODES
    from netvet.nightly import command as workflow
    from netvet.nightly.settings import load_settings
    from netvet.report.terminal import print_result

    given = {
        "history": history,
        "base": base,
        "branches": branches,
        "reference": reference,
        "series": series or None,
        "bisect_minutes": bisect_minutes,
        "url": url,
        "patchwork": patchwork or None,
        "webhook": webhook or None,
        "select": expression or None,
        "scenarios": scenarios or None,
        "params": options.parse_sweeps(param) or None,
        "rounds": rounds,
        "strict": strict or None,
        "fuzz": fuzz or None,
        "kconfig": kconfig or None,
        "sandbox": False if no_sandbox else None,
        "vm": vm and vm.value,
        "accel": accel and accel.value,
        "profile": profile and profile.value,
        "cluster": cluster,
    }
    progress = Progress()
    request = workflow.NightlyRequest(load_settings(config, given), out, repin, sys.argv[1:])
    latest = workflow.nightly(request, progress)
    progress.say(f"Reports and logs: {latest.folder}")
    print_result(latest.result, Console())
    for problem in latest.undelivered:
        progress.say(problem)
    undelivered = MachineError.exit_code if latest.undelivered else 0
    raise Exit(EXIT_CODES[latest.result.verdict] or undelivered)


@app.command("history")
def show_history(
    config: Config = None,
    history: HistoryFolder = None,
    site: Annotated[
        Path | None,
        Option(
            "--site",
            "--out",
            metavar="DIR",
            help="Write the site here, with a copy of the nights. Default: in the history.",
        ),
    ] = None,
    last: Annotated[int, Option(min=1, help="How many nights to print.")] = 14,
    rebuild: Annotated[bool, Option("--rebuild", help="Make the index again.")] = False,
) -> None:
    """Print the trends over the nights, and write them as a static site."""
    from netvet.nightly.history import command as workflow
    from netvet.nightly.settings import load_settings

    folder = load_settings(config, {"history": history}).history
    say = Progress(sys.stdout).say
    for line in workflow.show_history(folder, site, last, Progress(), rebuild=rebuild):
        say(line)
