"""What does `netvet run` find in each patch of a folder, and how soon?

    python benchmarks/bugs.py FOLDER RESULTS [OPTION...]

Each patch gets `netvet run PATCH --base debian:7.2.12`, with the options if there are any. RESULTS
keeps each run, and a patch that has a result there is not run again. Times leave out the builds.
"""

import subprocess
import sys
from pathlib import Path

from netvet.model.result import Result
from netvet.report.phrases import behaviour, failure_name
from netvet.report.store import read_result


def finding(result: Result) -> str:
    ours = [failure for failure in result.failures if failure.blame == "series"]
    found = [f"{failure_name(failure)}: {failure.message}" for failure in ours]
    return next(iter([*found, *behaviour(result), *result.undecided]), "nothing")


def main(folder: str, results: str, *options: str) -> None:
    print("| Patch | Verdict | Seconds | Found |\n|---|---|--:|---|")
    for patch in sorted(Path(folder).glob("*.patch")):
        out = Path(results, patch.stem)
        if not (out / "result.json").exists():
            command = ["run", patch, "--base", "debian:7.2.12", "--out", out, *options]
            done = subprocess.run([sys.executable, "-m", "netvet", *command], capture_output=True)
            if not (out / "result.json").exists():
                sys.exit(done.stderr.decode(errors="replace"))
        result = read_result(out)
        seconds = sum(took for stage, took in result.seconds.items() if stage != "build")
        print(
            f"| {patch.stem} | {result.verdict} | {seconds:.0f} | {finding(result)} |", flush=True
        )


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
