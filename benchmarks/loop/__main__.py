"""The edit-to-verdict loop, beside virtme-ng and the first release: same source, same run, in turn.

python benchmarks/loop [--repeats 3] [--work DIR]
"""

import argparse
import shutil
import sys
from pathlib import Path

import rows
import verdicts
from bench import Bench
from netvet.host.describe import describe_host
from netvet.host.paths import cache_dir

VNG_NEEDS = ("sshd", "depmod", "udevadm")
ALL = (*rows.ALL, *verdicts.ALL)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--accel", choices=("tcg", "kvm"), default="tcg")
    parser.add_argument("--only", nargs="+", choices=[row.__name__ for row in ALL])
    parser.add_argument(
        "--work",
        type=Path,
        help="Keep the builds here, on the cache's file system. Needed to go on with --only.",
    )
    asked = parser.parse_args()
    with_vng = not asked.only or any(row.__name__ in asked.only for row in rows.ALL)
    if with_vng and not all(shutil.which(name, path="/usr/sbin:/usr/bin") for name in VNG_NEEDS):
        sys.exit("vng needs more: apt-get install openssh-server kmod udev")
    work = (asked.work or cache_dir() / "loop-benchmark").resolve()
    if not asked.only and work.exists():
        sys.exit(f"{work} holds an earlier run's builds; remove it")
    print(describe_host(), flush=True)
    print(f"{'':38}{'netvet':>11}{'beside':>11}{'ratio':>8}{'goal':>7}")
    missed = False
    try:
        bench = Bench(work, asked.repeats, asked.accel)
        for measure in ALL:
            if not asked.only or measure.__name__ in asked.only:
                for row in measure(bench):
                    print(row, flush=True)
                    missed |= not row.holds
    finally:
        if not asked.work:
            shutil.rmtree(work, ignore_errors=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
