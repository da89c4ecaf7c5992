"""Sources go to a worker, and kernels and errors come back."""

import random
import re
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from loopback import alive, as_dask_config, loopback_cluster
from netvet.errors import InputError, MachineError
from netvet.host.arch import host_arch
from netvet.kernel.bases import open_base
from netvet.kernel.build import Builder
from netvet.kernel.config import load_config
from netvet.kernel.kbuild import MakeFailed
from netvet.kernel.tree import Blob
from netvet.model.request import KernelRequest
from netvet.runner.choice import open_runner
from netvet.runner.cluster import bundles, sources
from running import eventually
from standin import FILES, MAKEFILE, commit, git, snapshot, write_tree

pytestmark = pytest.mark.slow

CONFIG = load_config(host_arch())
BULK = random.Random(0).randbytes(100_000).hex()


def sizes_sent(progress):
    return [int(size.replace(",", "")) for size in re.findall(r"Received (\S+)", progress.said)]


def test_every_kind_of_tree_builds_as_it_does_here(
    runner, cluster, tree, tmp_path, progress, monkeypatch
):
    def check(spec):
        source = open_base(str(spec), progress)
        there = runner.builds(source, CONFIG).base()
        assert there.image.read_bytes() == built_here(source)
        assert there.folder.is_relative_to(tmp_path)

    def built_here(source):
        return Builder(source, CONFIG, host_arch(), progress).base().image.read_bytes()

    monkeypatch.setattr(sources, "PIECE", 50_000)
    write_tree(tree, {"bulk": BULK, ".gitignore": "*.c\n", ".gitattributes": "* text eol=crlf\n"})
    check(tree)
    (tree / "drivers/veth.c").unlink()
    write_tree(tree, {"drivers/new.c": "int new;\n"})
    check(tree)
    check(shutil.make_archive(tmp_path / "linux", "tar", tree))

    repository = tmp_path / "repository"
    commit(repository, FILES | {"bulk": BULK})
    commit(repository, {"drivers/veth.c": "int veth = 2;\n"})
    before = snapshot(repository)
    check(repository)
    check(f"{repository}@HEAD~")
    check(repository)
    assert snapshot(repository) == before
    commit(repository, {"drivers/veth.c": "int veth = 3;\n"})
    check(f"file://{repository}@main")

    whole = [size > 100_000 for size in sizes_sent(progress)]
    assert whole == [True, False, True, True, False, True]
    loose = [path for name in "ab" for path in cluster.cache(name).glob("*") if path.is_file()]
    assert loose and not any(path.stat().st_size > 1000 for path in loose)

    # The worker holds trees that a new repository in the same place has never seen.
    shutil.rmtree(repository)
    commit(repository, FILES | {"drivers/veth.c": "int veth = 4;\n"})
    check(repository)
    git(tmp_path, "init", "-q", "--object-format=sha256", "sha256")
    commit(tmp_path / "sha256", FILES)
    check(tmp_path / "sha256")


def test_errors_cross_whole(runner, cluster, tree, tmp_path, progress):
    tarball = open_base(shutil.make_archive(tmp_path / "linux", "tar", tree), progress)
    broken = {"drivers/tun.c": Blob(b"syntax error\n")}
    with pytest.raises(MakeFailed) as there:
        runner.builds(tarball, CONFIG).patched(broken)
    with pytest.raises(MakeFailed) as here:
        Builder(tarball, CONFIG, host_arch(), progress).patched(broken)
    assert (str(there.value), vars(there.value)) == (str(here.value), vars(here.value))

    (tmp_path / "own.config").write_text("CONFIG_UNKNOWN=y\n")
    with pytest.raises(InputError, match=r"^the config for .*linux.tar loses CONFIG_UNKNOWN=y"):
        runner.builds(tarball, load_config(host_arch(), [tmp_path / "own.config"])).base()

    full = {"Makefile": Blob(b"olddefconfig:\n\t@echo No space left on device; false\n")}
    [worker] = set(re.findall(r"\[(\w)\] Building", progress.said))
    with pytest.raises(MachineError, match=rf"^on worker {worker}: .* No space left"):
        runner.builds(tarball, CONFIG).patched(full)

    other = cluster.cache(worker) / "sources" / tarball.info.id / "other/other.c"
    other.write_text("int another_revision;\n")
    with pytest.raises(MachineError, match=r"has another other/other\.c than this machine's"):
        runner.builds(tarball, CONFIG).patched({"other/other.c": Blob(b"int changed;\n")})


def test_what_is_damaged_on_its_way_is_refused(runner, tree, progress, monkeypatch):
    builds = runner.builds(open_base(str(tree), progress), CONFIG)
    keep, send = bundles.keep, sources.Snapshot.send
    with monkeypatch.context() as patch:
        patch.setattr(sources.Snapshot, "send", lambda *args: [*send(*args), b"noise"])
        with pytest.raises(MachineError, match="source has another hash"):
            builds.base()

    kernel = builds.base()
    image = kernel.image.read_bytes()
    kernel.image.write_bytes(b"rotted in the cache")
    assert builds.base().image.read_bytes() == image

    shutil.rmtree(kernel.folder)
    monkeypatch.setattr(
        bundles, "keep", lambda files, p, sent_as: keep(files | {"image": Blob(b"x")}, p, sent_as)
    )
    with pytest.raises(MachineError, match="damaged on its way"):
        builds.base()
    assert not kernel.folder.exists()


