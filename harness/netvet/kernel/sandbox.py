"""Building a stranger's series runs their Makefiles, so it happens inside bubblewrap."""

import shutil
from pathlib import Path

from netvet.errors import MachineError
from netvet.host.process import attempt, complaint

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")


def _isolated() -> list[str]:
    """No network, no capability, and of the host's files only the system's, read-only."""
    return [
        *("bwrap", "--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session"),
        *(word for path in _SYSTEM for word in ("--ro-bind-try", path, path)),
        *("--dev", "/dev", "--proc", "/proc", "--remount-ro", "/proc", "--tmpfs", "/tmp"),
        *("--setenv", "TMPDIR", "/tmp", "--setenv", "CCACHE_DISABLE", "1"),
        # Even when it is disabled, ccache refuses to run without a home.
        *("--setenv", "HOME", "/tmp"),
    ]


def require_sandbox() -> None:
    if not shutil.which("bwrap"):
        obstacle = "it is not installed (apt-get install bubblewrap)"
    elif (done := attempt([*_isolated(), "/bin/true"])).returncode:
        obstacle = complaint(done)
    else:
        return
    raise MachineError(
        f"a fetched series is built in bubblewrap, but {obstacle}; "
        "if you trust the series, pass --no-sandbox"
    )


def confined_to(objects: Path, *tools: Path) -> list[str]:
    """What goes before a command that may read the source and `tools`, and write only `objects`."""
    mounts = [*(("--ro-bind", path) for path in (*tools, objects.parent)), ("--bind", objects)]
    words = (word for option, path in mounts for word in (option, str(path), str(path)))
    return [*_isolated(), *words, "--"]
