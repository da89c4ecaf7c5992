"""A moving stand-in tree, and guests that do what their kernel's image spells out."""

import io
import json
import re
from contextlib import contextmanager

from netvet.host.progress import Progress
from netvet.model.metrics import INSTRUCTIONS_PER_PACKET
from netvet.model.night import Night
from netvet.model.result import HostInfo
from netvet.model.trial import Sample, Trial
from netvet.nightly.command import NightlyRequest, nightly
from netvet.nightly.settings import Settings
from real_history import History
from standin import FILES, git

HOST = HostInfo(system="Linux", arch="x86_64", cpu="none", cores=1, qemu="none")
COST = "packet_cost path=veth"
CHANNELS = "veth_reconfigure action=channels"


def says(name, words):
    """A change that puts words into the kernel's image: `cost=30`, `stalls` or `panics`."""
    return {f"drivers/{name}.c": f'char {name}[] = "{words}";\n'}


class Rounds:
    accel, host = "tcg", HOST

    def __init__(self, world, subjects):
        self.world, self.subjects = world, subjects

    def run_round(self, cases, number, spared=()):
        self.world.rounds += 1
        return [self.trial(one, case, number) for one in self.subjects for case in cases]

    def trial(self, subject, case, number):
        image = subject.kernel.image.read_bytes()
        trial = {**dict(case), "side": subject.side, "round": number}
        if b"panics" in image:
            return Trial(**trial, outcome="kernel-fault", booted=False, signature="panic")
        if self.world.trouble:
            return Trial(**trial, outcome="error", message=self.world.trouble)
        if case.label == CHANNELS and b"stalls" in image:
            return Trial(**trial, outcome="stall", signature="stalled", message="veth0 has stalled")
        cost = (1000 + sum(map(int, re.findall(rb"cost=(\d+)", image)))) * self.world.slowness
        samples = [Sample(metric=INSTRUCTIONS_PER_PACKET, value=cost)] * (case.label == COST)
        return Trial(**trial, outcome="passed", samples=samples)


class World:
    def __init__(self, folder):
        self.remote, self.history = folder / "remote.git", folder / "history"
        self.remote.mkdir()
        git(self.remote, "init", "-q", "--bare", "-b", "main")
        self.tip = None
        self.rounds, self.slowness, self.trouble = 0, 1, None
        self.said = io.StringIO()
        self.root = self.push(FILES)

    @contextmanager
    def open_rounds(self, _suite, subjects, *_):
        yield Rounds(self, subjects)

    def push(self, files, subject="a change", onto=None, **options):
        made = History(self.remote).commit
        self.tip = made(onto or self.tip, subject, files, branch="main", **options)
        return self.tip

    def push_notes(self, count=1):
        changes = [("notes", {"README": f"{self.tip} {n}"}) for n in range(count)]
        self.tip = History(self.remote).line(self.tip, changes, branch="main")[-1]
        return self.tip

    def night(self, out=None, repin=False, **settings):
        defaults = {
            "base": f"file://{self.remote}@main",
            "history": self.history,
            "select": COST,
        }
        request = NightlyRequest(Settings(**defaults | settings), out, repin, ["nightly"])
        self.latest = nightly(request, Progress(self.said))
        return self.latest.result

    def stored(self, name):
        return json.loads((self.latest.folder / name).read_text())

    @property
    def record(self):
        return Night.model_validate(self.stored("night.json"))

    @property
    def statuses(self):
        return [finding.status for finding in self.record.findings]
