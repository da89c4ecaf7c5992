"""The parts of tdc, the selftests of traffic control, and how they are named."""

import json

from netvet.kernel.tree import Blob

COLLECTION = "tc-testing"
CASES = "tc-tests"
_FOLDERS = ("actions", "filters", "infra", "qdiscs")
#: The qdiscs that every kernel has. clsact is in `ingress`.
COMMON_QDISCS = (
    *("pfifo_fast", "fifo", "fq", "fq_codel", "sfq", "cake", "tbf", "htb", "prio", "netem"),
    *("mq", "mqprio", "ingress"),
)


def cases_path(collection: str, program: str) -> str | None:
    """The file or folder of cases that a test stands for, below tdc's. None for other tests."""
    if collection != COLLECTION:
        return None
    if program in ("tdc.sh", "tdc.py"):
        return CASES
    if program in _FOLDERS:
        return f"{CASES}/{program}"
    return f"{CASES}/{program}.json" if "/" in program else None


def needs_no_option(collection: str, program: str) -> bool:
    common = [f"qdiscs/{name}" for name in (*COMMON_QDISCS, "cake_mq")]
    return collection == COLLECTION and program in common


def changed_ids(before: Blob | None, after: Blob | None) -> set[str]:
    """Of the cases that a change to one file adds or alters."""
    old = _cases(before)
    return {name for name, case in _cases(after).items() if old.get(name) != case}


def _cases(file: Blob | None) -> dict[str, object]:
    try:
        return {str(case["id"]): case for case in json.loads(file.data if file else b"[]")}
    except (ValueError, KeyError, TypeError):
        return {}  # Running it will show what is wrong.
