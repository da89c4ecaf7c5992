"""Each way in which a cluster cannot be used gives one message."""

import socket
import sys
from dataclasses import replace

import dask.config
import pytest

from loopback import as_dask_config, make_certificate
from netvet.errors import InputError, MachineError
from netvet.model.request import KernelRequest
from netvet.runner.choice import open_runner
from netvet.runner.cluster import greeting, scenarios
from netvet.runner.cluster.connection import Connection
from netvet.runner.suite import Suite
from standin import write_tree

pytestmark = pytest.mark.slow

IMPATIENT = {"distributed.comm.timeouts.connect": "300ms"}


def width(address, progress):
    with open_runner(KernelRequest(cluster=address), progress) as runner:
        return runner.width


@pytest.mark.parametrize("address", ["", "head", "http://head:8786", "head:99999", __file__])
def test_not_an_address(address, progress):
    with pytest.raises(InputError, match="neither an address"):
        width(address, progress)


def test_the_extra_is_missing(progress, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(MachineError, match=r"pip install '.\[cluster\]'"):
        width("127.0.0.1:1", progress)


def test_nothing_listens(progress, capfd):
    with socket.socket() as bound, dask.config.set(IMPATIENT):
        bound.bind(("127.0.0.1", 0))
        with pytest.raises(MachineError, match=r"cannot reach a Dask scheduler at 127\.0\.0\.1"):
            width(f"127.0.0.1:{bound.getsockname()[1]}", progress)
    assert capfd.readouterr().err == ""


def test_no_certificate_or_another(running_cluster, progress, tmp_path):
    with pytest.raises(InputError, match="needs a certificate"):
        width(running_cluster.address, progress)
    with as_dask_config(make_certificate(tmp_path)), pytest.raises(MachineError, match="certif"):
        width(running_cluster.address, progress)


def test_no_workers(cluster, progress, monkeypatch):
    monkeypatch.setattr(Connection, "loads", lambda self: {})
    monkeypatch.setenv("NETVET_CLUSTER_WAIT", "0.1")
    with pytest.raises(MachineError, match=r"has had no workers for 0\.1 s"):
        width(cluster.address, progress)
    monkeypatch.setenv("NETVET_CLUSTER_WAIT", "soon")
    with pytest.raises(InputError, match="must be a number of seconds"):
        width(cluster.address, progress)


def test_another_version(cluster, progress, monkeypatch):
    monkeypatch.setattr(greeting, "__version__", "99")
    with pytest.raises(MachineError, match=r"it has netvet \S+ .*this machine has 99 "):
        width(cluster.address, progress)


def test_another_architecture(cluster, progress, monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "riscv64")
    with pytest.raises(MachineError, match=r"no worker .* architecture .* machine has riscv64"):
        width(cluster.address, progress)


@pytest.mark.parametrize(
    ("change", "note"),
    [
        (lambda profile: replace(profile, toolchain="gcc 99"), "Worker b only measures"),
        (lambda profile: MachineError("this machine lacks ccache"), "left out: this machine lacks"),
    ],
    ids=["toolchain", "program"],
)
def test_an_odd_worker_does_not_build(cluster, progress, monkeypatch, change, note):
    def ask(*args, ask=Connection.ask):
        answers = ask(*args).items()
        return {at: change(a) if getattr(a, "name", "") == "b" else a for at, a in answers}

    monkeypatch.setattr(Connection, "ask", ask)
    assert width(cluster.address, progress) == 1
    [only] = progress.notes
    assert note in only


def test_which_files_go_with_a_scenario(tmp_path, monkeypatch):
    def sent(*paths):
        bundles = []
        monkeypatch.setattr(scenarios.bundles, "send", lambda b, _: bundles.append(b) or tmp_path)
        assert scenarios.PackedSuite(Suite(paths)).send(None).user_paths == list(paths)
        return [sorted(name.removeprefix("home/") for name in one.files) for one in bundles]

    modules = ["conftest.py", "lib/__init__.py", "lib/table", "test_x.py"]
    others = ["more/test_y.py", "notes.txt"]
    never = [".ssh/key", "venv/pyvenv.cfg", "out/.netvet-results", "out/result.json"]
    home = write_tree(tmp_path / "home", dict.fromkeys(modules + others + never, "text"))
    (home / "more/loop").symlink_to(home)
    assert sent(home / "test_x.py") == [modules]
    assert sent(home, home / "more/test_y.py") == [sorted(modules + others)]
    monkeypatch.setattr(scenarios, "LIMIT", 10)
    with pytest.raises(InputError, match="a folder of their own"):
        sent(home)
