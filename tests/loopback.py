"""A real Dask scheduler and workers on loopback, with TLS, each worker with a cache of its own."""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import dask.config
import distributed  # noqa: F401  Its defaults must be in place before any is overridden.
import psutil

from netvet.host.process import Child
from running import eventually

_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def make_certificate(folder):
    """The settings that make every party use it, as Dask reads them from the environment."""
    key, cert = folder / "cluster.key", folder / "cluster.pem"
    argv = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    argv += ["-nodes", "-days", "365", "-subj", "/CN=netvet", "-keyout", key, "-out", cert]
    subprocess.run(argv, check=True, capture_output=True)
    settings = {"REQUIRE_ENCRYPTION": "True", "TLS__CA_FILE": cert}
    for role in ("SCHEDULER", "WORKER", "CLIENT"):
        settings |= {f"TLS__{role}__KEY": key, f"TLS__{role}__CERT": cert}
    return {f"DASK_DISTRIBUTED__COMM__{name}": str(value) for name, value in settings.items()}


def as_dask_config(environment):
    """For a client in this process, which has read its environment already."""
    names = {name: name[5:].lower().replace("__", ".") for name in environment}
    return dask.config.set(
        {names[name]: value == "True" or value for name, value in environment.items()}
    )


class Cluster:
    def __init__(self, folder, cleanup):
        self.folder = folder
        self.environment = make_certificate(folder)
        self.workers = {}
        self._cleanup = cleanup
        self.file = folder / "scheduler.json"
        options = ["--protocol", "tls", "--port", "0", "--scheduler-file", self.file]
        self.scheduler = self._start("scheduler", "dask_scheduler", options, {})
        self._await("scheduler", "Scheduler at:")
        eventually(lambda: self.file.exists() and self.file.read_text().endswith("}"), 120)
        self.address = json.loads(self.file.read_text())["address"]

    def cache(self, name):
        return self.folder / f"cache-{name}"

    def _start(self, name, program, options, environment):
        argv = [sys.executable, "-m", f"distributed.cli.{program}", *_LOOPBACK, *options]
        env = {**os.environ, **self.environment, "NETVET_CACHE": str(self.cache(name))}
        env["DASK_TEMPORARY_DIRECTORY"] = str(self.folder)
        with (self.folder / f"{name}.log").open("w") as log:
            child = Child(argv, env=env | environment, cwd=self.folder, stdout=log, stderr=log)
        return self._cleanup.enter_context(child).process

    def _await(self, name, words):
        def said():
            log = (self.folder / f"{name}.log").read_text()
            assert self.workers.get(name, self.scheduler).poll() is None, log
            return words in log

        eventually(said, 120)

    def add_workers(self, *names, options=(), **environment):
        for name in names:
            argv = [self.address, "--name", name, "--no-nanny", "--memory-limit", "0"]
            # With threads to spare, only netvet keeps two measurements apart.
            argv += ["--nthreads", "4", *options]
            env = {"WORKER_NAME": name, **environment}
            self.workers[name] = self._start(name, "dask_worker", argv, env)
        for name in names:
            self._await(name, "Registered to:")

    def programs(self, name):
        """All that a worker has started."""
        return psutil.Process(self.workers[name].pid).children(recursive=True)

    def kill(self, name):
        """Returns once the scheduler knows."""
        worker, removed = self.workers.pop(name), self._removed(name)
        worker.kill()
        worker.wait()
        eventually(lambda: self._removed(name) > removed, 30)

    def _removed(self, name):
        log = (self.folder / "scheduler.log").read_text()
        return len(re.findall(rf"Remove worker .*name: {name}\b", log))


def alive(programs):
    def runs(program):
        try:
            return program.is_running() and program.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [program for program in programs if runs(program)]


@contextmanager
def loopback_cluster(folder):
    with ExitStack() as cleanup:
        yield Cluster(folder, cleanup)
