"""The nights and the bisect that the released netvet stored, and that today's has to take up.

To make `stored/` again, with commit 5f1ec0b unpacked in OLD:

    PYTHONPATH=OLD/harness:OLD/tests python tests/released/scenes.py
"""

import io
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from bisect_runner import TREE, MadeUpRunner, source
from netvet.bisect import setup
from netvet.bisect.command import BisectRequest, bisect
from netvet.compare import experiment, planning
from netvet.host.cache import digest
from netvet.host.progress import Progress
from netvet.kernel.config import Config
from netvet.model.request import KernelRequest, RunRequest
from netvet.nightly import night
from netvet.runner.collect import collect
from netvet.runner.local import LocalRunner
from nightly.world import CHANNELS, COST, HOST, World, says
from real_history import History
from standin import diff, git

STORED = Path(__file__).with_name("stored")
HOME = "/example"
"""Stands for the folder that a scene is played in."""

MANIFEST = """\
title: A leaner veth
posted: 2026-01-05
claims:
  - {scenario: packet_cost, where: {path: veth}, metric: instructions_per_packet, at_most: 2000}
accepts:
  - {scenario: packet_cost, metric: instructions_per_packet, ratio_at_most: 1.05}
params:
  veth_reconfigure: {action: [channels]}
"""
MAIL = """\
From: Zoë Author <author@example.org>
To: list@example.org
Subject: [PATCH net-next v2] veth: don't start at "zero"

It's one now.
---
""" + diff("drivers/veth.c", "int veth;\n", "int veth = 1;\n")


class Scene:
    """What a key rightly depends on is held still: version, config, cases and the tree's path."""

    def __init__(self, folder, monkeypatch):
        def two_cases(suite, expression):
            return [one for one in collect(suite, expression) if one.case.label in self.cases]

        def digest_at_home(*parts):
            return digest(*json.loads(json.dumps(parts).replace(str(folder), HOME)))

        self.cases = [COST, CHANNELS]
        self.folder, self.world = folder, World(folder)
        self.runner = MadeUpRunner(folder / "kernels", Progress(io.StringIO()))
        config = Config({"CONFIG_NET": "y"}, frozenset(), {})
        for module in (night, setup):
            monkeypatch.setattr(module, "__version__", "0.1.0")
            monkeypatch.setattr(module, "config_for", lambda _: config)
        monkeypatch.setattr(setup, "digest", digest_at_home)
        monkeypatch.setattr(planning, "collect", two_cases)
        monkeypatch.setattr(
            LocalRunner, "rounds", lambda _, *args, **__: self.world.open_rounds(*args)
        )
        monkeypatch.setattr(experiment, "describe_host", lambda: HOST)
        monkeypatch.setenv("NETVET_CACHE", str(folder / "cache"))
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        monkeypatch.delenv("CCACHE_DIR", raising=False)
        monkeypatch.chdir(folder)
        (folder / "lean").mkdir()
        (folder / "lean/series.yaml").write_text(MANIFEST)
        (folder / "lean/0001-veth.patch").write_text(MAIL)

    def night(self, **settings):
        select = "packet_cost or veth_reconfigure"
        return self.world.night(select=select, series=["lean"], **settings)

    def bisect(self, **options):
        run = RunRequest(KernelRequest(), "packet_cost")
        request = BisectRequest(run, self.world.remote, "made~8", "made", **options)
        return bisect(request, self.runner, self.folder / "out", Progress(io.StringIO()))

    def restore(self):
        shutil.copytree(STORED, self.folder, dirs_exist_ok=True)
        with (STORED / "commits.txt").open() as commits:
            argv = ["git", "-C", self.world.remote, "fast-import", "--quiet", "--force"]
            subprocess.run(argv, stdin=commits, check=True)
        self.world.tip = git(self.world.remote, "rev-parse", "main")


def play(scene):
    """Two nights, of which the second finds a stall, and a bisect that gets Ctrl-C."""
    scene.night()
    scene.world.push_notes()
    scene.world.push(says("channels", "stalls"), "veth: rework the channels")
    scene.night()

    history = History(scene.world.remote)
    steps = [(f"change {n}", source(f"step_{n}", *["cost_300"] * (n >= 3))) for n in range(1, 9)]
    history.line(history.commit(None, "Linux", TREE), steps)

    def interrupt():
        if len(scene.runner.boots) >= 3:
            raise KeyboardInterrupt

    scene.runner.before_round = interrupt
    with pytest.raises(KeyboardInterrupt):
        scene.bisect()


def store(scene):
    shutil.rmtree(STORED, ignore_errors=True)
    for name in ("history", "night", "result", "bisect", "journal"):
        for path in scene.folder.rglob(f"{name}.json"):
            copy = STORED / path.relative_to(scene.folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(path.read_text().replace(str(scene.folder), HOME))
    (STORED / "commits.txt").write_text(git(scene.world.remote, "fast-export", "--all") + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as monkeypatch:
        scene = Scene(Path(folder), monkeypatch)
        play(scene)
        store(scene)
