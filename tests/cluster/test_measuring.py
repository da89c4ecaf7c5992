"""Whole runs, with a scenario that measures the kernel's image and so needs no guest."""

import hashlib
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from loopback import alive
from netvet.errors import MachineError
from netvet.host.arch import host_arch
from netvet.host.progress import Progress
from netvet.kernel.bases import open_base
from netvet.kernel.config import load_config
from netvet.model.base import Case
from netvet.model.footprint import Footprint, Watchlist
from netvet.model.request import KernelRequest, RunRequest
from netvet.plugin.guests import KernelUnderTest
from netvet.runner.suite import Suite
from netvet.validate.command import validate
from running import NETVET, eventually
from standin import TUN, diff, write_tree

pytestmark = pytest.mark.slow

SCENARIO = """
import os, subprocess
from pathlib import Path

from netvet.model.metrics import INSTRUCTIONS_PER_PACKET
from weights import weigh

def test_weight(record, netvet_bench, signals):
    worker = os.environ.get("WORKER_NAME", "here")
    print("a scenario may print", flush=True)
    os.write(1, b"by any means\\n")
    netvet_bench.logs.mkdir(parents=True, exist_ok=True)
    (netvet_bench.logs / "tool.log").write_text(worker)
    record.fact("worker", worker)
    visit = netvet_bench.logs.name
    with (signals / f"visits-{worker}").open("a") as visits:
        print("begin", file=visits, flush=True)
        if (signals / f"hold-{visit}-{worker}").exists():
            subprocess.run(["sh", "-c", f"trap '' TERM INT; touch {signals}/held; sleep 600"])
        if (signals / "crash").exists():
            os._exit(9)
        print("end", file=visits)
    assert not (signals / f"fail-{visit}").exists()
    record(INSTRUCTIONS_PER_PACKET, weigh(netvet_bench.subject.kernel.image))
"""
HELPER = """
from pathlib import Path

def weigh(image):
    return image.stat().st_size * int((Path(__file__).parent / "data/scale").read_text())
"""


class Job:
    """A series that makes the image larger, and the signals by which a test steers its scenario."""

    def __init__(self, folder, tree, cluster):
        self.folder, self.tree, self.cluster = folder, tree, cluster
        conftest = (
            "import pathlib, pytest\n"
            f"@pytest.fixture\ndef signals(): return pathlib.Path({str(folder)!r})\n"
        )
        files = {"test_weight.py": SCENARIO, "weights.py": HELPER, "conftest.py": conftest}
        self.scenarios = write_tree(folder / "own", files | {"data/scale": "2"})
        self.patch = folder / "x.patch"
        self.patch.write_text(diff("drivers/tun.c", TUN, TUN + "char heavy[999] = {1};\n"))

    def run(self, progress, out="out", *, local=False):
        address = None if local else str(self.cluster.file)
        kernels = KernelRequest([str(self.patch)], str(self.tree), accel="tcg", cluster=address)
        request = RunRequest(kernels, "weight", [self.scenarios], rounds=3, out=self.folder / out)
        return validate(request, progress)[0]

    def run_and_kill(self, progress, worker, meanwhile=lambda: None):
        """In the second round, after the patched kernel's turn and during the base's."""

        def kill():
            eventually((self.folder / "held").exists, 120)
            meanwhile()
            programs = self.cluster.programs(worker)
            self.cluster.kill(worker)
            eventually(lambda: not alive(programs), 30)

        (self.folder / f"hold-round-2-base-{worker}").touch()
        with ThreadPoolExecutor() as threads:
            killed = threads.submit(kill)
            try:
                return self.run(progress)
            finally:
                killed.result()

    def start(self, out):
        argv = [*NETVET, "run", self.patch, "--base", self.tree, "--scenarios", self.scenarios]
        argv += ["-k", "weight", "--accel", "tcg", "--cluster", self.cluster.address, "--out", out]
        env = os.environ | self.cluster.environment
        return subprocess.Popen(argv, env=env, stderr=subprocess.PIPE, text=True)


@pytest.fixture
def job(tmp_path, tree, cluster):
    """Only `a` is there at the start, so that a test knows where Dask will put the work."""
    if "b" in cluster.workers:
        cluster.kill("b")
    yield Job(tmp_path, tree, cluster)
    sys.modules.pop("weights", None)


@pytest.fixture
def unlike_b(odd_worker):
    return lambda: odd_worker(host_arch().qemu, "QEMU emulator version another")


def workers_of(result):
    return [(trial.round, trial.facts["worker"]) for trial in result.trials]


def test_the_verdict_is_a_local_runs_though_a_worker_is_killed(job, progress):
    here = job.run(Progress(), "local", local=True)
    there = job.run_and_kill(progress, "a", lambda: job.cluster.add_workers("b"))
    assert here.verdict == there.verdict == "fail"
    assert (here.comparisons, here.kernels) == (there.comparisons, there.kernels)
    assert workers_of(there) == [(1, "a")] * 2 + [(2, "b")] * 2 + [(3, "b")] * 2
    for trial in there.trials:
        assert (job.folder / "out" / trial.log / "tool.log").read_text() == trial.facts["worker"]
    assert "CC" in (job.folder / "out/logs/build-patched.log").read_text()
    assert any("Worker a was lost" in note for note in there.notes)
    assert progress.said.count("[b] Round 3, base, 1 case: done") == 1
    assert "[b] Building" not in progress.said


