"""The shape of a C file, read without the preprocessor: its definitions, statements and #ifs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

_TOKEN = re.compile(
    r"""(?P<comment>/\*.*?(?:\*/|\Z)|//(?:\\\n|[^\n])*)|(?P<joined>\\\r?\n)|(?P<newline>\n)"""
    r"""|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\w+|->|[-+=!<>&|]=|\+\+|--|&&|\|\||\S""",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r"__(attribute__|acquires?|releases?|must_hold|cond_\w+|aligned|section)")
#: The name in the declaration of a pointer to a function, or of a table of them.
_POINTER = re.compile(r"[\w *]+\( \*[\w *]*? (\w+) [)\[]")
JUMPS = ("goto", "return", "break", "continue")


class Token(NamedTuple):
    text: str
    line: int


@dataclass(frozen=True)
class Statement:
    kind: Literal["plain", "guard", "label", "declaration", "frame"]
    """A guard is the head of an `if` or a loop. A frame is a brace, an `else` or a `do`."""
    tokens: Sequence[Token]

    @property
    def lines(self) -> range:
        return range(self.tokens[0].line, self.tokens[-1].line + 1)


@dataclass(frozen=True)
class Definition:
    """Something at file scope. `other` is a prototype or the like, which defines nothing."""

    kind: Literal["function", "macro", "type", "data", "other"]
    name: str
    tokens: Sequence[Token]
    statements: Sequence[Statement] = ()

    @property
    def lines(self) -> range:
        return range(self.tokens[0].line, self.tokens[-1].line + 1)


@dataclass(frozen=True)
class Branch:
    """From an `#if`, `#elif` or `#else` up to the next directive of the same conditional."""

    lines: range
    directive: str
    conditional: int
    """The line of its `#if`."""


@dataclass
class Outline:
    code: dict[int, list[str]] = field(default_factory=dict)
    """Each line's tokens. Blank lines and comments have none."""
    definitions: list[Definition] = field(default_factory=list)
    branches: list[Branch] = field(default_factory=list)

    def definition_at(self, line: int) -> Definition | None:
        """The innermost, as a macro may be defined inside a function or a type."""
        around = (each for each in self.definitions if line in each.lines)
        return min(around, key=lambda each: len(each.lines), default=None)

    def branches_at(self, line: int) -> list[Branch]:
        """The outermost first."""
        return sorted((b for b in self.branches if line in b.lines), key=lambda b: b.lines.start)


def outline(text: str) -> Outline:
    found = Outline()
    pending: list[Token] = []
    depth = 0
    #: For each open conditional: its first line, its latest directive, and the depth before it.
    opened: list[tuple[int, list[Token], int]] = []
    for tokens in _logical_lines(text):
        for token in tokens:
            found.code.setdefault(token.line, []).append(token.text)
        if tokens[0].text != "#":
            for token in tokens:
                pending.append(token)
                depth = max(depth + (token.text == "{") - (token.text == "}"), 0)
                if not depth and token.text in ";}" and (whole := _definition(pending)):
                    found.definitions.append(whole)
                    pending = []
            continue
        word, line = tokens[1].text if tokens[1:] else "", tokens[0].line
        if word == "define" and tokens[2:]:
            found.definitions.append(Definition("macro", tokens[2].text, tokens))
        elif word.startswith("if"):
            opened.append((line, tokens, depth))
        elif word.startswith(("el", "endif")) and opened:
            first, directive, before = opened.pop()
            start = directive[0].line
            spelt = text.split("\n", start)[start - 1].strip()
            found.branches.append(Branch(range(start, line), spelt, first))
            if word != "endif":  # Each branch may open the same brace.
                opened.append((first, tokens, before))
                depth = before
    return found


def _logical_lines(text: str) -> Iterator[list[Token]]:
    line = 1
    tokens: list[Token] = []
    for match in _TOKEN.finditer(text):
        if match.lastgroup is None:
            tokens.append(Token(match[0], line))
        elif match.lastgroup == "newline" and tokens:
            yield tokens
            tokens = []
        line += match[0].count("\n")
    if tokens:
        yield tokens


