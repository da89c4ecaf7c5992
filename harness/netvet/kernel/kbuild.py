"""Running the kernel's make, and reading what it says and leaves."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from netvet.errors import MachineError
from netvet.host.arch import Arch, host_arch
from netvet.host.ownership import claim
from netvet.host.paths import cache_dir
from netvet.host.process import Child, run
from netvet.host.progress import Update
from netvet.host.toolchain import Toolchain, newest_llvm
from netvet.kernel.sandbox import for_make
from netvet.kernel.tree import Blob, Tree

_WRAPPERS = Path(__file__).with_name("bin")
#: Signals that come from outside, by their names in make's messages and a shell's status for them.
_ENDED = "Hangup|Interrupt|Quit|Killed|Terminated|Alarm clock|User defined signal|.* limit exceeded"
_ENDED_STATUS = "129|130|131|137|138|140|142|143|152|153"
_MACHINE_TROUBLE = re.compile(
    # Not in the compiler's quotes of the source, nor in its words about a place there.
    r"^(?!\s*\d* \||\S+:\d+:\d+: (error|warning|note):).*(No space left on device"
    r"|Disk quota exceeded|out of memory allocating|virtual memory exhausted|Cannot allocate memory"
    r"|Input/output error|Bus error|Too many open files|fork: .*Resource temporarily unavailable"
    r"|Cannot fork|signal terminated program|terminated with signal \d"
    rf"|\*\*\* \[.*\] ({_ENDED}|Error ({_ENDED_STATUS})$)).*",
    re.MULTILINE,
)
_ERROR = re.compile(
    r"\berror\b:|\bError:|undefined reference|multiple definition|syntax error|\*\*\* "
)


class MakeFailed(Exception):
    """The source does not build."""

    def __init__(self, log: str) -> None:
        lines = log.splitlines() or ["make failed and said nothing"]
        at = next((n for n, line in enumerate(lines) if _ERROR.search(line)), len(lines) - 1)
        super().__init__(lines[at].removeprefix("../").strip())
        self.excerpt = "\n".join(lines[max(at - 1, 0) : at + 12])
        self.log = log
        place, _, cause = lines[at].removeprefix("../").rpartition("error")
        self.file = (place or cause).partition(":")[0].strip()
        """Where the first error is, if the compiler names a file."""
        self.cause = cause
        """The first error without its place, which moves from patch to patch."""


def toolchain() -> str:
    return Toolchain(host_arch()).describe()


def toolchain_for(tree: Tree, arch: Arch, *, llvm: bool) -> Toolchain:
    if not llvm:
        return Toolchain(arch)
    # Of the releases that it names, the lowest is for the architectures that netvet builds.
    script = (tree.read("scripts/min-tool-version.sh") or Blob(b"")).data
    named = re.findall(rb"echo (\d+)", script.partition(b"llvm)")[2].partition(b";;")[0])
    if not named:
        raise MachineError("this tree does not say which release of clang builds it")
    return newest_llvm(arch, min(map(int, named)))


def _environment() -> dict[str, str]:
    """Nothing of the user's that kbuild reads (ARCH, KCFLAGS, ...): it is not in the cache key."""
    return {
        "CCACHE_DIR": str(cache_dir() / "ccache"),
        **{name: os.environ[name] for name in ("TMPDIR", "CCACHE_DIR") if name in os.environ},
        "PATH": f"{_WRAPPERS}:{os.environ.get('PATH', os.defpath)}",
        "CCACHE_DEPEND": "1",
        "CCACHE_NOHASHDIR": "1",
        "CCACHE_SLOPPINESS": "include_file_mtime,include_file_ctime,locale",
        "LC_ALL": "C",
        # The same source gives the same image, and so the same build id.
        "KBUILD_BUILD_TIMESTAMP": "Thu Jan  1 00:00:00 UTC 1970",
        "KBUILD_BUILD_USER": "netvet",
        "KBUILD_BUILD_HOST": "netvet",
        "KBUILD_BUILD_VERSION": "1",
        "LOCALVERSION": "",
    }


def make(
    objects: Path,
    *args: str,
    sandboxed: bool = False,
    update: Update | None = None,
    tools: Toolchain | None = None,
) -> str:
    """Returns make's output."""
    tools = tools or Toolchain(host_arch())
    words = [f"O={objects.name}", "CC=netvet-cc", *tools.make_arguments, *args]
    return _make(objects, words, sandboxed, update, {"NETVET_CC": tools.compiler})


