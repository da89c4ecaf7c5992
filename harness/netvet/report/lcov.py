"""`reach.lcov`: the patched side's changed lines, in the tracefile format of geninfo(1)."""

from collections import defaultdict

from netvet.model.reach import Reach
from netvet.report.text import printable


def render(reach: Reach) -> str:
    """A line's count is that of the cases that ran it, as nothing counts how often they did."""
    files: dict[str, dict[int, int]] = defaultdict(dict)
    for hunk in reach.diff:
        for line in hunk.lines:
            if line.kind != "removed" and line.state in ("ran", "not run"):
                files[hunk.file][line.number] = (len(line.cases) or 1) * (line.state == "ran")
    lines = []
    for file, counts in files.items():
        lines += [
            "TN:",
            "SF:" + printable(file).replace("\n", "\\n"),
            *(f"DA:{number},{hits}" for number, hits in sorted(counts.items())),
            f"LF:{len(counts)}",
            f"LH:{sum(map(bool, counts.values()))}",
            "end_of_record",
        ]
    return "".join(f"{line}\n" for line in lines)
