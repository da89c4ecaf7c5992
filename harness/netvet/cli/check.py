"""`netvet check`."""

from typer import Typer

app = Typer()
