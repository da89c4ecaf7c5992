"""What binutils can tell of a vmlinux: its functions, their code, and their source."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from elftools.elf.elffile import ELFFile

from netvet.host.arch import ARM64, X86_64
from netvet.host.process import run
from netvet.reach.linetables import LineTables, Rows, source_path

#: What depends on where the linker put things, in objdump's text.
_PLACEMENT = (
    re.compile(r"0x(?:[0-9a-f]+(?=\(%rip)|(?:ffffffff8|7)[0-9a-f]{7}\b)"),  # the address of data
    re.compile(r"\.\d+(?=[+>])"),  # the number of a function's copy or of a local static
)
_DATA = re.compile(r"# <([^+\n]*)\+(0x\w+)>")
_PADDING = re.compile(r"\s*(nop|int3|xchg +%ax,%ax|(data16 |cs )+nop|\.\.\.|$)")
#: Functions closer than this are disassembled in one go, up to the second size.
_GAP, _SPAN = 1 << 17, 1 << 20


class Symbol(NamedTuple):
    address: int
    size: int
    name: str

    @property
    def function(self) -> str:
        """Without what gcc adds to the name of a part or a copy, such as `.cold`."""
        return self.name.partition(".")[0]


class Binary:
    def __init__(self, vmlinux: Path) -> None:
        self._vmlinux = vmlinux
        self._tables = LineTables(vmlinux)
        self._rows: dict[str, Rows] = {}
        self._code: dict[str, set[int]] = {}
        self._disassembled: set[Symbol] = set()

    @cached_property
    def _listing(self) -> str:
        return run(["nm", "-nS", self._vmlinux])

    @cached_property
    def _objdump(self) -> str:
        """The other binutils read any architecture's files."""
        with self._vmlinux.open("rb") as file:
            is_arm64 = ELFFile(file)["e_machine"] == "EM_AARCH64"
        return f"{(ARM64 if is_arm64 else X86_64).prefix}objdump"

    @cached_property
    def sizes(self) -> dict[str, int]:
        listed = re.findall(r"(?m)^\w+ (\w+) . (\S+)$", self._listing)
        return {name: int(size, 16) for size, name in listed}

    def _if_named(self, data: re.Match[str]) -> str:
        """For data without a name, such as a string, objdump gives the nearest one."""
        return data[0] if int(data[2], 16) < self.sizes.get(data[1], 0) else ""

    @cached_property
    def symbols(self) -> list[Symbol]:
        """The functions, by address."""
        listed = re.findall(r"(?m)^(\w+) (\w+) [tTW] (\S+)$", self._listing)
        return [Symbol(int(address, 16), int(size, 16), name) for address, size, name in listed]

    def named(self, function: str) -> list[Symbol]:
        return self._by_function.get(function, [])

    @cached_property
    def _by_function(self) -> dict[str, list[Symbol]]:
        found: dict[str, list[Symbol]] = {}
        for symbol in self.symbols:
            found.setdefault(symbol.function, []).append(symbol)
        return found

    def symbol_at(self, address: int) -> Symbol | None:
        at = bisect_right(self.symbols, address, key=lambda symbol: symbol.address) - 1
        inside = at >= 0 and address < self.symbols[at].address + self.symbols[at].size
        return self.symbols[at] if inside else None

    def load(self, files: Collection[str]) -> None:
        """Quicker than asking for their rows one by one."""
        if missing := set(files) - self._rows.keys():
            found = self._tables.read(missing, neighbours=self._by_clang)
            if self._by_clang:
                self._add_inlined_calls(found, missing)
            for file in missing:
                # The linker leaves the rows of code that it discarded.
                rows = found[file].items()
                kept = {n: [r for r in row if self.symbol_at(r.address)] for n, row in rows}
                self._rows[file] = {line: row for line, row in kept.items() if row}

    @cached_property
    def _by_clang(self) -> bool:
        with self._vmlinux.open("rb") as file:
            comment = ELFFile(file).get_section_by_name(".comment")
            return bool(comment and b"clang version" in comment.data())

    def _add_inlined_calls(self, found: dict[str, Rows], files: Collection[str]) -> None:
        """clang gives a call that it inlines no row, so the call gets those of what it calls."""
        # Line 0 is for code that was merged or moved, and proves nothing.
        rows = [row for each in found.values() for line in each if line for row in each[line]]
        own = (row for file in files for each in found[file].values() for row in each)
        holders = {self.symbol_at(row.address) for row in own} - {None}
        rows = [row for row in rows if self.symbol_at(row.address) in holders]
        places = self.lines_at(sorted({row.address for row in rows}))
        for row in rows:
            for file, line in places.get(row.address, ()):
                if file in files:
                    found[file].setdefault(line, []).append(row)

    def rows(self, file: str) -> Rows:
        self.load([file])
        return self._rows[file]

    def files_of(self, symbols: Iterable[Symbol]) -> set[str]:
        places = self.lines_at([symbol.address for symbol in symbols]).values()
        return {file for lines in places for file, line in lines if line}

    def lines_at(self, addresses: Sequence[int]) -> dict[int, set[tuple[str, int]]]:
        """The line of each, and the lines that it was inlined into."""
        if not addresses:
            return {}
        asked = "".join(f"{address:#x}\n" for address in addresses).encode()
        said = run(["addr2line", "-a", "-i", "-e", self._vmlinux], stdin=asked)
        blocks = re.split(r"(?m)^0x\w+$", said)[1:]
        return {
            address: {(source_path(f), int(n)) for f, n in re.findall(r"(?m)^(.*):(\d+)", block)}
            for address, block in zip(addresses, blocks, strict=True)
        }

    def altered(self, symbols: Iterable[Symbol], other: "Binary") -> set[Symbol]:
        """Those whose instructions differ in the other kernel, wherever they and their data lie."""
        ours = set(symbols)
        functions = {symbol.function for symbol in ours}
        for binary in (self, other):
            binary._disassemble({each for name in functions for each in binary.named(name)})
        return {each for each in ours if self._code.get(each.name) != other._code.get(each.name)}

    def _disassemble(self, symbols: set[Symbol]) -> None:
        spans: list[list[int]] = []
        for address, size, _ in sorted(symbols - self._disassembled):
            if not spans or address - spans[-1][1] > _GAP or address - spans[-1][0] > _SPAN:
                spans.append([address, address])
            spans[-1][1] = max(spans[-1][1], address + size)
        self._disassembled |= symbols
        names = {symbol.name for symbol in symbols}
        with ThreadPoolExecutor() as pool:
            for functions in pool.map(self._functions_in, spans):
                for name, code in functions:
                    if name in names:
                        self._code.setdefault(name, set()).add(code)

    def _functions_in(self, span: list[int]) -> list[tuple[str, int]]:
        """Each one's name, and a hash of its instructions."""
        bounds = [f"--start-address={span[0]}", f"--stop-address={span[1]}"]
        text = run(
            [self._objdump, "-d", "--no-show-raw-insn", "--no-addresses", *bounds, self._vmlinux]
        )
        found = []
        for part in text.split("\n\n<")[1:]:
            name, _, code = part.partition("\n\n")[0].partition(">:\n")
            code = _DATA.sub(self._if_named, code)
            for pattern in _PLACEMENT:
                code = pattern.sub("", code)
            lines = code.replace("-(", "(").split("\n")
            while lines and _PADDING.match(lines[-1]):
                lines.pop()
            found.append((name, hash(tuple(line.rstrip() for line in lines))))
        return found