def test_threads_build_on_both_workers_at_once(runner, tmp_path, progress, private_cache):
    """Each build waits until the other has begun."""
    meet = (
        f"\t@touch {tmp_path}/begun-$$(cat name); timeout 60 sh -c 'until "
        f"test -e {tmp_path}/begun-1 -a -e {tmp_path}/begun-2; do sleep 0.05; done'\n\t@ld -r"
    )
    files = FILES | {"Makefile": MAKEFILE.replace("\t@ld -r", meet)}
    commits = [
        commit(tmp_path / "repository", files | {"name": n, "drivers/n.c": f"int n = {n};\n"})
        for n in "12"
    ]
    trees = [open_base(f"{tmp_path}/repository@{one}", progress) for one in commits]
    with ThreadPoolExecutor(runner.width) as threads:
        kernels = list(threads.map(lambda tree: runner.builds(tree, CONFIG).base(), trees))
    assert len({kernel.build_id for kernel in kernels}) == 2
    assert sorted(re.findall(r"\[(\w)\] Building the base kernel: done", progress.said)) == [*"ab"]


@pytest.mark.extended
def test_a_large_tree_and_a_partial_clone(runner, tmp_path, progress, recwarn):
    origin = write_tree(tmp_path / "origin")
    (origin / "large").write_bytes(random.Random(0).randbytes(sources.PIECE + 1000))
    commit(origin, {})
    git(origin, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", "--bare", "--filter=blob:none", f"file://{origin}", "partial")
    builds = runner.builds(open_base(str(tmp_path / "partial"), progress), CONFIG)
    assert builds.base().release == "0.1"
    assert sizes_sent(progress)[0] > sources.PIECE
    assert builds.inputs() == {"drivers/tun.c", "drivers/veth.c"}
    assert not [warning for warning in recwarn if "large graph" in str(warning.message)]


@pytest.mark.extended
def test_a_build_outlives_its_worker_but_not_the_scheduler(tree, tmp_path, progress):
    def when_held(worker, act):
        eventually((tmp_path / f"held-{worker}").exists, 120)
        programs = cluster.programs(worker)
        act()
        eventually(lambda: not alive(programs), 60)

    hold = (
        f"\t@for w in a b; do case $$PWD in */cache-$$w/*) if test -e hold-$$w; then "
        f"touch {tmp_path}/held-$$w; sleep 600; fi;; esac; done\n\t@ld -r"
    )
    write_tree(tree, {"Makefile": MAKEFILE.replace("\t@ld -r", hold), "hold-a": ""})
    with loopback_cluster(tmp_path) as cluster, as_dask_config(cluster.environment):
        cluster.add_workers("a")
        request = KernelRequest(cluster=cluster.address)
        with ThreadPoolExecutor() as threads, open_runner(request, progress) as runner:
            builds = runner.builds(open_base(str(tree), progress), CONFIG)
            killed = threads.submit(
                when_held, "a", lambda: (cluster.add_workers("b"), cluster.kill("a"))
            )
            assert builds.base().release == "0.1"
            assert "[b] Building the base kernel: done" in progress.said
            killed.result()

            killed = threads.submit(when_held, "b", cluster.scheduler.kill)
            with pytest.raises(MachineError, match="lost the connection to the scheduler"):
                builds.patched({"hold-b": Blob(b"")})
            killed.result()


@pytest.mark.extended
def test_a_worker_that_comes_back_at_its_address_is_checked_again(cluster, tree, progress):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = ["--worker-port", str(free.getsockname()[1])]
    cluster.kill("a")
    cluster.kill("b")
    cluster.add_workers("a", options=port)
    with open_runner(KernelRequest(cluster=cluster.address), progress) as runner:
        cluster.kill("a")
        cluster.add_workers("b", options=port)
        assert runner.builds(open_base(str(tree), progress), CONFIG).base().release == "0.1"
    assert "[b] Building the base kernel: done" in progress.said
    assert "[a]" not in progress.said


@pytest.mark.extended
def test_a_worker_that_is_told_to_stop_ends_its_build(cluster, tree, tmp_path, progress):
    """As at a Slurm job's time limit, and with the one thread of the documented recipes."""

    def stop():
        eventually((tmp_path / "held").exists, 120)
        programs = cluster.programs("a")
        cluster.add_workers("b", options=["--nthreads", "1"])
        cluster.workers.pop("a").terminate()
        eventually(lambda: not alive(programs), 60)

    hold = f"\t@if mkdir {tmp_path}/held; then sleep 600; fi\n\t@ld -r"
    write_tree(tree, {"Makefile": MAKEFILE.replace("\t@ld -r", hold)})
    cluster.kill("a")
    cluster.kill("b")
    cluster.add_workers("a", options=["--nthreads", "1"])
    request = KernelRequest(cluster=cluster.address)
    with ThreadPoolExecutor() as threads, open_runner(request, progress) as runner:
        stopped = threads.submit(stop)
        assert runner.builds(open_base(str(tree), progress), CONFIG).base().release == "0.1"
        stopped.result()
    assert "[b] Building the base kernel: done" in progress.said
    [note] = progress.notes
    assert note.startswith("Worker a was lost")
