"""The files that an executor of NIPA, netdev's CI, publishes."""

import json
import re
from collections.abc import Iterable

from netvet.model.night import Night

_RESULTS = {"new": "fail", "undecided": "warn", "known": "warn", "recovered": "pass"}


def run_file(number: int) -> str:
    """NIPA keeps them all in one folder, so each has a name of its own."""
    return f"results-{number}.json"


def render_run(night: Night, executor: str, link: str) -> str:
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
    run = {"executor": executor, "branch": night.branch, "start": night.started, "end": night.ended}
    return json.dumps({**run, "results": results}, indent=1) + "\n"


def render_list(runs: Iterable[tuple[str, str]], executor: str) -> str:
    """`runs` are each run file's URL and its branch."""
    entries = [{"url": url, "branch": branch, "executor": executor} for url, branch in runs]
    return json.dumps(entries, indent=1) + "\n"
