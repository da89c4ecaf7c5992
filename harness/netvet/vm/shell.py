"""Running commands in a guest. They raise on failure and time out, unless told otherwise."""

import json
import shlex
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from netvet.vm.channel import MAX_OUTPUT, Channel, Remote, Stream
from netvet.vm.errors import CommandFailed, MeasurementError, Stall
from netvet.vm.watch import Watch

Word = str | int | float
TIMEOUT = 30


@dataclass(frozen=True)
class Completed:
    status: int
    stdout: str
    stderr: str


class Job:
    """A command that is running. As a context manager, it is killed on the way out."""

    def __init__(self, shell: "Shell", argv: list[str], remote: Remote) -> None:
        self._shell = shell
        self._name = argv[0]
        self._remote = remote
        self._answered = 0
        self._logged = False
        self.command = shlex.join(argv)

    @property
    def running(self) -> bool:
        return self._remote.status is None

    @property
    def status(self) -> int | None:
        return self._remote.status

    def feed(self, data: bytes) -> None:
        """Write to its input. No data ends the input."""
        self._shell.channel.send("I", self._remote.id, data)

    def feed_all(self, data: bytes) -> None:
        """Write all of its input, and end it."""
        for at in (*range(0, len(data), 1 << 16), len(data)):
            self.feed(data[at : at + (1 << 16)])
            while not self._shell.channel.flush():
                self._shell.sleep(0.002)

    def kill(self, number: int = signal.SIGKILL) -> None:
        self._shell.channel.send("K", self._remote.id, bytes([number]))

    def _await(self, done: Callable[[], bool], what: str, timeout: float) -> None:
        seconds = timeout * self._shell.slowness
        if not self._shell.watch.until(lambda: not self.running or done(), seconds):
            state = self._shell.watch.state()
            self.kill()
            raise Stall(
                f"`{self.command}` did not {what} within {seconds:g} s",
                signature=f"{self._name} did not {what}",
                trace=self._remote.out.text[-2000:] + self._remote.err.text[-2000:] + state,
            )

    def wait(self, *, timeout: float = TIMEOUT, check: bool = True) -> Completed:
        self._await(lambda: False, "end", timeout)
        remote = self._remote
        assert remote.status is not None
        if max(len(remote.out.data), len(remote.err.data)) > MAX_OUTPUT:
            raise MeasurementError(f"`{self.command}` printed more than {MAX_OUTPUT >> 20} MB")
        done = Completed(remote.status, remote.out.text, remote.err.text)
        if not self._logged:
            self._logged = True
            self._shell.note(f"{self._name} ended with {done.status}\n{done.stdout}{done.stderr}")
        if check and done.status:
            said = (done.stderr or done.stdout).strip()[-500:]
            raise CommandFailed(
                f"`{self.command}` ended with status {done.status}: {said}",
                trace=done.stdout[-4000:] + done.stderr[-4000:],
            )
        return done

    def stop(self, number: int = signal.SIGTERM, *, check: bool = True) -> Completed:
        self.kill(number)
        return self.wait(check=check)

    def read_line(self, *, timeout: float = TIMEOUT) -> str:
        """Its next line of output."""
        output = self._remote.out.data
        self._await(lambda: output.find(b"\n", self._answered) >= 0, "answer", timeout)
        end = output.find(b"\n", self._answered)
        if end < 0:
            self.wait()
            raise MeasurementError(f"`{self.command}` ended without an answer")
        line, self._answered = output[self._answered : end], end + 1
        return line.decode(errors="replace")

    def ask(self, order: str, *, timeout: float = TIMEOUT) -> Any:
        """Send one line, and parse the line of JSON that comes back."""
        self.feed(f"{order}\n".encode())
        return json.loads(self.read_line(timeout=timeout))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if error:
            self.kill()
        else:
            self.stop(signal.SIGKILL, check=False)


@dataclass(eq=False)
class Shell:
    """One network namespace of a guest."""

    channel: Channel
    watch: Watch
    log: Path
    slowness: float
    """Every timeout is multiplied by it."""
    netns: str

    def note(self, text: str) -> None:
        with self.log.open("a", errors="replace") as log:
            log.write(
                f"[{time.strftime('%T')}.{time.time_ns() // 10**6 % 1000:03}] {text.rstrip()}\n"
            )

    def start(
        self,
        *argv: Word,
        cpu: int | None = None,
        out: Stream | None = None,
        err: Stream | None = None,
        terminal: tuple[int, int] | None = None,
    ) -> Job:
        """Run a command in the background. Each argument is one word; no shell sees them."""
        words = [str(word) for word in argv]
        if not words or any("\0" in word for word in words):
            raise ValueError("a command needs a program's name, and cannot hold a NUL byte")
        self.note(f"{self.netns}$ {shlex.join(words)}")
        size = "{}x{}".format(*terminal) if terminal else ""
        place = [size, self.netns, "" if cpu is None else str(cpu)]
        return Job(self, words, self.channel.spawn(place + words, out or Stream(), err or Stream()))

    def run(
        self,
        *argv: Word,
        input: str | bytes = b"",
        cpu: int | None = None,
        timeout: float = TIMEOUT,
        check: bool = True,
    ) -> Completed:
        job = self.start(*argv, cpu=cpu)
        job.feed_all(input.encode() if isinstance(input, str) else input)
        return job.wait(timeout=timeout, check=check)

    def json(self, *argv: Word) -> Any:
        output = self.run(*argv).stdout
        try:
            return json.loads(output)
        except ValueError:
            raise MeasurementError(f"{argv[0]} printed no JSON", trace=output[-2000:]) from None

    def read(self, path: str) -> str:
        return self.run("@read", path).stdout

    def read_bytes(self, path: str) -> bytes:
        content = bytearray()
        self.start("@read", path, out=Stream(sink=content.extend)).wait()
        return bytes(content)

    def write(self, path: str, content: str | bytes) -> None:
        self.run("@write", path, input=content)

    def sleep(self, seconds: float) -> None:
        """Let time pass, but no longer than the guest is healthy."""
        self.watch.until(lambda: False, seconds)

    def wait_for(self, condition: Callable[[], object], seconds: float = 3) -> bool:
        """Poll until `condition` holds. False if it still does not after the time is up."""
        deadline = self.watch.now() + seconds * self.slowness
        while True:
            late = self.watch.now() > deadline
            if condition():
                return True
            if late:
                return False
            self.sleep(0.02)

    def pin_threads(self, prefix: str, cpu: int) -> int:
        """Pin every thread whose name starts with `prefix`. Returns how many there are."""
        return int(self.run("@pin", prefix, cpu).stdout)

    @contextmanager
    def sysctl(self, name: str, value: Word) -> Iterator[None]:
        """Set within the block only, as the next scenario gets the same guest."""
        path = "/proc/sys/" + name.replace(".", "/")
        before = self.read(path)
        self.write(path, str(value))
        yield
        self.write(path, before)

    @contextmanager
    def namespace(self, name: str) -> Iterator["Shell"]:
        """A new network namespace, with the same commands."""
        self.run("ip", "netns", "add", name)
        yield Shell(self.channel, self.watch, self.log, self.slowness, name)
        self.run("ip", "netns", "delete", name)
