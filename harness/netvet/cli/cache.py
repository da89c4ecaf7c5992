"""`netvet cache`."""

from typing import Annotated

from typer import Option, Typer

from netvet.errors import MachineError

app = Typer()


@app.command()
def cache(
    prune: Annotated[
        str | None,
        Option(metavar="SIZE", help="Remove what was used longest ago, down to 5G, say, or 0."),
    ] = None,
) -> None:
    """Show the cache's size, or prune it."""
    from netvet.host import pruning
    from netvet.host.paths import cache_dir

    if prune is not None:
        removed = pruning.prune(pruning.parse_size(prune))
        if removed is None:
            raise MachineError("another netvet is using the cache; prune when it has ended")
        print(f"Removed {len(removed)} entries.")
    sizes: dict[str, list[int]] = {}
    for entry in pruning.entries():
        sizes.setdefault(entry.kind, []).append(entry.size)
    print(cache_dir())
    for kind, listed in sizes.items():
        print(f"{kind:10} {len(listed):4} {sum(listed) / 2**30:7.2f} GB")
    total = sum(map(sum, sizes.values()))
    print(f"{'total':15} {total / 2**30:7.2f} GB of at most {pruning.cap() / 2**30:g}")
