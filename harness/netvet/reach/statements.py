"""The instructions that show that a line of a function has run.

An optimiser moves instructions out of the branch that they belong to, and drops or merges others.
gcc's marks for the starts of statements are not moved, so they are trusted first. Yet a mark may
be lost, or fall on code that follows it, so the statements around it must bear it out.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from netvet.kernel.outline import JUMPS, Definition, Statement
from netvet.reach.linetables import Rows

#: It is seen if at least one address of each set has run.
Sign = tuple[frozenset[int], ...]
#: A line has run if any of these is seen.
Proof = tuple[Sign, ...]
NEVER: Proof = ((frozenset(),),)

#: How many later statements may speak for one whose own mark is lost.
_WITNESSES = 4
#: The bytes over which a test's own instructions are taken to be spread.
_TEST_LENGTH = 64


@dataclass(frozen=True)
class Body:
    function: Definition
    rows: Rows
    """Those of its file."""
    _starts: dict[int, frozenset[int]] = field(default_factory=dict)

    def statement_at(self, line: int) -> Statement | None:
        """The first on the line that does something."""
        at = self._index(line)
        return None if at is None else self._all[at]

    def proof(self, line: int) -> Proof | None:
        """None if the line is part of no statement that has machine code."""
        at = self._index(line)
        if at is None or not self._start(at):
            return None
        signs = [self._sign(at), *islice(self._witnesses(at), _WITNESSES)]
        if (before := self._before(at)) is not None and self._start(before):
            signs.append(self._sign(before))
        # A later line of a condition may be cut short.
        if line > self._all[at].lines.start and (own := self._addresses(range(line, line + 1))):
            return tuple((*sign, own) for sign in signs)
        return tuple(signs)

    def inferred(self, line: int) -> Proof:
        """For a line that left no instruction of its own. A label, an `else` or a declaration goes
        with the next statement, and a closing brace with the last."""
        doing = [n for n, each in enumerate(self._all) if _does(each)]
        later = [n for n in doing if self._all[n].lines[-1] >= line]
        own = [each.tokens[0].text for each in self._all if line in each.lines]
        near = [n for n in doing if n not in later][-1:] if own == ["}"] else later[:1]
        if not near:
            return ((self.anywhere,),)
        [at] = near
        before: int | None = at
        while before is not None and not self._start(before):
            before = self._before(before)
        signs = list(islice(self._witnesses(at), _WITNESSES))
        if before is not None:
            signs.append(self._sign(before))
        if all(statement.kind != "guard" for statement in self._all[:at]):
            signs.append((self.anywhere,))
        return tuple(signs) or NEVER

    @property
    def anywhere(self) -> frozenset[int]:
        """One of these runs if the function does, inlined or not."""
        lines = self.function.lines
        return self._addresses(lines, starts=True) or self._addresses(lines)

    @cached_property
    def _all(self) -> list[Statement]:
        return [each for each in self.function.statements if each.kind != "declaration"]

    def _index(self, line: int) -> int | None:
        return next((n for n, s in enumerate(self._all) if _does(s) and line in s.lines), None)

    def _addresses(self, lines: range, *, starts: bool = False) -> frozenset[int]:
        rows = (row for line in lines for row in self.rows.get(line, ()))
        return frozenset(row.address for row in rows if row.starts or not starts)

    def _marks(self, statement: Statement) -> frozenset[int]:
        return self._addresses(statement.lines[:1], starts=True)

    def _start(self, at: int) -> frozenset[int]:
        if at not in self._starts:
            self._starts[at] = self._find_start(at)
        return self._starts[at]

    def _find_start(self, at: int) -> frozenset[int]:
        statement = self._all[at]
        marks, opener = self._marks(statement), self._opener(at)
        found = marks or self._addresses(statement.lines)
        branch = opener.kind == "guard" or opener.tokens[0].text in ("else", "case", "default")
        if branch and statement.tokens[0].text in JUMPS:
            # Its mark may fall on whatever comes next in memory, and returns share their code.
            others = (each for each in self._all if _does(each) and each is not statement)
            found = found.difference(*map(self._marks, others))
        if marks or opener.kind != "guard":
            return found
        # Among the test's own instructions, they run whichever way it goes.
        test = self._addresses(opener.lines)
        return frozenset(
            address
            for address in found
            if not any(0 <= address - mark < _TEST_LENGTH for mark in self._marks(opener))
            or not any(0 <= other - address < _TEST_LENGTH for other in test)
        )

    def _sign(self, at: int) -> Sign:
        before = self._before(at)
        earlier = None if before is None else self._start(before)
        return (self._start(at), earlier) if earlier else (self._start(at),)

    def _opener(self, at: int) -> Statement:
        """What comes before it and its opening brace, such as the `if` whose body it starts."""
        return self._all[max(at - 1 - (self._all[at - 1].tokens[0].text == "{"), 0)]

    def _is_bare_branch(self, at: int) -> bool:
        """All of a branch or a loop, without braces."""
        return self._all[at - 1].kind == "guard" or self._all[at - 1].tokens[0].text == "else"

    def _before(self, at: int) -> int | None:
        """The statement that runs just before it, and always leads to it."""
        earlier = self._all[at - 1]
        plain = earlier.kind == "plain" and earlier.tokens[0].text not in JUMPS
        return at - 1 if plain and not self._is_bare_branch(at - 1) else None

    def _witnesses(self, at: int) -> Iterator[Sign]:
        """Later statements that cannot be reached without it, and that have a sure sign."""
        depth = 0
        for later in range(at + 1, at + 1 if self._is_bare_branch(at) else len(self._all)):
            statement = self._all[later]
            depth += {"{": 1, "}": -1}.get(statement.tokens[0].text, 0)
            if depth < 0 or statement.kind == "label":
                return
            sure = _does(statement) and (statement.kind == "guard" or len(self._sign(later)) > 1)
            if sure and self._marks(statement):
                yield self._sign(later)


def _does(statement: Statement) -> bool:
    return statement.kind in ("plain", "guard")
