"""Whole runs, with a scenario that measures the kernel's image and so needs no guest."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from loopback import alive
from netvet.errors import MachineError
from netvet.host.progress import Progress
from netvet.model.request import KernelRequest, RunRequest
from netvet.runner.cluster.connection import Connection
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

    def run_and_kill(self, progress, worker):
        """In the second round, after the patched kernel's turn and during the base's."""

        def kill():
            eventually((self.folder / "held").exists, 120)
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
    yield Job(tmp_path, tree, cluster)
    sys.modules.pop("weights", None)


@pytest.fixture
def b_is_unlike(monkeypatch):
    ask = Connection.ask

    def with_another_cpu(answer):
        if getattr(answer, "name", None) != "b":
            return answer
        return replace(answer, host=answer.host.model_copy(update={"cpu": "another"}))

    monkeypatch.setattr(
        Connection, "ask", lambda *args: {at: with_another_cpu(a) for at, a in ask(*args).items()}
    )


def workers_of(result):
    return [(trial.round, trial.facts["worker"]) for trial in result.trials]


def test_the_verdict_is_a_local_runs_though_a_worker_is_killed(job, progress):
    here = job.run(Progress(), "local", local=True)
    there = job.run_and_kill(progress, "a")
    assert here.verdict == there.verdict == "fail"
    assert (here.comparisons, here.kernels) == (there.comparisons, there.kernels)
    assert workers_of(there) == [(1, "a")] * 2 + [(2, "b")] * 2 + [(3, "b")] * 2
    for trial in there.trials:
        assert (job.folder / "out" / trial.log / "tool.log").read_text() == trial.facts["worker"]
    assert "CC" in (job.folder / "out/logs/build-patched.log").read_text()
    assert any("Worker a was lost" in note for note in there.notes)
    assert progress.said.count("[b] Round 3, base, 1 case: done") == 1
    assert "[b] Building" not in progress.said


@pytest.mark.extended
def test_rounds_start_over_on_an_unlike_machine(job, progress, b_is_unlike):
    result = job.run_and_kill(progress, "a")
    assert result.verdict == "fail"
    assert workers_of(result) == [(number, "b") for number in (1, 1, 2, 2, 3, 3)]
    assert result.host.cpu == "another"


@pytest.mark.extended
def test_starting_over_never_forgets_a_failure(job, progress, b_is_unlike):
    (job.folder / "fail-round-1-patched").touch()
    with pytest.raises(MachineError, match="lost after weight had failed on the patched kernel"):
        job.run_and_kill(progress, "a")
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
def test_a_second_run_waits_for_a_round_until_its_client_is_killed(job, progress, monkeypatch):
    def kill_first():
        try:
            eventually(lambda: "[a] Waiting for another netvet" in progress.said, 120)
            return (job.folder / "visits-a").read_text()
        finally:
            hold.unlink()
            first.kill()

    # Otherwise the second run would see that `a` is busy, and take `b`.
    loads = Connection.loads
    monkeypatch.setattr(Connection, "loads", lambda self: dict.fromkeys(loads(self), 0))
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
