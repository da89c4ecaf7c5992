"""Running the real command line, and watching what it leaves behind."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

NETVET = [sys.executable, "-m", "netvet"]
BASE = "debian:7.2.12"


def netvet(*args, **options):
    options.setdefault("timeout", 3 * 3600)
    if "input" not in options:
        options["stdin"] = subprocess.DEVNULL
    return subprocess.run([*NETVET, *map(str, args)], capture_output=True, text=True, **options)


class Run:
    """A finished `netvet run`."""

    def __init__(self, out, *args):
        self.out = out
        self.done = netvet("run", *args, "--accel", "tcg", "--out", out)
        self.status = self.done.returncode
        self.said = self.done.stdout + self.done.stderr
        assert (out / "result.json").exists(), self.said
        self.result = json.loads((out / "result.json").read_text())
        self.failures = self.result["failures"]

    def row(self, scenario, metric, **params):
        [row] = [
            row
            for row in self.result["comparisons"]
            if (row["scenario"], row["metric"]) == (scenario, metric)
            and params.items() <= row["params"].items()
        ]
        return row

    def medians(self, scenario, metric, **params):
        row = self.row(scenario, metric, **params)
        return row["base"]["median"], row["patched"]["median"]


def eventually(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


class Background:
    """A netvet in a session of its own, by which all that it starts can be found."""

    def __init__(self, *args):
        self.process = subprocess.Popen(
            # A shell's background job, which the tests may be, hands down an ignored SIGINT.
            ["env", "--default-signal=INT", *NETVET, *map(str, args)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def programs(self):
        names = []
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                name, _, rest = stat.read_text().partition("(")[2].rpartition(")")
                state, _, _, session = rest.split()[:4]
                if int(session) == self.process.pid and state != "Z":
                    names.append(name)
        return names

    def signal_when_running(self, program, number):
        def running():
            assert self.process.poll() is None, self.process.stdout.read()
            return any(name.startswith(program) for name in self.programs())

        eventually(running)
        os.kill(self.process.pid, number)
        said = self.process.communicate(timeout=120)[0]
        assert self.process.returncode == -number, said
        eventually(lambda: not self.programs(), 30)
        return said
