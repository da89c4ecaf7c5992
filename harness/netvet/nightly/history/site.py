"""The static site: pages that need no script and no server."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from netvet.errors import InputError
from netvet.host.files import write_whole
from netvet.host.result_names import NIGHT_FILE
from netvet.model.night import Night
from netvet.nightly import wording as phrases
from netvet.nightly.history.listing import value_range
from netvet.nightly.history.store import Store, night_path
from netvet.nightly.history.trends import Trend, Trends
from netvet.report import figures
from netvet.report.page import template

RECENT = 30
NIPA_LIST = "results.json"
_MARKER = ".netvet-site"


@dataclass(frozen=True)
class Plot:
    """Places are percentages of the plot's width and height."""

    trend: Trend
    low: str
    high: str
    line: str
    marks: list[tuple[float, float, int, str]]
    """x, y, night and status, for the latest night and each that found or lost a regression."""


def _plot(trend: Trend) -> Plot:
    readings = trend.readings
    low, high = value_range([reading.value for reading in readings])
    first, last = readings[0].night, readings[-1].night
    places = [
        (
            round((night - first) / (last - first) * 100, 2) if last > first else 50,
            round((high - value) / (high - low) * 100, 1),
        )
        for night, value, _, _ in readings
    ]
    marks = [
        (x, y, reading.night, reading.finding or "pass")
        for (x, y), reading in zip(places, readings, strict=True)
        if reading.finding in ("new", "recovered") or reading.night == last
    ]
    line = " ".join(f"{x},{y}" for x, y in places)
    low_text, high_text = (figures.amount(value, trend.unit) for value in (low, high))
    return Plot(trend, low_text, high_text, line, marks)


def write_site(folder: Path, trends: Trends, latest: Night) -> None:
    shared = {"trends": trends, "latest": latest, "phrases": phrases, "recent": RECENT}
    plots = [_plot(trend) for trend in trends.metrics]
    for name in ("nights.html", "index.html"):
        page = template("netvet.nightly.history", name)
        write_whole(folder / name, page.render(plots=plots, night_path=night_path, **shared))


def copy_nights(store: Store, site: Path) -> None:
    """Makes `site` whole without the history, so that it can be published."""
    if site.resolve().is_relative_to(store.root.resolve()):
        raise InputError(f"{site} is inside the history; choose another --site")
    try:
        site.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"cannot write the site to {site}: {error.strerror}") from None
    ours = [site / name for name in ("index.html", "nights.html", "nights", NIPA_LIST)]
    if not (site / _MARKER).exists() and (taken := [path for path in ours if path.exists()]):
        raise InputError(f"{taken[0]} is not netvet's and would be lost; choose another --site")
    (site / _MARKER).touch()
    for record in list(site.glob(f"nights/[0-9]*/{NIGHT_FILE}")):
        if record.parent.name.isdecimal():
            shutil.rmtree(record.parent)
    shutil.copytree(store.root / "nights", site / "nights", dirs_exist_ok=True)
    if (store.root / NIPA_LIST).exists():
        shutil.copy(store.root / NIPA_LIST, site)