def make_tool(scratch: Path, folder: Path, *targets: str, sandboxed: bool) -> str:
    """Build programs in a copy of `tools/` inside `scratch`, with the system's Python."""
    path = f"PATH=/usr/bin:/bin:{os.environ.get('PATH', '')}"
    return _make(scratch, ["-C", str(folder), path, *targets], sandboxed, None, {})


def _make(
    objects: Path, args: list[str], sandboxed: bool, update: Update | None, env: dict[str, str]
) -> str:
    argv = ["make", f"-j{len(os.sched_getaffinity(0))}", *args]
    lines, compiled = [], 0
    # One that is there already may be the user's own, which netvet uses but never prunes.
    if "CCACHE_DIR" not in os.environ and not os.path.lexists(cache_dir() / "ccache"):
        claim(cache_dir() / "ccache")
    with Child(
        for_make(argv, objects, _WRAPPERS, confined=sandboxed),
        cwd=objects.parent,
        env=_environment() | env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="backslashreplace",
    ) as child:
        assert child.process.stdout
        for line in child.process.stdout:
            lines.append(line)
            if update and line.startswith("  CC "):
                compiled += 1
                update(None, f"{compiled} files compiled")
        status = child.process.wait()
    log = "".join(lines)
    if status == 0:
        return log
    if trouble := _MACHINE_TROUBLE.search(log):
        raise MachineError(f"the machine could not finish the build: {trouble[0].strip()}")
    if status < 0 or status > 128:  # The second is how the sandbox tells of a signal.
        raise MachineError(f"make was ended by signal {abs(status) % 128}")
    if shutil.disk_usage(objects).free < 1 << 20:
        raise MachineError(f"the disk that holds {cache_dir()} is full; free some space")
    raise MakeFailed(log)


def build_id(objects: Path) -> str:
    found = re.search(r"Build ID: (\w+)", run(["readelf", "-n", objects / "vmlinux"]))
    if not found:
        raise MachineError("the linker gave the kernel no build id, so boots cannot be checked")
    return found[1]


def inputs(objects: Path) -> set[str]:
    """Every source file that a build in this folder has read, earlier builds included."""
    names: set[bytes] = set()
    for record in objects.rglob(".*.cmd"):
        names.update(re.findall(rb"(?<=[ =])\.\./(\S+)", record.read_bytes()))
    return {os.path.normpath(os.fsdecode(name)) for name in names}


def linked_objects(objects: Path) -> list[Path]:
    """Those that went into this kernel. The folder may also hold some of earlier builds."""
    archives = [name for name in ("vmlinux.a", "lib/lib.a") if (objects / name).exists()]
    return [Path(line) for name in archives for line in run(["ar", "t", name], cwd=objects).split()]


def not_compiled(objects: Path, changed: Iterable[str]) -> dict[str, str | None]:
    """Those of the changed kernel source files that no linked object was made from."""
    sources = {
        path
        for path in changed
        if path.endswith((".c", ".h", ".S", ".rs"))
        and not path.startswith(("tools/", "Documentation/", "samples/", "scripts/"))
    }
    if not sources:
        return {}
    linked = linked_objects(objects)
    stems = {path.with_suffix("") for path in linked}
    sources = {p for p in sources if p.endswith(".h") or Path(p).with_suffix("") not in stems}
    for path in linked:
        record = objects / path.with_name(f".{path.name}.cmd")
        if sources and record.exists():
            read = re.findall(
                r"^  \.\./(\S+) \\$", record.read_text(errors="replace"), re.MULTILINE
            )
            sources -= {os.path.normpath(name) if ".." in name else name for name in read}
    return {path: _option_for(objects.parent, Path(path)) for path in sorted(sources)}


def _option_for(source: Path, path: Path) -> str | None:
    """The option on the nearest Makefile line that brings in this file, its module or folder."""
    target = path.with_suffix(".o").name
    for folder in path.parents:
        makefile = source / folder / "Makefile"
        text = makefile.read_text(errors="replace") if makefile.is_file() else ""
        rules = re.findall(
            r"^([\w-]+?)-(y|objs|\$\(\w+\))\s*[+:]?=(.*)", text.replace("\\\n", " "), re.MULTILINE
        )
        for _ in range(2):
            for owner, condition, members in rules:
                if target in members.split():
                    if condition.startswith("$(CONFIG_"):
                        return str(condition[2:-1])
                    target = f"{owner}.o"
        target = f"{folder.name}/"
    return None
