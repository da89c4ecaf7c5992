from dataclasses import replace
from functools import cache

import pytest

from bisect_runner import TREE, MadeUpRunner
from netvet.bisect.command import BisectRequest, bisect
from netvet.model.request import KernelRequest, RunRequest
from netvet.runner.collect import collect
from netvet.runner.suite import Suite
from real_history import History
from standin import git


class Bench:
    """A user's repository, and a lab to bisect it in."""

    def __init__(self, folder, progress):
        self.folder, self.out, self.progress = folder / "a linux tree", folder / "out", progress
        self.folder.mkdir()
        git(self.folder, "init", "-q", "-b", "made")
        self.history = History(self.folder / ".git")
        self.ids = [self.history.commit(None, "Linux", TREE)]
        self.runner = MadeUpRunner(folder / "kernels", progress)

    def line(self, length, changes):
        """`changes` are by place. The other commits change nothing that is compiled."""
        commits = [
            (f"change {at}", changes.get(at, {"other/other.c": f"int other_{at};\n"}))
            for at in range(1, length + 1)
        ]
        self.ids += self.history.line(self.ids[0], commits)
        return self.ids

    def bisect(self, k="packet_cost and veth", series=(), **options):
        run = RunRequest(KernelRequest(series), k)
        request = replace(BisectRequest(run, self.folder, self.ids[0], self.ids[-1]), **options)
        return bisect(request, self.runner, self.out, self.progress)

    def replay(self):
        git(self.folder, "reset", "-q", "--hard")
        return git(self.folder, "bisect", "replay", self.out / "bisect.log")


@cache
def _bundled_cases(expression):
    return collect(Suite(), expression)


@pytest.fixture
def bench(tmp_path, private_cache, progress, monkeypatch):
    # Collecting the same scenarios again would take most of each test's time.
    for module in ("compare.planning", "bisect.setup"):
        monkeypatch.setattr(f"netvet.{module}.collect", lambda _, k: _bundled_cases(k))
    return Bench(tmp_path, progress)
