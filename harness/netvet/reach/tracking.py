"""Before any guest boots: what would show, for each changed line, that it has run."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial

from netvet.kernel.outline import Branch, Definition
from netvet.model.footprint import Watchlist
from netvet.model.kernel import Kernel
from netvet.model.reach import DiffLine, Place
from netvet.model.trial import Side
from netvet.reach.binary import Binary
from netvet.reach.changes import ChangedFile, Version, compare
from netvet.reach.definitions import Users
from netvet.reach.statements import NEVER, Body, Proof

#: A file's content on one side, or None if it is not there.
Reader = Callable[[str], bytes | None]

_SOURCES = (".c", ".h", ".S")
_SIDES: tuple[Side, ...] = ("base", "patched")
#: A word that a stub may have. It names no variable and calls nothing.
_CONSTANT = re.compile(r"\W+|\d\w*|[A-Z_\d]+|return|true|false|do|while|void")


@dataclass(frozen=True)
class Tracked:
    """A changed line that has machine code."""

    place: Place
    proof: Proof
    decisive: bool = True
    """Its having run is enough for its hunk."""


@dataclass(frozen=True)
class LeftOut:
    """A changed line under an #if that is off."""

    place: Place
    directive: str
    stub: bool
    """It only stands in for changed code that is compiled, so no config could test both."""


@dataclass
class TrackedHunk:
    file: str
    lines: list[DiffLine]
    parts: list[list[Tracked]] = field(default_factory=list)
    """One for each function or definition, as one's having run says nothing of its neighbour."""
    left_out: list[LeftOut] = field(default_factory=list)


@dataclass(frozen=True)
class Tracking:
    hunks: Sequence[TrackedHunk]
    watchlists: Mapping[Side, Watchlist]
    """Empty if no changed line has code."""
    confined_to: frozenset[str] = frozenset()
    """Functions of which one must run for the change to matter. Empty if there are no such: it
    changes data, a type or a macro."""
    starts: Mapping[Side, Mapping[int, str]] = field(default_factory=dict)
    """Where each of the kernel's functions starts."""


def track(
    kernels: Mapping[Side, Kernel],
    readers: Mapping[Side, Reader],
    paths: Sequence[str],
    *,
    only_with_code: bool = False,
) -> Tracking:
    """`only_with_code` passes over files with no code in either kernel, for a whole tree's diff."""
    paths = [path for path in paths if path.endswith(_SOURCES)]
    if not paths:
        return Tracking((), {})
    binaries = {side: Binary(kernels[side].vmlinux) for side in _SIDES}
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda binary: binary.load(paths), binaries.values()))
    if only_with_code:
        paths = [path for path in paths if any(each.rows(path) for each in binaries.values())]
    before, after = (
        {path: text for path in paths if (text := readers[side](path)) is not None}
        for side in _SIDES
    )
    files = compare(before, after)
    tracker = _Tracker(kernels["patched"], binaries, readers, files)
    hunks = [tracker.hunk(file, lines) for file in files for lines in file.hunks]
    watched: dict[Side, set[int]] = {side: set() for side in _SIDES}
    for line in (line for hunk in hunks for part in hunk.parts for line in part):
        watched[line.place.side].update(*(each for sign in line.proof for each in sign))
    if not any(watched.values()):
        return Tracking(hunks, {})
    # Both sides get the plugin, or its cost would show as a difference between the kernels.
    holders = (binaries[side].symbol_at(at) for side in _SIDES for at in watched[side])
    functions = sorted({symbol.function for symbol in holders if symbol})
    watchlists = {
        side: _watchlist(binaries[side], watched[side], functions)
        for side in _SIDES
        if binaries[side].symbols
    }
    on_base = _holders(files, binaries["base"])
    confined = frozenset(on_base and {*functions, *on_base})
    starts = {side: {s.address: s.function for s in binaries[side].symbols} for side in _SIDES}
    return Tracking(hunks, watchlists, confined, starts)


def _holders(files: Sequence[ChangedFile], base: Binary) -> set[str]:
    """The changed functions, and those that the base inlines them into, as the series may not.

    Empty if anything else has changed, or a function that leaves no code in the base.
    """
    found = set()
    for file in files:
        changed = [line.definition for hunk in file.hunks for line in _lines(file, hunk)]
        if not all(each and each.kind == "function" for each in changed):
            return set()
        version = file.versions["base"]
        for name in {each.name for each in changed if each}:
            olds = [each for each in version.outline.definitions if each.name == name]
            code = [at for old in olds for at in Body(old, base.rows(version.path)).anywhere]
            if olds and not code:
                return set()
            found |= {name, *(symbol.function for symbol in map(base.symbol_at, code) if symbol)}
    return found


