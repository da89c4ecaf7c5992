"""How much more memory this process and its children may take."""

import re
from collections.abc import Iterator
from pathlib import Path

PROC = Path("/proc")
CGROUPS = Path("/sys/fs/cgroup")

#: By the controller's name in /proc/self/cgroup, which version 2 leaves empty: the file with the
#: limit, and the rows of memory.stat with what cannot be given back as the page cache can.
_VERSIONS = {
    "": ("memory.max", ("anon", "shmem")),
    "memory": ("memory.limit_in_bytes", ("total_rss", "total_shmem")),
}


def available_mb() -> int:
    """The host's, or less under a limit such as a container's, which /proc/meminfo ignores."""
    host_kb = re.findall(r"MemAvailable: *(\d+)", (PROC / "meminfo").read_text())[0]
    return min([int(host_kb) << 10, *_left_in_cgroups()]) >> 20


def _left_in_cgroups() -> Iterator[int]:
    listing = PROC / "self/cgroup"
    text = listing.read_text(errors="surrogateescape") if listing.exists() else ""
    for controller, own in re.findall(r"(?m)^\d+:(|memory):/(.*)$", text):
        limit_file, rows = _VERSIONS[controller]
        for group in (Path(own), *Path(own).parents):
            folder = CGROUPS / controller / group
            try:
                limit = (folder / limit_file).read_text().strip()
                stat = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
            except OSError:  # A container sees its own group as the root, and none above it.
                continue
            if limit != "max":
                yield int(limit) - sum(int(stat.get(row, 0)) for row in rows)
