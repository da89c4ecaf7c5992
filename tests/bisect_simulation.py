"""Whole bisects of made-up histories. As a program, prints the figures in docs/bisect.md."""

import random
import statistics
from collections import Counter
from dataclasses import dataclass, field

from judge.bench import passed
from judge.simulation import Machine, Noise
from netvet.bisect.conclusion import conclude
from netvet.bisect.ends import Stopped
from netvet.bisect.hunt import Hunt
from netvet.bisect.journal import Build, Journal
from netvet.bisect.search import Search
from netvet.compare.rounds import repeat
from netvet.model.ancestry import Ancestry
from netvet.model.base import Case
from netvet.model.metrics import INSTRUCTIONS_PER_PACKET, RECEIVED_PPS
from netvet.model.plan import Question
from netvet.model.trial import Trial

CASE = Case(scenario="flood")


@dataclass
class World:
    """A history, and what each commit's kernel does. It is the hunt's rig too."""

    parents: dict
    old: str
    culprit: str
    compiled: set
    """What the build's records know of. The culprit changes the kernel in any case."""
    seed: int = 0
    rate: float = 1.0
    background: float = 0.0
    loss: float | None = None
    """In place of a failure, the culprit makes `metric` this many times worse."""
    metric: object = INSTRUCTIONS_PER_PACKET
    width: int = 1
    obstacles: dict = field(default_factory=dict)
    """By state: `build`, `boot` or `other`, which is another failure."""

    def __post_init__(self):
        self.machine = Machine(self.seed, Noise())
        self.has = {}
        for commit, parents in self.parents.items():
            self.has[commit] = {commit}.union(*(self.has[parent] for parent in parents))
        self.new = commit
        self.range = [one for one in self.parents if one in self.has[self.new] - self.has[self.old]]
        self.states = {commit: frozenset(has & self.compiled) for commit, has in self.has.items()}
        self.boots = 0

    def smallest_set(self):
        """The commits that no testable one tells from the culprit."""
        testable = [self.has[one] for one in self.range if self.states[one] not in self.obstacles]
        return {
            commit
            for commit in self.range
            if all((commit in has) == (self.culprit in has) for has in testable)
        }

    def bisect(self):
        parents = {commit: self.parents[commit] for commit in self.range}
        ancestry = Ancestry(self.old, self.new, parents, dict.fromkeys(self.parents, ""))
        known = {self.old, *parents, *(one for each in parents.values() for one in each)}
        search = Search(ancestry, {one: self.states[one] for one in self.parents if one in known})
        journal = Journal()
        hunt = Hunt(self, journal)
        try:
            hunt.compare_ends(self.old, self.new, Question((CASE,), self.loss and self.metric.name))
        except Stopped as reason:
            return conclude(search, journal, stopped=str(reason))
        hunt.follow(search, 0.99)
        return conclude(search, journal)

    def build(self, commit):
        if self.obstacles.get(self.states[commit]) == "build":
            return Build(kernel=commit, obstacle="it does not build", errors=("error: x",))
        return Build(kernel=str(sorted(self.has[commit] & {*self.compiled, self.culprit})))

    def measure(self, commit, reference, schedule, seen):
        sides = [("base", reference)] * bool(reference) + [("patched", commit)]
        repeat(lambda _, n: [self._boot(one, side, n) for side, one in sides], schedule, seen)

    def _boot(self, commit, side, number):
        self.boots += 1
        bad, where = self.culprit in self.has[commit], {"side": side, "round": number}
        if obstacle := self.obstacles.get(self.states[commit]):
            booted = obstacle != "boot"
            return Trial(**dict(CASE), **where, outcome="stall", signature="other", booted=booted)
        if self.loss:
            loss = self.loss if bad else 1
            exact = self.metric.exact
            value = 3000 * loss if exact else self.machine.read(self.metric, self.boots, loss)
            return Trial(**dict(CASE), **where, **passed((self.metric, value)))
        fails = self.machine.random.random() < (self.rate if bad else self.background)
        outcome, signature = ("stall", "hunted") if fails else ("passed", "")
        return Trial(**dict(CASE), **where, outcome=outcome, signature=signature)

    def keep(self, *_):
        """There is nothing to store or to say, and no hurry."""

    describe = say = check_time = keep


def random_world(seed, **options):
    """Up to 200 commits on branches that fork and merge, some of them from before the good end."""
    draw = random.Random(seed)
    parents, tips, size = {"0": ()}, ["0"], draw.randint(12, 200)
    while len(parents) < size or len(tips) > 1:
        name, roll, at = str(len(parents)), draw.random(), draw.randrange(len(tips))
        if len(tips) > 1 and (roll < 0.1 or len(parents) >= size):
            other = tips.pop(at)
            at = draw.randrange(len(tips))
            parents[name], tips[at] = (tips[at], other), name
        elif roll > 0.88:
            parents[name] = (draw.choice(list(parents)[-15:]),)
            tips.append(name)
        else:
            parents[name], tips[at] = (tips[at],), name
    share = draw.choice([0.1, 0.3, 1])
    compiled = {commit for commit in parents if draw.random() < share}
    old = str(draw.randrange(6))
    culprit = draw.choice(World(parents, old, "", set()).range)
    # One time in ten, the build's records miss the culprit.
    compiled = compiled | {culprit} if draw.random() < 0.9 else compiled - {culprit}
    world = World(parents, old, culprit, compiled, seed, **options)

    stretch = draw.randrange(size)
    for at, state in enumerate(world.states.values()):
        if stretch <= at < stretch + 4 or (str(at) in compiled and draw.random() < 0.1):
            world.obstacles[state] = draw.choice(["build", "boot", "other"])
    for end in (world.old, world.new):
        world.obstacles.pop(world.states[end], None)
    return world


def sparse_world(seed, compiled=10):
    """200 commits in a line. Of the compiled, two break the build and the next ones mend it."""
    draw = random.Random(seed)
    while True:
        places = draw.sample(range(1, 200), compiled - 2)
        changes = {*places, places[0] + 1, places[1] + 1}
        if len(changes) == compiled:
            break
    parents = {"0": ()} | {str(at): (str(at - 1),) for at in range(1, 201)}
    world = World(parents, "0", str(places[2]), set(map(str, changes)), seed, loss=1.03)
    world.obstacles = {world.states[str(at)]: "build" for at in places[:2]}
    return world


def grade(world, result):
    if result.candidates and world.culprit not in result.candidates:
        return "wrong"
    return "right" if set(result.candidates) == world.smallest_set() else "vague"


def survey(count, **options):
    """How the answers were graded, and the median steps and boots."""
    grades, steps, boots = Counter(), [], []
    for seed in range(count):
        world = random_world(seed, **options)
        result = world.bisect()
        grades[grade(world, result)] += 1
        steps.append(len(result.steps))
        boots.append(world.boots)
    return grades, statistics.median(steps), statistics.median(boots)


if __name__ == "__main__":
    for count, options in (
        (1000, {"rate": 0.3}),
        (200, {"rate": 1.0}),
        (200, {"rate": 1.0, "background": 0.1}),
        (200, {"loss": 2, "metric": RECEIVED_PPS}),
        (200, {"loss": 1.03}),
    ):
        print(count, options, *survey(count, **options), flush=True)
    for compiled in (10, 12, 14):
        steps = Counter(len(sparse_world(seed, compiled).bisect().steps) for seed in range(300))
        print(compiled, "of 200 compiled; steps:", sorted(steps.items()))
