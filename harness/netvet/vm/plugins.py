"""Building netvet's plugins for this machine's QEMU, and handing them files."""

import os
import shutil
import tempfile
import weakref
from functools import cache
from pathlib import Path

from netvet.host.arch import host_arch
from netvet.host.memo import Memo
from netvet.host.process import attempt, complaint, run

#: Each QEMU takes only some versions of its plugin interface.
_API_VERSIONS = range(1, 6)


class MemoryFile:
    """It has no name: a kill leaves nothing, and no odd path gets into an option."""

    def __init__(self, content: bytes = b"") -> None:
        self.descriptor = os.memfd_create("netvet-plugin")
        weakref.finalize(self, os.close, self.descriptor)
        os.write(self.descriptor, content)
        self.path = f"/proc/{os.getpid()}/fd/{self.descriptor}"


@cache
def build_plugin(name: str, option: str = "") -> tuple[bytes, str]:
    """As `try_plugin`, but one that has loaded is kept for as long as QEMU stays the same."""
    qemu = Path(shutil.which(host_arch().qemu) or os.devnull)
    sources = [path.read_text() for path in sorted(Path(__file__).parent.glob("*.[ch]"))]
    kept = Memo("plugin", sources, str(qemu), qemu.stat().st_mtime_ns)
    if code := kept.get(name):
        return code, ""
    code, obstacle = try_plugin(name, option)
    if code:
        kept.keep(code, name)
    return code, obstacle


def try_plugin(name: str, option: str = "") -> tuple[bytes, str]:
    """NAME.c, seen to load with a file of zeros for `option`; or else why it does not."""
    qemu, refusals = host_arch().qemu, []
    with tempfile.TemporaryDirectory(prefix="netvet-") as folder:
        source, built = Path(__file__).with_name(f"{name}.c"), Path(folder, "plugin.so")
        for version in _API_VERSIONS:
            run(["gcc", "-shared", "-fPIC", "-O2", f"-DAPI_VERSION={version}", "-o", built, source])
            code, zeros = MemoryFile(built.read_bytes()), MemoryFile(bytes(64))
            argument = code.path + f",{option}={zeros.path}" * bool(option)
            argv = [qemu, "-machine", "none", "-accel", "tcg", "-display", "none", "-nodefaults"]
            done = attempt(
                [*argv, "-monitor", "stdio", "-plugin", argument], stdin=b"quit\n", timeout=60
            )
            if not done.returncode:
                return built.read_bytes(), ""
            refusals.append(complaint(done).replace(argument, f"{name}.so"))
    return b"", f"{qemu} does not load TCG plugins ({refusals[0]})"
