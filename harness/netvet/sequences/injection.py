"""Making one allocation or user copy fail, with the kernel's fault injection."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from netvet.host.process import run
from netvet.sequences.steps import Step, operation
from netvet.sequences.transcript import Reading
from netvet.sequences.world import HERE, Part, World
from netvet.vm.guest import Guest

#: Each program has its own mounts. This one hides a folder that every guest has.
_DEBUGFS = "/run"
_INJECTORS = [f"{_DEBUGFS}/{name}" for name in ("failslab", "fail_page_alloc", "fail_usercopy")]
_FAIL_NTH = "/proc/thread-self/fail-nth"
#: Frames, the injector's own among them, within which the function must be.
_DEPTH = 9


class Injection(Part):
    nth = times = 1

    def conclude(self) -> None:
        world = self.world
        places = [_FAIL_NTH] if self.nth else [f"{each}/times" for each in _INJECTORS]
        left = [world.read_file(HERE, place) for place in places]
        spent = {b"%d\n" % rest for rest in range(1 if self.nth else self.times)}

        def check(reading: Reading) -> None:
            reading.transcript.injected = any(reading[call].data in spent for call in left)

        world.check(check)
        world.write_file(HERE, _FAIL_NTH, 0)
        for injector in _INJECTORS:
            world.write_file(HERE, f"{injector}/probability", 0)


@operation(function=("",), nth=(1,), times=(1,))
def fail_in(world: World, function: str, nth: int, times: int) -> None:
    """The `nth` allocation or copy that the program itself makes below `function` fails.

    With 0 the first `times` of each kind do, be it in an interrupt or in a thread of the kernel's.
    """
    injection = world.part(Injection)
    injection.nth, injection.times = nth, times
    world.licences |= {"lose", "reorder", "damage", "repeat", "stop"}
    world.program.call("mount", "debugfs", _DEBUGFS, "debugfs")
    world.write_file(HERE, _FAIL_NTH, nth)
    for injector in () if nth else _INJECTORS:
        world.write_file(HERE, f"{injector}/times", times)
        world.write_file(HERE, f"{injector}/probability", 100)


def target(steps: Sequence[Step]) -> str:
    return next((str(step.arguments["function"]) for step in steps if step.name == "fail_in"), "")


def aim(guest: Guest, function: str) -> None:
    """A function's addresses differ between kernels, so no program holds them."""
    span = _functions(guest.machine.kernel.vmlinux).get(function, range(1, 1))
    settings = {"require-start": span.start, "require-end": span.stop, "verbose": 0}
    settings |= {"stacktrace-depth": _DEPTH, "ignore-gfp-wait": 0, "min-order": 0}
    world = World()
    world.program.call("mount", "debugfs", _DEBUGFS, "debugfs")
    for injector in _INJECTORS:
        for name, value in settings.items():
            world.write_file(HERE, f"{injector}/{name}", value)
    guest.run("@calls", 10_000, 10_000, input=world.program.image())


@cache
def _functions(vmlinux: Path) -> dict[str, range]:
    rows = re.findall(r"(?m)^(\w+) (\w+) [tT] (\S+)$", run(["nm", "-S", vmlinux]))
    return {name: range(int(at, 16), int(at, 16) + int(size, 16)) for at, size, name in rows}
