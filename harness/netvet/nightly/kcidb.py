"""A night as a submission to KernelCI's database, in schema 5.3."""

import json
import re
from collections.abc import Iterator

from netvet.model.base import Case, format_value
from netvet.model.night import Cell, Night
from netvet.model.result import Result
from netvet.nightly.wording import is_failing
from netvet.report.text import one_line

Record = dict[str, object]


def render(night: Night, result: Result, origin: str, repository: str, url: str | None) -> str:
    """`url` is where the night's folder is published."""
    name = f"{origin}:netvet-{night.commit[:12]}-{re.sub(r'[^0-9]', '', night.started)[:14]}"
    name += f"-{night.number}"
    common: Record = {"origin": origin, "start_time": night.started}
    checkout: Record = {
        **common,
        "id": name,
        "tree_name": one_line(night.tree),
        "git_commit_hash": night.commit,
        "git_repository_branch": one_line(night.branch),
        "patchset_hash": "",
        "valid": True,
    }
    if repository.startswith("https://"):  # The schema takes no other kind.
        checkout["git_repository_url"] = repository

    side = "patched" if night.previous else "base"
    kernel = result.kernels.get(side)
    build: Record = {
        **common,
        "id": name,
        "checkout_id": name,
        "architecture": result.host.arch,
        "config_name": "tinyconfig+netvet",
        "status": "PASS" if kernel else "FAIL",
    }
    if kernel:
        build["compiler"] = one_line(kernel.toolchain)
    if url:
        build["log_url"] = f"{url}/logs/build-{side}.log"
        common["log_url"] = f"{url}/report.html"

    common["environment"] = {"comment": f"{result.vm} with {result.accel}"}
    tests = [
        {**common, "id": f"{name}-{number}", "build_id": name, **test}
        for number, test in enumerate(_tests(night) if kernel else [], 1)
    ]
    submission = {"checkouts": [checkout], "builds": [build], "tests": tests}
    return json.dumps({"version": {"major": 5, "minor": 3}, **submission}, indent=1) + "\n"


def _tests(night: Night) -> Iterator[Record]:
    yield {"path": "boot", "status": "PASS" if night.tested else "FAIL"}
    for cell in night.cells:
        yield {"path": _path(cell), "status": _status(night, cell), "comment": one_line(cell.label)}
    for point in night.points:
        number = {"value": point.value, "unit": point.unit}
        yield {"path": _path(point, point.metric), "status": "DONE", "number": number}


def _status(night: Night, cell: Cell) -> str:
    if is_failing(night, cell):
        return "FAIL"
    if cell.passed:
        return "PASS"
    return "SKIP" if cell.status == "skip" else "ERROR" if cell.lost else "MISS"


def _path(case: Case, *more: str) -> str:
    params = (f"{name}-{format_value(value)}" for name, value in case.params.items())
    parts = ("netvet", case.scenario, *params, *more)
    return ".".join(re.sub(r"[^A-Za-z0-9_-]", "_", part) for part in parts)
