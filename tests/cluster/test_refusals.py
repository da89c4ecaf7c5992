"""Each way in which a cluster cannot be used gives one message."""

import socket
import sys

import dask.config
import pytest

from loopback import as_dask_config, make_certificate
from netvet.errors import InputError, MachineError
from netvet.host.arch import host_arch
from netvet.kernel.bases import open_base
from netvet.kernel.config import load_config
from netvet.model.request import KernelRequest
from netvet.runner.choice import open_runner
from netvet.runner.cluster import bundles, scenarios, workers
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
    cluster.kill("a")
    cluster.kill("b")
    monkeypatch.setenv("NETVET_CLUSTER_WAIT", "0.1")
    with pytest.raises(MachineError, match=r"has had no workers for 0\.1 s"):
        width(cluster.address, progress)
    monkeypatch.setenv("NETVET_CLUSTER_WAIT", "soon")
    with pytest.raises(InputError, match="must be a number of seconds"):
        width(cluster.address, progress)


def test_another_version(cluster, progress, monkeypatch):
    monkeypatch.setattr(workers, "__version__", "99")
    with pytest.raises(MachineError, match=r"it has netvet \S+ .*this machine has 99 "):
        width(cluster.address, progress)


def test_another_architecture(cluster, progress, monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "riscv64")
    with pytest.raises(MachineError, match=r"no worker .* architecture .* machine has riscv64"):
        width(cluster.address, progress)


@pytest.mark.parametrize(
    ("program", "version", "note"),
    [
        ("gcc", "gcc 99", "Worker b only measures"),
        ("ccache", None, "left out: this machine lacks ccache"),
    ],
    ids=["toolchain", "program"],
)
def test_an_odd_worker_does_not_build(cluster, odd_worker, progress, tree, program, version, note):
    odd_worker(program, version)
    # With `c`, the usual toolchain is the one that most workers have.
    cluster.add_workers("c")
    try:
        with open_runner(KernelRequest(cluster=cluster.address), progress) as runner:
            cluster.kill("c")
            assert runner.width == 1
            runner.builds(open_base(str(tree), progress), load_config(host_arch())).base()
    finally:
        if "c" in cluster.workers:
            cluster.kill("c")
    assert "[a] Building the base kernel: done" in progress.said
    [only] = progress.notes
    assert note in only


def test_which_files_go_with_a_scenario(tmp_path, monkeypatch, progress, private_cache):
    def sent(*paths):
        packed = [path.parts for path in scenarios.bundled(paths, progress)]
        assert [tmp_path.joinpath(*inside) for _, *inside in packed] == list(paths)
        folders = {bundles.folder_of(name) / "home" for name, *_ in packed}
        return [sorted(bundles.read_folder(folder)) for folder in folders]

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
