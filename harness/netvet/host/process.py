"""Child processes that cannot outlive netvet, however it ends."""

import os
import shlex
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from netvet.errors import MachineError

Argv = Sequence[str | Path]

#: git sets these for its hooks and for `rebase --exec`, and they would override `git -C`.
_CALLERS_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


def _inherited() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _CALLERS_REPOSITORY}


class Child:
    """A program in a process group of its own, which `stop` kills as a whole.

    The group's leader is a shell that waits on a pipe from netvet. The pipe closes even when
    netvet gets SIGKILL, and the shell then kills the group, grandchildren included.
    """

    def __init__(self, argv: Argv, **popen: Any) -> None:
        self._reaper = subprocess.Popen(
            ["/bin/sh", "-c", "trap '' HUP; read _; kill -KILL 0"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        popen.setdefault("stdin", subprocess.DEVNULL)
        popen.setdefault("env", _inherited())
        try:
            self.process = subprocess.Popen(argv, process_group=self._reaper.pid, **popen)
        except FileNotFoundError as error:
            self._reaper.communicate()
            raise MachineError(
                f"{error.filename} was not found; `netvet doctor` says how to install it"
            ) from None

    def stop(self) -> None:
        if self._reaper.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._reaper.pid, signal.SIGKILL)
            self._reaper.communicate()
        self.process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        for pipe in (self.process.stdout, self.process.stderr):
            if pipe:
                pipe.close()


def attempt(
    argv: Argv,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    timeout: float | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """Run a program to its end, in the C locale, with `env` added to the environment."""
    pipe = subprocess.PIPE
    environment = {**_inherited(), "LC_ALL": "C", **(env or {})}
    with Child(argv, cwd=cwd, env=environment, stdin=pipe, stdout=pipe, stderr=pipe) as child:
        try:
            out, err = child.process.communicate(stdin, timeout)
        except subprocess.TimeoutExpired:
            raise MachineError(f"`{quoted(argv)}` did not end within {timeout:g} s") from None
        return subprocess.CompletedProcess(argv, child.process.returncode, out, err)


def run(
    argv: Argv,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
) -> str:
    """The output of a program that only a broken machine makes fail."""
    done = attempt(argv, cwd=cwd, env=env, stdin=stdin)
    if done.returncode:
        raise MachineError(f"`{quoted(argv)}` failed: {complaint(done)}")
    return done.stdout.decode(errors="replace")


def complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    """The end of what a failed program said, on one line."""
    lines = (done.stderr or done.stdout).decode(errors="replace").splitlines()
    said = [line.strip() for line in lines if line.strip()]
    return " ".join(said[-5:]) or f"exit status {done.returncode}"


def quoted(argv: Argv) -> str:
    return shlex.join(map(str, argv))
