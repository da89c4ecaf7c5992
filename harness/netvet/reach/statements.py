"""The instructions that show that a line of a function has run.

An optimiser moves instructions out of the branch that they belong to, and drops or merges others.
gcc's marks for the starts of statements are not moved, so they are trusted first.
"""

from dataclasses import dataclass

from netvet.kernel.outline import Definition, Statement
from netvet.reach.linetables import Rows

#: A line has run if at least one address of each set has.
Proof = tuple[frozenset[int], ...]
NEVER: Proof = (frozenset(),)


@dataclass(frozen=True)
class Body:
    function: Definition
    rows: Rows
    """Those of its file."""

    def statement_at(self, line: int) -> Statement | None:
        """The first on the line that does something."""
        doing = (s for s in self.function.statements if s.kind in ("plain", "guard"))
        return next((statement for statement in doing if line in statement.lines), None)

    def proof(self, line: int) -> Proof | None:
        """None if the line is part of no statement that has machine code."""
        statement = self.statement_at(line)
        if statement is None or not (start := self._start(statement)):
            return None
        before = self._before(statement)
        # A later line of a condition may be cut short.
        own = self._addresses(range(line, line + 1)) if line > statement.lines.start else None
        return tuple(each for each in (start, own, before and self._start(before)) if each)

    def inferred(self, line: int) -> Proof | None:
        """For a label, or a statement such as a `goto` that left no instruction of its own."""
        statements = list(self.function.statements)
        if statement := self.statement_at(line):
            before = self._before(statement)
            while before and not self._start(before):
                before = self._before(before)
            if before:
                return (self._start(before),)
            # Declarations that open the function run whenever it does.
            first = all(s.kind != "guard" for s in statements[: statements.index(statement)])
            return (self.anywhere,) if first else NEVER
        for at, label in enumerate(statements):
            if label.kind == "label" and line in label.lines:
                following = (s for s in statements[at:] if s.kind in ("plain", "guard"))
                start = self._start(next(following, label))
                return (start,) if start else None
        return None

    @property
    def anywhere(self) -> frozenset[int]:
        """One of these runs if the function does, inlined or not."""
        return self._addresses(self.function.lines, starts=True) or self._addresses(
            self.function.lines
        )

    def _addresses(self, lines: range, *, starts: bool = False) -> frozenset[int]:
        rows = (row for line in lines for row in self.rows.get(line, ()))
        return frozenset(row.address for row in rows if row.starts or not starts)

    def _start(self, statement: Statement) -> frozenset[int]:
        lines = statement.lines
        return self._addresses(lines[:1], starts=True) or self._addresses(lines)

    def _before(self, statement: Statement) -> Statement | None:
        """The one that always runs just before it, if its block has one."""
        earlier = list(self.function.statements[: self.function.statements.index(statement)])
        while earlier and earlier[-1].kind == "declaration":
            earlier.pop()
        if len(earlier) < 2 or earlier[-1].kind != "plain":
            return None
        conditional = earlier[-2].kind == "guard" or earlier[-2].tokens[0].text == "else"
        return None if conditional else earlier[-1]
