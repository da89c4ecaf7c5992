"""What does measuring reach add to a run, and does it change a count of instructions?

python benchmarks/reach.py [SERIES...] [-k EXPR] [--pairs 2] [--rounds 1]

Finished runs are kept in --out, so an interrupted benchmark goes on where it stopped.
"""

import argparse
import json
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from statistics import mean
from unittest import mock

from netvet.compare.experiment import Experiment
from netvet.host.progress import Progress
from netvet.model.request import DEFAULT_STACK, KernelRequest, RunRequest
from netvet.model.result import Result
from netvet.report.store import read_result
from netvet.validate.command import validate

GOAL = 1.05
#: Instructions a packet. Two boots of one kernel differ by up to this, with or without the plugin.
SAME_COUNT = 1


def one_run(request: RunRequest, *, reach: bool) -> tuple[float, Result]:
    """The seconds that it took, less those for building."""
    assert request.out
    note = request.out.with_suffix(".json")
    if not note.exists():
        nothing = mock.patch.object(Experiment, "track_reach")
        started = time.monotonic()
        with nullcontext() if reach else nothing:
            result, _ = validate(request, Progress())
        assert bool(result.reach and result.reach.ran) == reach
        note.write_text(json.dumps(time.monotonic() - started - result.seconds["build"]))
    return json.loads(note.read_text()), read_result(request.out)


def counts(results: list[Result]) -> dict[str, float]:
    found: dict[str, list[float]] = {}
    for trial in (trial for result in results for trial in result.trials):
        for sample in (sample for sample in trial.samples if sample.metric.exact):
            found.setdefault(f"{trial.label}, {trial.side}", []).append(sample.value)
    return {name: mean(values) for name, values in sorted(found.items())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("series", nargs="*", default=DEFAULT_STACK)
    parser.add_argument("--base")
    parser.add_argument("-k", default="test")
    parser.add_argument("--pairs", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("netvet-results/reach"))
    asked = parser.parse_args()
    kernels = KernelRequest(asked.series, asked.base, accel="tcg")
    # These two do their work with what reach has found, so they have no run without it.
    cases = f"({asked.k}) and not sequences and not races"
    runs: dict[bool, list[tuple[float, Result]]] = {True: [], False: []}
    for pair in range(asked.pairs):
        for reach in (True, False) if pair % 2 else (False, True):
            out = asked.out / f"{pair}-{'with' if reach else 'without'}"
            request = RunRequest(kernels, cases, rounds=asked.rounds, out=out)
            runs[reach].append(one_run(request, reach=reach))

    watched, plain = ([seconds for seconds, _ in runs[reach]] for reach in (True, False))
    ratio = mean(watched) / mean(plain)
    for title, times in (("With reach", watched), ("Without", plain)):
        print(f"{title:<11}{', '.join(f'{seconds:.0f} s' for seconds in times)}")
    print(f"Ratio      {ratio:.3f} (goal {GOAL})")
    after, before = (counts([result for _, result in runs[reach]]) for reach in (True, False))
    for name, count in before.items():
        print(f"{name:<36}{count:9.1f} without {after[name]:9.1f} with")
    moved = any(abs(after[name] - count) > SAME_COUNT for name, count in before.items())
    sys.exit(ratio > GOAL or moved)


if __name__ == "__main__":
    main()