def _outermost(tokens: Sequence[Token]) -> list[int]:
    """The positions of the tokens that are within no bracket, the brackets themselves included."""
    depth, found = 0, []
    for at, token in enumerate(tokens):
        depth -= token.text in (")", "]", "}")
        if depth <= 0:
            found.append(at)
        depth += token.text in ("(", "[", "{")
    return found


def _definition(tokens: Sequence[Token]) -> Definition | None:
    """None if more is to come, as after the closing brace of a struct."""
    places = _outermost(tokens)
    words = [tokens[at].text for at in places]
    calls = [
        at
        for at, after in zip(places, words[1:], strict=False)
        if after == "(" and tokens[at].text.isidentifier() and not _ATTRIBUTE.match(tokens[at].text)
    ]
    body = words.index("{") if "{" in words else None
    if body and words[body - 1] == ")" and "=" not in words and calls:
        name = tokens[calls[-1]].text
        # Such as SYSCALL_DEFINE3(read, ...).
        name = tokens[calls[-1] + 2].text if name.isupper() else name
        return Definition("function", name, tokens, list(_statements(tokens[places[body] :])))
    if words[-1] != ";":
        return None
    if pointer := _POINTER.match(" ".join(token.text for token in tokens)):
        return Definition("type" if words[0] == "typedef" else "data", pointer[1], tokens)
    maker = tokens[calls[0]].text if calls else ""
    if maker.startswith("DEFINE_") or (
        maker.isupper() and words[0] == "static" and words[1] == maker
    ):
        # Such as DEFINE_TIMER(name, ...), or DEFINE_PER_CPU(type, name).
        inside = [token.text for token in tokens[calls[0] + 2 :]]
        at = inside.index(",") + 1 if "PER_CPU" in maker and "," in inside else 0
        return Definition("data", inside[at], tokens)
    if "=" in words:
        names = [word for word in words[: words.index("=")] if word.isidentifier()]
        # What follows the name, such as __read_mostly, starts with two underscores.
        plain = [word for word in names if not word.startswith("__")] or names or [""]
        return Definition("data", plain[-1], tokens)
    names = [word for word in words if word.isidentifier() and not word.startswith("__")]
    if body is not None or words[0] == "typedef":
        return Definition("type", names[-1] if names else "", tokens)
    if calls or not names or words[0] == "extern" or words[-3:-2] == ["struct"]:
        return Definition("other", "", tokens)
    return Definition("data", names[-1], tokens)


def _statements(body: Sequence[Token]) -> Iterator[Statement]:
    start = depth = 0
    for at, (text, _) in enumerate(body):
        first = body[start].text
        if at == start and text in ("{", "}", "else", "do", ";"):
            yield Statement("frame", body[at : at + 1])
            start = at + 1
            continue
        depth += (text in ("(", "[", "{")) - (text in (")", "]", "}"))
        if depth > 0:
            continue
        after = body[at + 1].text if at + 1 < len(body) else ""
        called = body[start + 1 : start + 2] and body[start + 1].text == "(" and first not in JUMPS
        tokens = body[start : at + 1]
        if text == ";":
            yield Statement("declaration" if _declares(tokens) else "plain", tokens)
        elif text == ":" and (at == start + 1 or first == "case"):
            yield Statement("label", tokens)
        elif text == ")" and called and (first in ("if", "for", "while") or _starts(after)):
            yield Statement("guard", tokens)
        else:
            continue
        start, depth = at + 1, 0


def _starts(word: str) -> bool:
    """Whether a statement can start with it, which makes the call before it a loop's macro."""
    return word == "{" or word.isidentifier()


def _declares(tokens: Sequence[Token]) -> bool:
    """With no initial value, so that there is nothing to run."""
    first, second = tokens[0].text, tokens[1].text
    typed = first.isidentifier() and first not in (*JUMPS, "asm", "__asm__")
    return typed and (second.isidentifier() or second == "*") and all(t.text != "=" for t in tokens)
