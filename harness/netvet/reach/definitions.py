"""The functions that stand for a changed macro, type or constant, which has no code of its own."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import pairwise

from netvet.kernel.outline import Definition
from netvet.reach.binary import Binary, Symbol
from netvet.reach.changes import Version

#: Says too little of a type to find its users by.
_COMMON = re.compile(
    r"struct|union|enum|typedef|const|static|volatile|(un)?signed|void|bool|char|short|int|long"
    r"|_*[us]\d+|__\w+"
)
#: Of a statement, which the first `;` of a `for` is not, or of a function.
_END = re.compile(r"(?m)[;{]\s*(?:/[*/].*)?$|^}")


class Users:
    """On one side. `changed` are its changed files, `edited` the functions changed in them."""

    def __init__(
        self,
        binary: Binary,
        other: Binary,
        read: Callable[[str], str],
        changed: Sequence[Version],
        edited: set[str],
    ) -> None:
        self._binary = binary
        self._other = other
        self._read = read
        self._changed = changed
        self._edited = edited
        self._words: dict[str, dict[Symbol, set[str]]] = {}

    def of(self, version: Version, definition: Definition, line: int, *, new: bool) -> set[Symbol]:
        """One of them must run. It is `new` if the other side does not have it."""
        words = version.outline.code[line]
        if definition.kind == "data" and (hooks := self._hooks(version, definition, words)):
            return hooks
        names, tables = self._dependents(version, definition)
        header = not version.path.endswith(".c")
        private = not header and (
            definition.kind != "data" or definition.tokens[0].text == "static"
        )
        near = [version.path] if private else [each.path for each in self._changed]
        # A variable's value or a string is not among the instructions, and alters none of them.
        text = any(word.startswith('"') for word in words)
        found = self._mentioning(near, names if text else tables)
        if definition.kind == "data":
            return found
        users = self._mentioning(self._files_of_altered if header else near, names)
        found |= self._altered(users)
        # Only changed lines use a new macro's value.
        if found or (new and definition.kind == "macro" and definition.tokens[3:]):
            return found
        # It may reach its users through the macros and inline functions of unchanged headers.
        if header:
            return self._altered_anywhere - self._explained
        return set() if users else self._altered(self._words_in(version.path)) - self._explained

    def _hooks(self, version: Version, table: Definition, words: Sequence[str]) -> set[Symbol]:
        """What a line such as `.ndo_open = veth_open` changes is who gets called."""
        values = words[words.index("=") :] if "=" in words else words
        names = {word for at, word in pairwise(["", *values]) if at not in (".", "->", "struct")}
        found = {each for name in names - {table.name} for each in self._binary.named(name)}
        # Other files may have static functions of the same name.
        return found.intersection(self._words_in(version.path)) or found

    def _dependents(self, version: Version, definition: Definition) -> tuple[set[str], set[str]]:
        """The names that it gives and those defined in terms of them; and of all, the variables."""
        near = [version] if version.path.endswith(".c") else self._changed
        others = [each for file in near for each in file.outline.definitions]
        names: set[str] = set()
        tables: set[str] = set()
        pending = [definition]
        for one in pending:
            given = _names(one) - names
            names |= given
            tables |= given if one.kind == "data" else set()
            # A type's members are too common as words to follow further than its own name.
            followed = given if one.kind != "type" or _is_enum(one) else {one.name}
            pending += [
                each
                for each in others
                if each.kind in ("macro", "type", "data") and each not in pending
                if one.kind != "type" or each.kind != "data" or _is_enum(one)
                if any(token.text in followed for token in each.tokens)
            ]
        return names, tables

    def _mentioning(self, files: Iterable[str], names: set[str]) -> set[Symbol]:
        return {
            symbol
            for file in files
            for symbol, words in (self._words_in(file) if names else {}).items()
            if not names.isdisjoint(words)
        }

    def _words_in(self, file: str) -> dict[Symbol, set[str]]:
        """The words of those of the file's statements that each function was compiled from."""
        if file not in self._words:
            found = self._words[file] = {}
            rows = self._binary.rows(file)
            lines = self._read(file).split("\n") if rows else []
            for number, places in rows.items():
                statement = _END.split("\n".join(lines[number - 1 : number + 9]))[0]
                words = set(re.findall(r"\w+", statement))
                for symbol in {self._binary.symbol_at(row.address) for row in places}:
                    assert symbol
                    found.setdefault(symbol, set()).update(words)
        return self._words[file]

    def _altered(self, symbols: Iterable[Symbol]) -> set[Symbol]:
        return self._binary.altered(symbols, self._other)

    @cached_property
    def _altered_anywhere(self) -> set[Symbol]:
        return self._altered(self._binary.symbols)

    @cached_property
    def _files_of_altered(self) -> set[str]:
        files = self._binary.files_of(self._altered_anywhere)
        files |= {version.path for version in self._changed}
        self._binary.load(files)
        return files

    @cached_property
    def _explained(self) -> set[Symbol | None]:
        """The functions in which a changed line was compiled."""
        return {
            self._binary.symbol_at(row.address)
            for version in self._changed
            for each in version.outline.definitions
            if each.kind == "function" and each.name in self._edited
            for line in each.lines
            for row in self._binary.rows(version.path).get(line, ())
        }


def _is_enum(definition: Definition) -> bool:
    return any(token.text == "enum" for token in definition.tokens[:2])


def _names(definition: Definition) -> set[str]:
    """A type's are its members too, as code may use those and never name the type."""
    if definition.kind != "type":
        return {definition.name}
    tokens = definition.tokens
    members = {
        token.text
        for token, after in pairwise(tokens)
        if after.text in ";,:[=)}" or after.text.startswith("__")
    }
    return {w for w in (*members, definition.name) if w.isidentifier() and not _COMMON.fullmatch(w)}
