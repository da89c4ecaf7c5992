"""What gdb needs beside a vmlinux: the kernel's scripts, and the source as it was compiled."""

from pathlib import Path

from netvet.kernel.apply import Overlay
from netvet.kernel.tree import Blob, read_blob, write_blob

_SCRIPTS = "scripts/gdb"


def keep_for_gdb(objects: Path, overlay: Overlay, into: Path) -> None:
    """After `make scripts_gdb`. A link could bring a user's file out of the sandbox."""
    source = objects.parent
    files = {"vmlinux-gdb.py": source / _SCRIPTS / "vmlinux-gdb.py"}
    for root in (source, objects):
        found = (path for path in root.glob(f"{_SCRIPTS}/linux/*.py") if not path.is_symlink())
        files |= {f"{_SCRIPTS}/linux/{path.name}": path for path in found}
    for name, path in files.items():
        write_blob(into / name, Blob((read_blob(path) or Blob(b"")).data))
    # The build tree has the other files, but will hold another series' version of these.
    for name, blob in overlay.items():
        if blob and name.endswith((".c", ".h", ".S")):
            write_blob(into / name, Blob(blob.data))
    (into / "source-folder").write_text(str(source), errors="surrogateescape")
