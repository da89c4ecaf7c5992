"""`netvet check`."""

from typing import Annotated

from typer import Argument, Exit, Option, Typer

from netvet.cli import options
from netvet.host.progress import Progress
from netvet.model.request import KernelRequest

app = Typer()


@app.command()
def check(
    series: Annotated[str, Argument(metavar="SERIES")],
    base: options.Base = None,
    revision: options.Revision = None,
    fuzz: options.Fuzz = False,
    kconfig: options.Kconfig = None,
    no_sandbox: options.NoSandbox = False,
    skip: Annotated[
        list[str] | None,
        Option(metavar="CHECK,...", help="Checks to leave out, such as build. Repeatable."),
    ] = None,
    strict: Annotated[bool, Option("--strict", help="A warning fails the series.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Run netdev's static checks on each patch. Boots nothing."""
    from rich.console import Console

    from netvet.check import command as workflow
    from netvet.check.report import print_review
    from netvet.model.result import EXIT_CODES

    request = KernelRequest([series], base, revision, fuzz, kconfig or (), sandbox=not no_sandbox)
    names = " ".join(skip or ()).replace(",", " ").split()
    review = workflow.check(request, Progress(), skip=names, strict=strict)
    if as_json:
        print(review.model_dump_json())
    else:
        print_review(review, Console())
    raise Exit(EXIT_CODES[review.verdict])
