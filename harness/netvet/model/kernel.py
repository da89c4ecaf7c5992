"""A built kernel."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Kernel:
    folder: Path
    """Its entry in the cache."""
    release: str
    build_id: str
    toolchain: str
    not_compiled: dict[str, str | None]
    """Changed source files that are not in it, each with the option that would add it."""
    switched_off: dict[str, list[int]] = field(default_factory=dict)
    """In each changed file, the lines of the `#if`, `#elif` and `#else` whose code is left out."""
    layout: dict[str, int] = field(default_factory=dict)
    """The offsets of some fields, such as `netdev_queue.state`, and some constants."""

    @property
    def image(self) -> Path:
        return self.folder / "image"

    @property
    def config(self) -> Path:
        return self.folder / "config"

    @property
    def vmlinux(self) -> Path:
        """With line tables."""
        return self.folder / "vmlinux"

    def has(self, option: str) -> bool:
        return f"\n{option}=y\n" in self.config.read_text()

    @property
    def build_log(self) -> Path:
        return self.folder / "build.log"
