"""How often does a patch that changes nothing raise an alarm on real kernels?

python benchmarks/false_alarms.py [--runs 20] [--accel tcg]
"""

import argparse
import difflib
import json
import subprocess
import sys
from pathlib import Path

from netvet.host.progress import Progress
from netvet.kernel.bases import open_base

BASE = "debian:7.2.12"
VETH = "drivers/net/veth.c"
CASES = "veth_reorder or veth_reconfigure or packet_cost"


def idle_patch() -> str:
    """It changes the driver's version string, so the kernels differ but behave alike."""
    blob = open_base(BASE, Progress()).read(VETH)
    assert blob
    before = blob.data.decode()
    after = before.replace('DRV_VERSION\t"1.0"', 'DRV_VERSION\t"1.1"')
    assert after != before
    lines = (text.splitlines(keepends=True) for text in (before, after))
    return "".join(difflib.unified_diff(*lines, f"a/{VETH}", f"b/{VETH}"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--accel", default="auto")
    parser.add_argument("--out", type=Path, default=Path("netvet-results/false-alarms"))
    asked = parser.parse_args()
    patch, raised = idle_patch().encode(), 0
    for number in range(1, asked.runs + 1):
        out = asked.out / str(number)
        options = ["--base", BASE, "-k", CASES, "--accel", asked.accel, "--out", str(out)]
        argv = [sys.executable, "-m", "netvet", "run", "-", *options]
        done = subprocess.run(argv, input=patch, capture_output=True)
        if not (out / "result.json").exists():
            sys.exit(done.stderr.decode())
        result = json.loads((out / "result.json").read_text())
        alarms = [] if result["verdict"] == "pass" else [result["summary"]]
        alarms += [
            f"{row['metric']} {row['change']} in {row['scenario']}"
            for row in result["comparisons"]
            if row["change"] in ("better", "worse")
        ]
        stalls = sum(trial["outcome"] == "stall" for trial in result["trials"])
        seconds = result["seconds"]["measure"]
        raised += bool(alarms)
        print(f"{number}: {seconds:.0f} s, {stalls} stalls, {alarms or 'no alarm'}", flush=True)
    print(f"{raised} of {asked.runs} runs raised a false alarm or were undecided")


if __name__ == "__main__":
    main()
