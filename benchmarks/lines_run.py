"""What share of the lines with code in the four drivers do the scenarios and sequences run?

    python benchmarks/lines_run.py [BASE]

Every case runs once on the base. Then comes the search of a default run, as if every function
of these files had been changed. The functions with the most unrun lines are listed.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from netvet.compare.prepare import prepare
from netvet.host.progress import Progress
from netvet.model.footprint import Watchlist
from netvet.model.plan import Search
from netvet.model.request import KernelRequest
from netvet.model.trial import Trial
from netvet.plugin.guests import KernelUnderTest
from netvet.reach.binary import Binary
from netvet.runner.collect import collect
from netvet.runner.local import LocalRunner
from netvet.runner.suite import Suite
from netvet.search.players import SIDES
from netvet.search.search import search
from netvet.sequences.generate import AREAS, SCENARIO

FILES = (
    *("drivers/net/tun.c", "drivers/net/veth.c"),
    *("drivers/vhost/net.c", "net/sched/sch_generic.c"),
)


def addresses_run(trials: list[Trial]) -> set[int]:
    prints = [trial.footprint for trial in trials if trial.footprint]
    return {address for each in prints for address in each.in_case | each.at_boot}


def main(base: str = "debian:7.2.12") -> None:
    progress = Progress()
    runner = LocalRunner("qemu", "tcg", progress)
    kernel = prepare(KernelRequest(base=base), (), runner, progress).base.kernel
    binary = Binary(kernel.vmlinux)
    lines = {
        (file, number): {row.address for row in rows}
        for file in FILES
        for number, rows in binary.rows(file).items()
    }
    addresses = sorted(set().union(*lines.values()))
    symbols = filter(None, map(binary.symbol_at, addresses))
    spans = {name: range(start, start + size) for start, size, name in symbols}
    watchlist = Watchlist(binary.symbols[0].address, tuple(addresses), spans)
    subjects = {side: KernelUnderTest(side, kernel, kernel, watchlist) for side in SIDES}

    cases = [one.case for one in collect(Suite(), None) if one.case.scenario != SCENARIO]
    with tempfile.TemporaryDirectory() as out:
        with runner.rounds(Suite(), [subjects["base"]], Path(out)) as rounds:
            written = addresses_run(rounds.run_round(cases, 1))
        found = search(Search(tuple(AREAS), faults_only=True), subjects, Path(out), progress)
    everything = written | addresses_run(found.trials)

    print("| File | Lines with code | Written scenarios | With sequences |\n|---|--:|--:|--:|")
    for name, files in [*((f"`{file}`", [file]) for file in FILES), ("Together", FILES)]:
        own = [each for (file, _), each in lines.items() if file in files]
        shares = (sum(bool(each & ran) for each in own) / len(own) for ran in (written, everything))
        print(f"| {name} | {len(own)} | {' | '.join(f'{share:.1%}' for share in shares)} |")
    unrun = (binary.symbol_at(min(each)) for each in lines.values() if not each & everything)
    most = Counter(symbol.function for symbol in unrun if symbol).most_common(25)
    print("\nUnrun lines:", ", ".join(f"{function} {count}" for function, count in most))


if __name__ == "__main__":
    main(*sys.argv[1:])
