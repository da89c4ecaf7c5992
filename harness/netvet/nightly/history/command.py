"""`netvet history`."""

from pathlib import Path

from netvet.errors import InputError
from netvet.host.progress import Progress
from netvet.nightly.history.index import open_index
from netvet.nightly.history.listing import listing
from netvet.nightly.history.site import copy_nights, write_site
from netvet.nightly.history.store import Store
from netvet.nightly.history.trends import read_trends


def show_history(
    history: Path, site: Path | None, last: int, progress: Progress, *, rebuild: bool = False
) -> list[str]:
    """Returns the lines to print. The pages go into the history, or with the nights to `site`."""
    store = Store(history, progress)
    with open_index(store, progress, rebuild=rebuild) as index:
        trends, latest = read_trends(index), store.latest()
        if latest is None or not trends.nights:
            raise InputError(f"{history} holds no night yet")
        lines = list(listing(trends, latest, last))
        if site:
            copy_nights(store, site)
        if site or store.writable:
            write_site(site or store.root, trends, latest)
            lines += ["", f"Site: {(site or store.root) / 'index.html'}"]
    return lines