def _watchlist(binary: Binary, addresses: set[int], functions: Sequence[str]) -> Watchlist:
    symbols = (symbol for function in functions for symbol in binary.named(function))
    spans = {name: range(address, address + size) for address, size, name in symbols}
    return Watchlist(binary.symbols[0].address, tuple(sorted(addresses)), spans)


@dataclass(frozen=True, eq=False)
class _Line:
    side: Side
    version: Version
    number: int
    definition: Definition | None

    @property
    def name(self) -> str:
        return self.definition.name if self.definition else ""

    @property
    def place(self) -> Place:
        return Place(file=self.version.path, line=self.number, function=self.name, side=self.side)


class _Tracker:
    def __init__(
        self,
        patched: Kernel,
        binaries: Mapping[Side, Binary],
        readers: Mapping[Side, Reader],
        files: Sequence[ChangedFile],
    ) -> None:
        self._patched = patched
        self._binaries = binaries
        self._bodies: dict[int, Body] = {}
        self._other = dict(zip(_SIDES, (binaries["patched"], binaries["base"]), strict=True))
        edited = {line.name for f in files for hunk in f.hunks for line in _lines(f, hunk)}
        before, after = (
            {each.name for file in files for each in file.versions[side].outline.definitions}
            for side in _SIDES
        )
        self._lasting = before & after
        self._users = {
            side: Users(
                binaries[side],
                self._other[side],
                partial(_text, readers[side]),
                [file.versions[side] for file in files],
                edited,
            )
            for side in _SIDES
        }

    def hunk(self, file: ChangedFile, diff: list[DiffLine]) -> TrackedHunk:
        path = file.versions["patched"].path
        hunk = TrackedHunk(path, diff)
        if path in self._patched.not_compiled or not self._in_kernel(file):
            return hunk
        parts: dict[str, list[_Line]] = {}
        for line in self._with_switched_on(file, diff):
            if not (off := self._switched_off(file, line)):
                parts.setdefault(line.name, []).append(line)
            elif line.side == "patched" or off.directive.split()[:2] != ["#if", "0"]:
                stub = self._is_stub(file, line, off)
                hunk.left_out.append(LeftOut(line.place, off.directive, stub))
        hunk.parts += filter(None, map(self._part, parts.values()))
        return hunk

    def _with_switched_on(self, file: ChangedFile, diff: list[DiffLine]) -> Iterator[_Line]:
        """The changed lines. An #if that is edited or removed gives way to what it now lets in."""
        base, patched = (file.versions[side] for side in _SIDES)
        before, after = (self._binaries[side].rows(file.versions[side].path) for side in _SIDES)
        removed = {line.number for line in diff if line.kind == "removed"}
        replaced = set()
        for branch in base.outline.branches:
            if (
                removed & {branch.conditional, branch.lines.start}
                and not before.keys() & branch.lines
            ):
                for number in filter(None, map(file.on_patched, branch.lines[1:])):
                    line = _Line("patched", patched, number, patched.outline.definition_at(number))
                    if number in patched.outline.code and not self._switched_off(file, line):
                        replaced.add(("base", branch.lines.start))
                        yield from [line] * (number in after or not self._body(line))
        yield from (line for line in _lines(file, diff) if (line.side, line.number) not in replaced)

    def _in_kernel(self, file: ChangedFile) -> bool:
        """A deleted file is known by its code alone, and so is one of the build's own tools."""
        path, gone = file.versions["base"].path, not file.versions["patched"].text
        outside = path.startswith(("tools/", "Documentation/", "samples/", "scripts/"))
        return bool(self._binaries["base"].rows(path)) or not (gone or outside)

    def _part(self, lines: Sequence[_Line]) -> list[Tracked]:
        direct = {line: proof for line in lines if (proof := self._proof(line))}
        found = [Tracked(line.place, proof) for line, proof in direct.items()]
        if found and all(line.side == "base" for line in direct):
            return self._removal(lines, direct)
        return found or [tracked for line in lines for tracked in self._indirect(line)]

    def _removal(self, lines: Sequence[_Line], direct: Mapping[_Line, Proof]) -> list[Tracked]:
        """Removing a check changes only what happens when it is met, so its `if` is not enough."""
        found = []
        for line in lines:
            body = self._body(line)
            statement = body and body.statement_at(line.number)
            if proof := direct.get(line) or (body and statement and body.inferred(line.number)):
                check = bool(statement and statement.tokens[0].text == "if")
                found.append(Tracked(line.place, proof, decisive=not check))
        if not any(line.decisive for line in found):
            return [replace(line, decisive=True) for line in found]
        return found

    def _body(self, line: _Line) -> Body | None:
        if line.definition is None or line.definition.kind != "function":
            return None
        rows = self._binaries[line.side].rows(line.version.path)
        return self._bodies.setdefault(id(line.definition), Body(line.definition, rows))

    def _proof(self, line: _Line) -> Proof | None:
        if body := self._body(line):
            return body.proof(line.number)
        # Assembly, or a macro's use that makes a function.
        rows = self._binaries[line.side].rows(line.version.path).get(line.number)
        return ((frozenset(row.address for row in rows),),) if rows else None

    def _indirect(self, line: _Line) -> Iterator[Tracked]:
        """For a part in which no line has code of its own, though it may change some."""
        binary = self._binaries[line.side]
        if body := self._body(line):
            symbols = {symbol for at in body.anywhere if (symbol := binary.symbol_at(at))}
            statement = body.statement_at(line.number)
            if statement or binary.altered(symbols, self._other[line.side]):
                yield Tracked(line.place, body.inferred(line.number))
        elif line.definition and line.definition.kind != "other":
            new = line.name not in self._lasting
            users = self._users[line.side].of(line.version, line.definition, line.number, new=new)
            # A part such as `.cold` stands for its whole function.
            users |= {e for user in users if "." in user.name for e in binary.named(user.function)}
            if users:
                place = line.place.model_copy(update={"function": min(e.function for e in users)})
                yield Tracked(place, ((frozenset(each.address for each in users),),))
            elif line.definition.kind == "data" and line.name in binary.sizes:
                yield Tracked(line.place, NEVER)

    def _switched_off(self, file: ChangedFile, line: _Line) -> Branch | None:
        around = line.version.outline.branches_at(line.number)
        return next((branch for branch in around if self._is_off(file, line.side, branch)), None)

    def _is_off(self, file: ChangedFile, side: Side, branch: Branch) -> bool:
        version = file.versions[side]
        if not self._binaries[side].rows(version.path).keys().isdisjoint(branch.lines):
            return False
        start = branch.lines.start if side == "patched" else file.on_patched(branch.lines.start)
        if start is not None:
            return start in self._patched.switched_off.get(file.versions["patched"].path, ())
        # The preprocessor was asked of the patched source only, from which this branch is gone.
        statements = (s for each in version.outline.definitions for s in each.statements)
        return any(s.kind == "plain" and s.lines.start in branch.lines for s in statements)

    def _is_stub(self, file: ChangedFile, line: _Line, off: Branch) -> bool:
        outline = line.version.outline
        twins = [
            branch
            for branch in outline.branches
            if branch.conditional == off.conditional and not self._is_off(file, line.side, branch)
        ]
        kind = "removed" if line.side == "base" else "added"
        changed = outline.code.keys() & {e.number for h in file.hunks for e in h if e.kind == kind}
        if not any(changed.intersection(twin.lines) for twin in twins):
            return False
        return not line.definition or _does_nothing(line.definition, off)


def _does_nothing(definition: Definition, branch: Branch) -> bool:
    if definition.kind == "macro":
        words = [token.text for token in definition.tokens[3:]]
        parameters = words[: words.index(")")] if words[:1] == ["("] and ")" in words else []
        return all(word in parameters or _CONSTANT.fullmatch(word) for word in words)
    return definition.kind != "data" and all(
        each.tokens[0].text == "return" and all(_CONSTANT.fullmatch(t.text) for t in each.tokens)
        for each in definition.statements
        if each.kind != "frame" and each.lines.start in branch.lines
    )


def _lines(file: ChangedFile, hunk: list[DiffLine]) -> Iterator[_Line]:
    for side, number in file.changed_code(hunk):
        version = file.versions[side]
        yield _Line(side, version, number, version.outline.definition_at(number))


def _text(read: Reader, path: str) -> str:
    return (read(path) or b"").decode(errors="replace")
