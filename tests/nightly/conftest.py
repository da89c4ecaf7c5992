import os

import pytest

from netvet.workflows import experiment
from netvet.workflows.local import LocalLab
from nightly.world import HOST, World


@pytest.fixture
def world(tmp_path, private_cache, monkeypatch):
    world = World(tmp_path)
    monkeypatch.setattr(LocalLab, "stand", lambda _, *args, **__: world.stand(*args))
    monkeypatch.setattr(experiment, "describe_host", lambda: HOST)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.chdir(tmp_path)
    return world
