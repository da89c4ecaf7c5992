import os

import pytest

from netvet.compare import experiment, planning
from netvet.runner.collect import collect
from netvet.runner.local import LocalRunner
from nightly.world import HOST, World

_collected = {}


def collect_once(suite, expression):
    """Collecting would take a third of each night."""
    key = repr((suite, expression))
    if key not in _collected:
        _collected[key] = collect(suite, expression)
    return _collected[key]


@pytest.fixture
def world(tmp_path, private_cache, monkeypatch):
    world = World(tmp_path)
    monkeypatch.setattr(LocalRunner, "rounds", lambda _, *args, **__: world.open_rounds(*args))
    monkeypatch.setattr(experiment, "describe_host", lambda: HOST)
    monkeypatch.setattr(planning, "collect", collect_once)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.chdir(tmp_path)
    return world
