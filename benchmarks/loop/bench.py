"""Two copies of one source, a cache of the benchmark's own, and ways to time and watch a run."""

import difflib
import io
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from netvet.host.arch import host_arch
from netvet.host.progress import Progress
from netvet.kernel.bases import open_base
from netvet.kernel.build import Builder
from netvet.kernel.config import load_config
from netvet.kernel.tree import Blob

BASE = "debian:7.2.12"
VETH = "drivers/net/veth.c"


@dataclass(frozen=True)
class Row:
    work: str
    ours: float
    beside: float | None
    """What `ours` is divided by. None for a count."""
    goal: float
    unit: str = "s"
    profile: Sequence[str] = ()

    @property
    def value(self) -> float:
        return self.ours if self.beside is None else self.ours / self.beside

    @property
    def holds(self) -> bool:
        return self.value <= self.goal

    def __str__(self) -> str:
        if self.beside is None:
            figures = f"{self.ours:11.0f}{'':19}"
        else:
            both = (f"{n:.{0 if n >= 100 else 2}f} {self.unit}" for n in (self.ours, self.beside))
            figures = "".join(f"{text:>11}" for text in both) + f"{self.value:8.3f}"
        line = f"{self.work:38}{figures}{self.goal:7g}  {'holds' if self.holds else 'missed'}"
        return "\n".join([line, *self.profile])


def seconds(work: Callable[[], object]) -> float:
    started = time.monotonic()
    work()
    return time.monotonic() - started


def call(argv: list[str], *, cwd: Path | None = None, status: int = 0) -> str:
    done = subprocess.run(argv, cwd=cwd, input="", capture_output=True, text=True)
    if done.returncode != status:
        sys.exit(f"{shlex.join(argv)} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


class Bench:
    def __init__(self, work: Path, repeats: int, accel: str) -> None:
        self.work = work
        self.repeats = repeats
        self.accel = accel
        self.progress = Progress(io.StringIO())
        self.theirs = work / "linux"
        source = open_base(BASE, Progress())
        if not self.theirs.exists():
            (work / "cache/sources").mkdir(parents=True)
            for copy in (work / "cache/sources" / source.info.id, self.theirs):
                source.check_out(copy, work / "unused")
        os.environ["NETVET_CACHE"] = str(work / "cache")
        os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        os.environ.pop("CCACHE_DIR", None)
        self.tree = open_base(BASE, self.progress)
        self.builder = Builder(self.tree, load_config(host_arch()), host_arch(), self.progress)

    def in_turn(self, *sides: Callable[[], float]) -> list[float]:
        """Each side's median."""
        rounds = [[side() for side in sides] for _ in range(self.repeats)]
        return [statistics.median(samples) for samples in zip(*rounds, strict=True)]

    def edited(self) -> Blob:
        """veth.c with a version string that no build has seen."""
        blob = self.tree.read(VETH)
        assert blob and b'DRV_VERSION\t"1.0"' in blob.data
        return Blob(blob.data.replace(b'\t"1.0"', b'\t"%d"' % time.time_ns(), 1))

    def new_series(self) -> str:
        blobs = self.tree.read(VETH), self.edited()
        before, after = (blob.data.decode().splitlines(keepends=True) for blob in blobs if blob)
        path = self.work / f"{time.time_ns()}.patch"
        path.write_text("".join(difflib.unified_diff(before, after, f"a/{VETH}", f"b/{VETH}")))
        return str(path)

    def netvet(self, command: str, *args: str) -> list[str]:
        return ["netvet", command, "--base", BASE, "--accel", self.accel, *args]

    def vng(self, *args: str) -> list[str]:
        """Since 7.2 a 9p root mounts only under this name."""
        emulate = ["--disable-kvm"] if self.accel == "tcg" else []
        return ["vng", *emulate, "--append", "root=/dev/root", *args]

    def wrapped(self, argv: list[str], scripts: dict[str, str]) -> list[str]:
        return ["env", f"PATH={self.path_with(scripts)}", *argv]

    def path_with(self, scripts: dict[str, str]) -> str:
        """A PATH on which each named program is a shell script that finds it in $real."""
        folder = self.work / f"wrappers-{time.time_ns()}"
        folder.mkdir()
        for name, script in scripts.items():
            real = shlex.quote(str(shutil.which(name)))
            (folder / name).write_text(f"#!/bin/bash\nreal={real}\n{script}\n")
            (folder / name).chmod(0o755)
        return f"{folder}:{os.environ['PATH']}"
