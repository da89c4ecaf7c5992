"""Building a stranger's series runs their Makefiles, so it happens inside bubblewrap."""

import shutil
from pathlib import Path

from netvet.errors import MachineError
from netvet.host.distribution import APT, as_root, how_to_install
from netvet.host.process import attempt, complaint

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")
_SYSCTL = Path("/proc/sys")
_APPARMOR_PROFILE = "bwrap-userns-restrict"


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
        obstacle = f"it is not installed ({how_to_install(['bubblewrap'])})"
    elif (done := attempt([*_isolated(), "/bin/true"])).returncode:
        obstacle = f"it does not start: {complaint(done)}{_cure()}"
    else:
        return
    raise MachineError(
        f"a fetched series is built in bubblewrap, but {obstacle}; "
        "if you trust the series, pass --no-sandbox"
    )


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


def confined_to(objects: Path, *tools: Path) -> list[str]:
    """What goes before a command that may read the source and `tools`, and write only `objects`."""
    mounts = [*(("--ro-bind", path) for path in (*tools, objects.parent)), ("--bind", objects)]
    words = (word for option, path in mounts for word in (option, str(path), str(path)))
    return [*_isolated(), *words, "--"]
