"""`netvet bisect`."""

from typer import Typer

app = Typer()
