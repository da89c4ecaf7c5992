"""What the index shows over the nights: the grid, each metric's course, and flaky cases."""

import sqlite3
from dataclasses import dataclass, field
from typing import NamedTuple

from netvet.model.night import CELL_ORDER, CellStatus
from netvet.report import figures


@dataclass(frozen=True)
class NightRow:
    number: int
    started: str
    tree: str
    branch: str
    commit: str
    verdict: str
    summary: str
    scenarios: dict[str, CellStatus] = field(default_factory=dict)
    """The worst status among each one's cases."""

    @property
    def day(self) -> str:
        return self.started[:10]


class Reading(NamedTuple):
    night: int
    value: float
    previous: float | None
    finding: str | None


@dataclass(frozen=True)
class Trend:
    label: str
    metric: str
    unit: str
    better: str
    readings: list[Reading] = field(default_factory=list)

    @property
    def latest(self) -> str:
        return figures.amount(self.readings[-1].value, self.unit)

    @property
    def step(self) -> str:
        """The latest night against the one before, as the two were measured side by side."""
        _, value, previous, _ = self.readings[-1]
        if previous is None:
            return figures.NONE
        if self.unit == "share" or not previous:
            return figures.difference(value - previous, self.unit)
        return figures.ratio(value / previous)


class Flake(NamedTuple):
    label: str
    boots: int
    failed: int
    lost: int
    nights: int
    flaky_nights: int
    """Those in which one kernel both passed and failed it."""

    @property
    def rate(self) -> str:
        return figures.amount(self.flaky_nights / self.nights, "share")


@dataclass(frozen=True)
class Trends:
    nights: list[NightRow]
    """The oldest first."""
    metrics: list[Trend]
    flakes: list[Flake]

    @property
    def scenarios(self) -> list[str]:
        return sorted({name for night in self.nights for name in night.scenarios})


def read_trends(index: sqlite3.Connection) -> Trends:
    columns = "number, started, tree, branch, commit_id, verdict, summary"
    nights = {
        row[0]: NightRow(*row)
        for row in index.execute(f"SELECT {columns} FROM nights ORDER BY number")
    }
    for number, scenario, status in index.execute("SELECT night, scenario, status FROM cells"):
        cells = nights[number].scenarios
        cells[scenario] = min(status, cells.get(scenario, status), key=CELL_ORDER.index)

    metrics: dict[tuple[str, ...], Trend] = {}
    columns = "label, metric, unit, better, night, value, previous, finding"
    for row in index.execute(f"SELECT {columns} FROM points ORDER BY night"):
        metrics.setdefault(row[:4], Trend(*row[:4])).readings.append(Reading(*row[4:]))

    flakes = index.execute(
        """SELECT label, SUM(passed + failed + lost), SUM(failed), SUM(lost), COUNT(*),
                  SUM(passed > 0 AND failed > 0) AS flaky
           FROM cells WHERE passed + failed + lost > 0
           GROUP BY label HAVING SUM(failed + lost) > 0 ORDER BY flaky DESC, label"""
    )
    return Trends(
        list(nights.values()),
        [metrics[key] for key in sorted(metrics)],
        [Flake(*row) for row in flakes],
    )