def test_a_run_stays_on_one_of_two_workers(job, progress):
    job.cluster.add_workers("b")
    result = job.run(progress)
    [worker] = set(re.findall(r"^\[(\w)\] ", progress.said, re.MULTILINE))
    assert workers_of(result) == [(number, worker) for number in (1, 1, 2, 2, 3, 3)]
    assert not [note for note in result.notes if "orker" in note]


@pytest.mark.extended
def test_rounds_go_on_on_a_like_machine_if_there_is_one(unlike_b, job, progress):
    def add_both():
        unlike_b()
        job.cluster.add_workers("c")

    try:
        result = job.run_and_kill(progress, "a", add_both)
    finally:
        job.cluster.kill("c")
    assert workers_of(result) == [(1, "a")] * 2 + [(2, "c")] * 2 + [(3, "c")] * 2


@pytest.mark.extended
def test_rounds_start_over_on_an_unlike_machine(unlike_b, job, progress):
    result = job.run_and_kill(progress, "a", unlike_b)
    assert result.verdict == "fail"
    assert workers_of(result) == [(number, "b") for number in (1, 1, 2, 2, 3, 3)]
    assert result.host.qemu == "another"


@pytest.mark.extended
def test_starting_over_never_forgets_a_failure(unlike_b, job, progress):
    (job.folder / "fail-round-1-patched").touch()
    with pytest.raises(MachineError, match="lost after weight had failed on the patched kernel"):
        job.run_and_kill(progress, "a", unlike_b)
    assert not (job.folder / "out/result.json").exists()


@pytest.mark.extended
def test_work_that_ends_every_process_is_given_up(job, progress):
    (job.folder / "crash").touch()
    with pytest.raises(MachineError, match=r"lost 3 times.* ended with status 9"):
        job.run(progress)


def test_ctrl_c_leaves_nothing_on_the_worker(job, progress):
    def interrupt():
        eventually((job.folder / "held").exists, 120)
        programs = job.cluster.programs("a")
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
        return programs

    (job.folder / "hold-round-1-base-a").touch()
    # SIGINT itself is ignored if the tests run in the background.
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    with ThreadPoolExecutor() as threads, pytest.raises(KeyboardInterrupt):
        programs = threads.submit(interrupt)
        job.run(progress)
    signal.signal(signal.SIGUSR1, before)
    assert len(programs.result()) >= 3
    eventually(lambda: not alive(programs.result()), 30)


@pytest.mark.extended
def test_a_second_run_waits_for_a_round_until_its_client_is_killed(job, progress):
    def kill_first():
        try:
            eventually(lambda: "[a] Waiting for another netvet" in progress.said, 120)
            return (job.folder / "visits-a").read_text()
        finally:
            hold.unlink()
            first.kill()

    hold = job.folder / "hold-round-1-base-a"
    hold.touch()
    with job.start(job.folder / "first") as first, ThreadPoolExecutor() as threads:
        eventually(lambda: (job.folder / "held").exists() or first.poll() is not None, 120)
        assert first.poll() is None, first.stderr.read()
        programs = job.cluster.programs("a")
        visits = threads.submit(kill_first)
        assert job.run(progress).verdict == "fail"
    assert visits.result() == "begin\n"
    eventually(lambda: not alive(programs), 30)


WATCHED = """
import hashlib
from netvet.model.footprint import Footprint

def test_watched(record, netvet_bench):
    subject = netvet_bench.subject
    record.fact("vmlinux", hashlib.sha256(subject.kernel.vmlinux.read_bytes()).hexdigest())
    netvet_bench.footprint = lambda: Footprint(frozenset(subject.watchlist.addresses))
"""


def test_a_large_vmlinux_a_watchlist_and_a_footprint_travel(runner, tree, tmp_path, progress):
    built = runner.builds(open_base(str(tree), progress), load_config(host_arch())).base()
    kernel = replace(built, folder=shutil.copytree(built.folder, tmp_path / "kernel"))
    kernel.vmlinux.write_bytes(vmlinux := random.Random(0).randbytes(35 << 20))
    subject = KernelUnderTest("patched", kernel, kernel, Watchlist(4096, (4100, 4200)))
    suite = Suite([write_tree(tmp_path / "own", {"test_watched.py": WATCHED})])
    with runner.rounds(suite, [subject], tmp_path / "out") as rounds:
        [trial] = rounds.run_round([Case(scenario="watched")], 1)
    assert trial.facts == {"vmlinux": hashlib.sha256(vmlinux).hexdigest()}
    assert trial.footprint == Footprint(frozenset({4100, 4200}))
