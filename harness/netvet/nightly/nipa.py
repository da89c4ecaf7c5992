"""The files that an executor of NIPA, netdev's CI, publishes."""

import json
import re
from collections.abc import Iterable
from datetime import datetime

from netvet.model.night import Night
from netvet.nightly.settings import Settings

_RESULTS = {"new": "fail", "undecided": "warn", "known": "warn", "recovered": "pass"}


def run_file(number: int) -> str:
    """NIPA keeps them all in one folder, so each has a name of its own."""
    return f"results-{number}.json"


def run_key(number: int, branch: str, started: str, settings: Settings) -> str:
    """NIPA tells runs apart by `branch` alone, and reads a date from its end.

    Its own branches are new each time; the nights of `main` each need a name.
    """
    if settings.branches:
        return branch
    return f"{branch}-{number}-{datetime.fromisoformat(started):%Y-%m-%d--%H-%M}"


def render_run(night: Night, settings: Settings, link: str) -> str:
    tests = [("verdict", night.verdict), *((cell.label, cell.status) for cell in night.cells)]
    results = [
        {
            "test": re.sub(r"[^0-9A-Za-z]+", "-", name),
            "group": "netvet",
            "result": _RESULTS.get(status, status),
            "link": link,
        }
        for name, status in tests
    ]
    branch = run_key(night.number, night.branch, night.started, settings)
    run = {"executor": settings.name, "branch": branch, "start": night.started, "end": night.ended}
    return json.dumps({**run, "results": results}, indent=1) + "\n"


def render_list(runs: Iterable[tuple[str | None, str]], executor: str) -> str:
    """`runs` are each run file's URL, or None while it runs, and its key.

    NIPA takes one run for a key, so a branch that was tried again has its last night.
    """
    urls = {key: url for url, key in runs}
    entries = [{"url": url, "branch": key, "executor": executor} for key, url in urls.items()]
    return json.dumps(entries, indent=1) + "\n"
