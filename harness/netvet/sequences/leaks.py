"""What a sequence leaves allocated, by the kernel's own count for each line that allocates."""

import re
from collections import Counter
from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from operator import and_

from netvet.model.kernel import Kernel
from netvet.sequences.steps import operation
from netvet.sequences.transcript import Problem, Transcript
from netvet.sequences.world import World
from netvet.vm.guest import Guest, is_instrumented

#: Allocations by the function that made them, such as `tun_attach() in drivers/net/tun.c`.
Held = Counter[str]

_LINE = re.compile(r"(?m)^ *-?\d+ +(-?[1-9]\d*) (\S+):\d+ .*?func:(\w+)")
#: Memory management's own, which it keeps for later or frees in batches.
_BOOKKEEPING = re.compile(r"mm/(?!page_frag_cache)|lib/(maple_tree|radix-tree|xarray)|arch/")
#: A leak grows in each of so many plays.
_PLAYS = 5


@operation()
def count_memory(world: World) -> None:
    """The sequence is played again and again, and must not leave more behind each time."""


def can_count(kernel: Kernel) -> bool:
    """In an instrumented kernel, counting would take as long as the sequences themselves."""
    return kernel.has("CONFIG_MEM_ALLOC_PROFILING") and not is_instrumented(kernel)


def held(guest: Guest) -> Held:
    """Once the kernel has freed what it is going to. The first call starts the counting."""
    return read_allocinfo(guest.run("@allocations", timeout=60).stdout)


def stop_counting(guest: Guest) -> None:
    """It costs instructions."""
    guest.write("/proc/sys/vm/mem_profiling", "0")


def read_allocinfo(text: str) -> Held:
    found: Held = Counter()
    for count, file, function in _LINE.findall(text):
        if not _BOOKKEEPING.match(file):
            found[f"{function}() in {file}"] += int(count)
    return found


def growth(before: Held, after: Held) -> dict[str, int]:
    return {site: more for site in {*before, *after} if (more := after[site] - before[site])}


def with_leaks(play: Callable[[], Transcript], count: Callable[[], Held]) -> Transcript:
    """The first play fills the kernel's caches."""
    counts = [count()]
    for _ in range(1 + _PLAYS):
        if (transcript := play()).problems:
            return transcript
        counts.append(count())
        gains = [after - before for before, after in pairwise(counts[1:])]
        if gains and not (growing := reduce(and_, gains)):
            return transcript
    # One object that is never freed can hold many others, up to a whole namespace.
    sites = sorted(growing.items())
    others = f"; {len(sites)} functions' counts grow in all" * (len(sites) > 1)
    trace = "".join(f"{least} more from {site}\n" for site, least in sites if others)
    for site, least in sites:
        message = f"memory is leaked: each time, {least} more of what {site} allocates{others}"
        transcript.problems.append(Problem("assertion", f"a leak from {site}", message, trace))
    return transcript
