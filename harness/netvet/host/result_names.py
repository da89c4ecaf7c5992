"""The files that each command may write in its results folder. A new one must be added here."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from netvet.host.inventory import files_in

Command = Literal["run", "bisect", "nightly"]

MARKER = ".netvet-results"
#: Made from `result.json`.
REPORTS = ("junit.xml", "report.ktap", "report.txt", "report.md", "report.html")
NIGHT_FILE = "night.json"
LCOV = "reach.lcov"
CALLGRIND = "callgrind/callgrind.out.{case}.{side}"

_COMMIT = "[0-9a-f]{12}"
_LOG_FOLDER = (
    r"(round-\d+-)?(base|patched)|(boot|patch|counted|untimed)-\d+|pass|reach|sequences|kvm-probe"
    rf"|(against-)?{_COMMIT}"
)
_LOG = r"((nested-guest-)?(console|commands)|qemu|pytest|build)\.log|[\w-]+\.(pcap|trace)"
_LOGS = rf"logs/(build-(base|patched|selftests)\.log|(({_LOG_FOLDER})/)+({_LOG}))"
_REPRODUCER = r"reproducers/test_sequence_[0-9a-f]{8}\.py"
_CALLGRIND = r"callgrind/callgrind\.out\.[\w-]+\.(base|patched)"
_KERNELS = rf"command\.sh|(base|patched)\.config|{_LOGS}"
_RUN = "|".join(
    [*map(re.escape, ("result.json", *REPORTS, LCOV)), _KERNELS, _REPRODUCER, _CALLGRIND]
)
#: `--thorough` keeps each later stage's results in a folder of its own.
_STAGES = rf"{_RUN}|logs/(selftests|debug)/({_RUN})"
_BISECT = rf"bisect\.(json|html|log)|{_LOGS}"
_NIGHT = (
    rf"{_RUN}|(night|kcidb|results-\d+)\.json|compare/({_COMMIT}|alone)/({_RUN})"
    rf"|bisect/\d+/({_BISECT})|series/\d+/({_RUN}|{re.escape(MARKER)}|\.lock)"
)
_RECORDED = rf"{_CALLGRIND}|.*\.(pcap|trace)|.*/(counted|untimed)-\d+/.*|logs/(selftests|debug)/.*"
WRITTEN_BY: dict[str, str] = {"run": _STAGES, "bisect": _BISECT, "nightly": _NIGHT}


def holds_no_verdict(name: str) -> bool:
    return bool(re.search(rf"(^|/)({_KERNELS})$", name))


def came_with_record(name: str) -> bool:
    """Whether every netvet that writes a file of this name also lists it in the marker."""
    return name == LCOV or bool(re.fullmatch(_RECORDED, name))


def named_as_by(command: str, out: Path) -> set[str]:
    """What is in `out` under a name that the command writes, whoever put it there."""
    return {name for name in _contents(out) if re.fullmatch(WRITTEN_BY[command], name)}


def _contents(out: Path) -> Iterator[str]:
    """`out` may be a large tree of the user's, so this enters only where netvet writes."""
    yield from (path.name for path in out.iterdir())
    for folder in ("logs", "reproducers", "callgrind", "compare", "bisect", "series"):
        yield from (f"{folder}/{name}" for name in files_in(out / folder))
