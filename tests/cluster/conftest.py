import io
import os
import shlex
from pathlib import Path

import pytest

from loopback import as_dask_config, loopback_cluster
from netvet.host.progress import Progress
from netvet.model.request import KernelRequest
from netvet.runner.choice import open_runner


class Transcript(Progress):
    def __init__(self):
        self._text = io.StringIO()
        super().__init__(self._text)

    @property
    def said(self):
        return self._text.getvalue()


@pytest.fixture
def progress():
    return Transcript()


@pytest.fixture(scope="session")
def running_cluster(tmp_path_factory):
    with loopback_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def cluster(running_cluster, private_cache):
    """With the workers `a` and `b`, however an earlier test left it."""
    running_cluster.add_workers(*({"a", "b"} - running_cluster.workers.keys()))
    with as_dask_config(running_cluster.environment):
        yield running_cluster


@pytest.fixture
def odd_worker(cluster, tmp_path):
    """Starts `b` anew with a program that gives another version, or with none if that is None."""

    def start(program, version):
        folder = tmp_path / "programs"
        folder.mkdir()
        for place in reversed(os.get_exec_path()):
            for found in Path(place).glob("*"):
                (folder / found.name).unlink(missing_ok=True)
                (folder / found.name).symlink_to(found)
        real = shlex.quote(str((folder / program).readlink()))
        (folder / program).unlink()
        if version:
            script = f'[ "$1" = --version ] || exec {real} "$@"\necho "{version}"'
            (folder / program).write_text(f"#!/bin/sh\n{script}\n")
            (folder / program).chmod(0o755)
        cluster.add_workers("b", PATH=str(folder))

    cluster.kill("b")
    yield start
    if "b" in cluster.workers:
        cluster.kill("b")


@pytest.fixture
def runner(cluster, progress):
    with open_runner(KernelRequest(accel="tcg", cluster=cluster.address), progress) as runner:
        yield runner
