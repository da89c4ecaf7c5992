"""Running a sequence in a guest."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import count

from netvet.net.link import ASKS_TO_QUEUE
from netvet.sequences import injection, leaks, links, qdiscs, tun, vhost
from netvet.sequences.program import read_replies
from netvet.sequences.steps import OPERATIONS, Step
from netvet.sequences.transcript import Key, Kind, Problem, Reading, Transcript
from netvet.sequences.world import World
from netvet.vm.channel import Stream
from netvet.vm.errors import KernelFault, MeasurementError, Stall
from netvet.vm.guest import Guest

#: In the order in which they are closed.
_PARTS = (injection.Injection, vhost.Vhost, tun.Tun, qdiscs.Qdiscs, links.Links)
#: The steps that follow the last of any sequence.
ENDING = ("draining",) * 4 + ("closing",)
_BUSY, _BLOCKED = 3, 4
#: Far more than any step runs without a pause.
_BUSY_INSTRUCTIONS = 200_000_000


def _written(steps: Iterable[Step]) -> World:
    world = World()
    hurried = False
    for step in steps:
        _begin(world, step.name)
        OPERATIONS[step.name].write(world, **step.arguments)
        if not (hurried or step.name == "hurry"):
            _look(world, 20)
        hurried = step.name == "hurry"
    parts = [world.parts[kind] for kind in _PARTS if kind in world.parts]
    for name in ENDING[:-1]:
        _begin(world, name)
        for part in parts:
            part.drain()
        _look(world, 300)
    for part in parts:
        part.conclude()
    _begin(world, ENDING[-1])
    for part in parts:
        part.close()
    return world


def _begin(world: World, operation: str) -> None:
    world.step, world.operation = len(world.starts), operation
    world.starts.append(len(world.program))


def _look(world: World, after_ms: int) -> None:
    world.program.sleep(after_ms)
    for kind in _PARTS:
        if kind in world.parts:
            world.parts[kind].look()


class Script:
    """A sequence made ready once, to be played on any number of kernels."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self.steps = tuple(steps)
        self.injects = injection.target(self.steps)
        """The function in which something is made to fail, or nothing."""
        self.counts_memory = any(step.name == "count_memory" for step in self.steps)
        self._world = _written(self.steps)
        self._image = self._world.program.image()

    def looked_at(self, step: int) -> int:
        """The step after which this one's effects are first looked at."""
        hurried = {
            at + n for at, each in enumerate(self.steps) if each.name == "hurry" for n in (0, 1)
        }
        return next(later for later in count(step) if later not in hurried)

    def describe(self, step: int) -> str:
        return str((*self.steps, *ENDING)[step])

    def play(self, guest: Guest, held: leaks.Held | None = None) -> Transcript:
        """After a fault or a stall, the guest is of no more use.

        `held` is what the kernel has allocated so far, or empty, and is brought up to date.
        """
        # A queue that is stopped when its qdisc goes stays so until there is room. A failed
        # allocation of pages prints a stack, with no headline.
        expected = ASKS_TO_QUEUE + "|^Call [Tt]race:" * bool(self.injects)
        try:
            with guest.console.excusing(expected):
                if self.counts_memory:
                    transcript = leaks.with_leaks(
                        partial(self._play, guest), partial(leaks.held, guest)
                    )
                else:
                    transcript = self._play(guest) if held is None else self._weigh(guest, held)
                guest.verify()
        except (KernelFault, Stall) as error:
            kind: Kind = "stall" if isinstance(error, Stall) else "kernel-fault"
            return Transcript(problems=[Problem(kind, error.signature, str(error), error.trace)])
        return transcript

    def _weigh(self, guest: Guest, held: leaks.Held) -> Transcript:
        before = held.copy() or leaks.held(guest)
        transcript = self._play(guest)
        held.clear()
        if not transcript.problems:
            held.update(leaks.held(guest))
            transcript.growth = leaks.growth(before, held)
        return transcript

    def _play(self, guest: Guest) -> Transcript:
        machine, output = guest.machine, bytearray()
        if self.injects:
            injection.aim(guest, self.injects)
        busy_ms = (_BUSY_INSTRUCTIONS * machine.slowness << machine.clock_shift) // 10**6
        job = guest.start("@calls", busy_ms, 4000 + busy_ms, out=Stream(sink=output.extend))
        job.feed_all(self._image)
        done = job.wait(timeout=60, check=False)
        replies = read_replies(bytes(output))
        if done.status in (_BUSY, _BLOCKED):
            step = max(bisect_right(self._world.starts, max(replies, default=0) + 1) - 1, 0)
            what = "the kernel never rests" if done.status == _BUSY else "a call never returns"
            message = f"{what}, from {self.describe(step)} on"
            return Transcript(problems=[Problem("stall", what, message, done.stderr, step)])
        if done.status:
            raise MeasurementError(f"a sequence could not be run: {done.stderr.strip()}")
        reading = Reading(replies)
        for step, check in self._world.checks:
            reading.step = step
            check(reading)
        return reading.transcript


def replay(
    guest: Guest,
    steps: Iterable[Step],
    expected: Mapping[tuple[int, str, str], str | None] | None = None,
) -> None:
    """For a scenario, in a counted guest: raises the first problem.

    `expected` holds values by the step's number, the observation and its detail.
    """
    script = Script(steps)
    transcript = script.play(guest)
    if script.counts_memory and all(each.kind == "assertion" for each in transcript.problems):
        leaks.stop_counting(guest)
    for problem in transcript.problems:
        trace = "".join(f"{step}\n" for step in script.steps) + problem.trace
        if problem.kind == "assertion":
            raise AssertionError(f"{problem.message}\n{trace}")
        kind = Stall if problem.kind == "stall" else KernelFault
        raise kind(problem.message, signature=problem.signature, trace=trace)
    for key, value in (expected or {}).items():
        seen = transcript.seen.get(Key(*key))
        assert seen == value, f"{key[1]} is {seen} after {script.describe(key[0])}, not {value}"
