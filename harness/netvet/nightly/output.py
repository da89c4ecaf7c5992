"""A night's files, and the history's pages."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from netvet.errors import InputError
from netvet.host.files import write_whole
from netvet.host.progress import Progress
from netvet.host.results import results_folder
from netvet.model.night import Night
from netvet.model.result import Result
from netvet.nightly import kcidb, nipa
from netvet.nightly.history.index import open_index
from netvet.nightly.history.site import NIPA_LIST, write_site
from netvet.nightly.history.store import Store, night_path
from netvet.nightly.history.trends import read_trends
from netvet.nightly.settings import Settings
from netvet.nightly.wording import night_checks
from netvet.report import junit
from netvet.report.store import write_reports


def write_result(night: Night, result: Result, out: Path) -> None:
    write_reports(result, out)
    write_whole(out / "junit.xml", junit.render(result, night_checks(night)))


def write_exports(night: Night, result: Result, url: str, settings: Settings, out: Path) -> None:
    here = settings.link(night_path(night.number))
    write_whole(out / "kcidb.json", kcidb.render(night, result, settings.name, url, here))
    run = nipa.render_run(night, settings, f"{here or '.'}/report.html")
    write_whole(out / nipa.run_file(night.number), run)


def copy_folder(settings: Settings, chosen: Path | None) -> AbstractContextManager[Path | None]:
    """`--out`, without the files of an earlier night."""
    if chosen is None:
        return nullcontext()
    if chosen.resolve().is_relative_to(settings.history.resolve()):
        raise InputError(f"{chosen} is inside the history; choose another --out")
    return results_folder(chosen, "nightly")


@contextmanager
def running(store: Store, branch: str, settings: Settings) -> Iterator[None]:
    """Lists tonight without a URL, if it is NIPA's branch: for any other, its collector fails."""
    if not settings.branches:
        yield
        return
    path = store.root / NIPA_LIST
    try:
        runs = [(run["url"], run["branch"]) for run in json.loads(path.read_bytes()) if run["url"]]
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        runs = []
    tonight = [] if any(key == branch for _, key in runs) else [(None, branch)]
    write_whole(path, nipa.render_list([*runs, *tonight], settings.name))
    try:
        yield
    except BaseException:
        write_whole(path, nipa.render_list(runs, settings.name))
        raise


def publish(store: Store, night: Night, settings: Settings, progress: Progress) -> None:
    """Brings the history's index, its pages and NIPA's list up to date."""
    with open_index(store, progress) as index:
        trends = read_trends(index)
        write_site(store.root, trends, night)
    runs = []
    for row in trends.nights:
        path = f"{night_path(row.number)}/{nipa.run_file(row.number)}"
        key = nipa.run_key(row.number, row.branch, row.started, settings)
        runs.append((settings.link(path) or path, key))
    write_whole(store.root / NIPA_LIST, nipa.render_list(runs, settings.name))
