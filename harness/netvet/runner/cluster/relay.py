"""The one Dask task: hand a job to the run's agent, and kill the agent if nobody wants the result.

The scheduler imports this to read a task, so it imports little.
"""

import queue
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from netvet.host.process import Child
from netvet.runner.cluster import wire

#: A run's jobs come one after another, so its agent waits this many seconds for the next.
_LINGER = 5

#: Each line's kind and text, and the reply; in its place, why there is none.
Outcome = tuple[list[tuple[str, str]], bytes | str]


class _Agent:
    def __init__(self) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="netvet-", ignore_cleanup_errors=True)
        out = Path(self._scratch.name, "out")
        argv = [sys.executable, "-P", "-m", "netvet.runner.cluster.agent", str(out)]
        self._child = Child(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.frames: queue.SimpleQueue[tuple[str, bytes] | None] = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        assert self._child.process.stdout
        with self._child.process.stdout as pipe:
            while frame := wire.read_frame(pipe):
                self.frames.put(frame)
        self.frames.put(None)

    def give(self, job: bytes) -> None:
        assert self._child.process.stdin
        with suppress(BrokenPipeError):  # The reader reports that it has ended.
            wire.write_frame(self._child.process.stdin, wire.JOB, job)

    def stop(self) -> int:
        assert self._child.process.stdin
        self._child.stop()
        with suppress(BrokenPipeError):
            self._child.process.stdin.close()
        self._scratch.cleanup()
        return self._child.process.returncode


_idle: dict[str, tuple[_Agent, threading.Timer]] = {}
_idle_lock = threading.Lock()


def _agent_for(run: str) -> _Agent:
    with _idle_lock:
        agent, _ = _idle.pop(run, (None, None))
    return agent or _Agent()


def _let_linger(run: str, agent: _Agent) -> None:
    def end() -> None:
        with _idle_lock:
            if _idle.get(run) != (agent, timer):
                return
            del _idle[run]
        agent.stop()

    timer = threading.Timer(_LINGER, end)
    timer.daemon = True
    with _idle_lock:
        _idle[run] = agent, timer
    timer.start()


def _wanted(worker: Any, key: str) -> bool:
    """The scheduler cancels a task when its client says so or is gone, however it ended."""
    task = worker.state.tasks.get(key)
    closing = worker.status.name in ("closing", "closed")
    return task is not None and task.state != "cancelled" and not closing


def relay(run: str, worker_id: str, job: bytes) -> Outcome:
    """Progress also goes out as it happens, as events under the topic `run`."""
    import distributed

    worker: Any = distributed.get_worker()
    if worker.id != worker_id:
        return [], "it was restarted"
    key = worker.get_current_task()
    lines: list[tuple[str, str]] = []
    agent = _agent_for(run)
    agent.give(job)
    while _wanted(worker, key):
        try:
            frame = agent.frames.get(timeout=0.1)
        except queue.Empty:
            continue
        if frame is None:
            break
        kind, payload = frame
        if kind == wire.REPLY:
            _let_linger(run, agent)
            return lines, payload
        lines.append((kind, payload.decode()))
        worker.log_event(run, [key, *lines[-1]])
    return lines, f"its netvet process ended with status {agent.stop()}"
