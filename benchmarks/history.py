"""How `netvet history` scales: 1,000 stored nights may take 12 times as long as 100.

usage: python benchmarks/history.py
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from netvet.host.progress import Progress

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from nightly.stored import fill

LIMIT = 12
REPEATS = 2


def seconds(history: Path, *options: str) -> float:
    """Processor time, which other work on the machine disturbs less than wall time."""
    before = os.times()
    argv = [sys.executable, "-m", "netvet", "history", f"--history={history}", *options]
    subprocess.run(argv, check=True, stdout=subprocess.DEVNULL)
    return sum(os.times()[2:4]) - sum(before[2:4])


def main() -> int:
    ratios = []
    with tempfile.TemporaryDirectory() as name:
        histories = [fill(Path(name, str(n)), n, Progress()).root for n in (100, 1000)]
        for title, options in (("making the index", ["--rebuild"]), ("with the index", [])):
            few, many = (min(seconds(h, *options) for _ in range(REPEATS)) for h in histories)
            ratios.append(many / few)
            print(f"{title}: {few:.2f} s for 100 nights, {many:.2f} s for 1,000: x{many / few:.1f}")
    return int(max(ratios) > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
