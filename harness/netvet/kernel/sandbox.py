"""Builds inside bubblewrap: of a stranger's series, and in a folder whose path make cannot take."""

import re
import shutil
from pathlib import Path

from netvet.errors import MachineError
from netvet.host.distribution import APT, as_root, how_to_install
from netvet.host.paths import cache_dir
from netvet.host.process import attempt, complaint

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")
_SYSCTL = Path("/proc/sys")
_APPARMOR_PROFILE = "bwrap-userns-restrict"
#: bubblewrap makes a /dev of its own, so a mount there hides nothing of the host's.
_PLAIN_PATH = Path("/dev/linux")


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
    if obstacle := _obstacle():
        raise MachineError(
            f"a fetched series is built in bubblewrap, but {obstacle}; "
            "if you trust the series, pass --no-sandbox"
        )


def _obstacle() -> str | None:
    if not shutil.which("bwrap"):
        return f"it is not installed ({how_to_install(['bubblewrap'])})"
    done = attempt([*_isolated(), "/bin/true"])
    return f"it does not start: {complaint(done)}{_cure()}" if done.returncode else None


def _cure() -> str:
    """For the settings by which distributions keep user namespaces from their users."""
    if _setting("kernel.apparmor_restrict_unprivileged_userns") == "1":
        profile = f"/usr/share/apparmor/extra-profiles/{_APPARMOR_PROFILE}"
        steps = (
            APT.command(["apparmor-profiles"]),
            as_root(f"install -m 644 {profile} /etc/apparmor.d/"),
            as_root(f"apparmor_parser -r /etc/apparmor.d/{_APPARMOR_PROFILE}"),
        )
        return f" (AppArmor restricts user namespaces; run: {' && '.join(steps)})"
    for name, on in (("kernel.unprivileged_userns_clone", 1), ("user.max_user_namespaces", 10000)):
        if _setting(name) == "0":
            return f" (user namespaces are off; run: {as_root(f'sysctl -w {name}={on}')})"
    return ""


def _setting(name: str) -> str | None:
    try:
        return _SYSCTL.joinpath(*name.split(".")).read_text().strip()
    except OSError:
        return None


def confined_to(objects: Path, *tools: Path, source_at: Path | None = None) -> list[str]:
    """What goes before a command that may read the source and `tools`, and write only `objects`."""
    seen = source_at or objects.parent
    return [
        *_isolated(),
        *(word for path in tools for word in ("--ro-bind", str(path), str(path))),
        *("--ro-bind", str(objects.parent), str(seen)),
        *("--bind", str(objects), str(seen / objects.name)),
        *(["--chdir", str(seen)] if source_at else []),
        "--",
    ]


def for_make(argv: list[str], objects: Path, tools: Path, *, confined: bool) -> list[str]:
    """The kernel's make refuses a space or a colon in its path, so it is shown another path."""
    source = str(objects.parent)
    if not re.search(r"[\s:]", source):
        return [*confined_to(objects, tools), *argv] if confined else argv
    if obstacle := _obstacle():
        raise MachineError(
            f"the kernel's make needs bubblewrap to work in {cache_dir()}, but {obstacle}; "
            "or set NETVET_CACHE to a path without spaces or colons"
        )
    argv = [word.replace(source, str(_PLAIN_PATH)) for word in argv]
    if confined:
        return [*confined_to(objects, tools, source_at=_PLAIN_PATH), *argv]
    return [
        *("bwrap", "--bind", "/", "/", "--dev", "/dev", "--bind-try", "/dev/shm", "/dev/shm"),
        *("--bind", source, str(_PLAIN_PATH), "--chdir", str(_PLAIN_PATH), "--", *argv),
    ]
