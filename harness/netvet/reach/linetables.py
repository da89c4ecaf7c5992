"""Where each source line's code is, from the line tables of a vmlinux."""

import os
import re
import tempfile
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from elftools.dwarf.dwarfinfo import DebugSectionDescriptor
from elftools.elf.elffile import ELFFile

from netvet.host.process import run

_ROW = re.compile(r"^\S+ +(\d+) +(0x[0-9a-f]+|0)(?: +\d+)? *(x?)$", re.MULTILINE)


class Row(NamedTuple):
    address: int
    starts: bool
    """A statement starts here. Otherwise this is just one of the line's instructions."""


#: line -> its rows, from every place that it was inlined into
Rows = dict[int, list[Row]]


class LineTables:
    """There is one for each object. Printing them all would take readelf seconds and 200 MB, so it
    is given only those that name a file which is asked for."""

    def __init__(self, vmlinux: Path) -> None:
        self._vmlinux = vmlinux

    def read(self, files: Collection[str], *, neighbours: bool = False) -> dict[str, Rows]:
        """With `neighbours`, also the other files that have code in the same objects."""
        found: dict[str, Rows] = {file: {} for file in files}
        for unit in self._listing(files).split("\nCU: ")[1:]:
            for file, text in _blocks(unit):
                if neighbours or file in found:
                    rows = found.setdefault(file, {})
                    for line, address, starts in _ROW.findall(text):
                        rows.setdefault(int(line), []).append(Row(int(address, 16), bool(starts)))
        return found

    @cached_property
    def _sections(self) -> tuple[bytes, bytes]:
        """The tables, and the names that they refer to by offset."""
        with self._vmlinux.open("rb") as file:
            dwarf = ELFFile(file).get_dwarf_info()
        return _content(dwarf.debug_line_sec), _content(dwarf.debug_line_str_sec)

    def _listing(self, files: Collection[str]) -> str:
        tables, strings = self._sections
        # DWARF 5 refers to a name, and earlier versions spell it out.
        names = {os.fsencode(PurePosixPath(file).name) + b"\0" for file in files}
        offsets = (at.start() for name in names for at in re.finditer(re.escape(name), strings))
        signs = names | {offset.to_bytes(4, "little") for offset in offsets}
        chosen, at = [], 0
        while at < len(tables):
            end = at + 4 + _number(tables[at : at + 4])
            length = at + (8 if _number(tables[at + 4 : at + 6]) >= 5 else 6)
            header = tables[at : length + 4 + _number(tables[length : length + 4])]
            if any(sign in header for sign in signs):
                chosen.append(tables[at:end])
            at = end
        if not chosen:
            return ""
        with tempfile.TemporaryDirectory(prefix="netvet-") as name:
            Path(name, "tables").write_bytes(b"".join(chosen))
            Path(name, "strings").write_bytes(strings)
            wrap = ["-I", "binary", "-O", "elf64-little", "--rename-section=.data=.debug_line"]
            run(
                ["objcopy", *wrap, "--add-section=.debug_line_str=strings", "tables"],
                cwd=Path(name),
            )
            return run(["readelf", "--wide", "--debug-dump=decodedline", f"{name}/tables"])


def _content(section: DebugSectionDescriptor | None) -> bytes:
    if section is None:
        return b""
    section.stream.seek(0)
    return section.stream.read()


def _number(field: bytes) -> int:
    return int.from_bytes(field, "little")


def source_path(name: str) -> str:
    """The kernel is compiled in a folder just below the top of its source."""
    return os.path.normpath(name).removeprefix("../")


def _blocks(unit: str) -> Iterator[tuple[str, str]]:
    """Each run of rows in one object's listing, with its file."""
    name, _, rest = unit.partition("\n")
    blocks = [block.lstrip("\n").partition("\n") for block in rest.partition("\n")[2].split("\n\n")]
    headings = dict.fromkeys([name, *(first for first, _, _ in blocks if first.endswith(":"))])
    paths = {heading: source_path(heading.removesuffix(":")) for heading in headings}
    by_name = {path.rpartition("/")[2]: path for path in reversed(paths.values())}
    for first, _, rows in blocks:
        if first in paths:
            yield paths[first], rows
        else:  # Code starts in the object's first file, which the rows name without its folder.
            yield by_name.get(first.partition(" ")[0], ""), f"{first}\n{rows}"
