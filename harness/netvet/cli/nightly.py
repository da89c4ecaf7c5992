"""`netvet nightly` and `netvet history`."""

from typer import Typer

app = Typer()
