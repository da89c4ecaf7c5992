"""Keeping ftrace's record of a case."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from netvet.vm.errors import GuestError
from netvet.vm.guest import Guest

_FOLDER = "/sys/kernel/tracing"
_KB_FOR_EACH_CPU = 512


class Ftrace:
    """From now on. The buffer keeps the latest records."""

    def __init__(self, guest: Guest, names: Sequence[str], path: Path) -> None:
        self._guest, self._path = guest, path
        guest.run("mount", "-t", "tracefs", "tracefs", _FOLDER, check=False)
        self._set("buffer_size_kb", _KB_FOR_EACH_CPU)
        self.unknown = [name for name in names if not self._select([name])]
        """Those of the names that match nothing in this kernel."""
        self._select([name for name in names if name not in self.unknown])
        functions = any(":" not in name and name not in self.unknown for name in names)
        self._set("current_tracer", "function" if functions else "nop")
        self._set("trace", "")
        self._set("tracing_on", 1)

    def _set(self, file: str, value: object) -> bool:
        return not self._guest.run(
            "@write", f"{_FOLDER}/{file}", input=f"{value}\n", check=False
        ).status

    def _select(self, names: Sequence[str]) -> bool:
        events = " ".join(name for name in names if ":" in name)
        functions = " ".join(name for name in names if ":" not in name)
        return self._set("set_event", events) and self._set("set_ftrace_filter", functions)

    def end(self) -> None:
        """A guest that has crashed or hangs gives nothing."""
        with suppress(GuestError):
            self._set("tracing_on", 0)
            self._path.write_bytes(self._guest.read_bytes(f"{_FOLDER}/trace"))
            self._set("current_tracer", "nop")
            self._select([])
