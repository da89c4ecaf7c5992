"""Rules that are read straight from the C: `inline`, and the order of local variables."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from netvet.check.result import Finding
from netvet.check.steps import Step, new_findings, with_excerpts, written_findings

_NOT_CODE = re.compile(
    r"""/\*.*?(?:\*/|\Z)|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.DOTALL
)
_INLINE = re.compile(r"(?<!asm )\b(?:inline|__inline|__inline__)\b[^;{}]{0,500}")
_STATIC_FUNCTION = re.compile(r"^static\b[^;{}=]{0,1000}\)\s*\{", re.MULTILINE)
_CALLED = re.compile(r"\b(?!__(?:attribute__|printf|scanf|aligned|section)\b)(\w+)\s*\(")

# Kernel style puts a function's braces, and no others, alone in the first column.
_FUNCTION = re.compile(r"^\{[ \t]*\n(?:(?![{}]).*\n)*+\}", re.MULTILINE)
_BLOCK = re.compile(r"(?:^|[):]|\belse|\bdo)\s*\{$")
_STATEMENT = re.compile(r"(?:return|goto|else|do|case|if|for|while|switch|sizeof|asm|__asm__)\b")
_DECLARATION = re.compile(
    r"(?:(?:typeof|__typeof__)\(.*?\)[\s*]*|\w++[\s*]++)"  # the type's first word
    r"(?:\w++[\s*]++(?=[\w(]))*?"
    r"(?:\(\*(\w+)\)\(|(\w++)\s*(?:__\w+(?:\([^()]*\))?\s*)*[=;,\[])"
    r"|(?:\w*(?:DECLARE|DEFINE)_\w+|H?LIST_HEAD|\w+_ON_STACK)\(([^;]*)"
)


def only_code(text: str) -> str:
    """With comments and the insides of strings blanked. Everything keeps its line and column."""

    def blank(found: re.Match[str]) -> str:
        return re.sub(r"[^\n\t]", " " if found[0].startswith("/") else '"', found[0])

    return _NOT_CODE.sub(blank, text)


def inline(step: Step) -> list[Finding]:
    before, after = (with_excerpts(_inline_faults(texts), texts) for texts in step.c_texts())
    in_headers = [[one for one in side if str(one.file).endswith(".h")] for side in (before, after)]
    old, now = ([one for one in side if str(one.file).endswith(".c")] for side in (before, after))
    level = "warn" if len(now) == len(old) else "fail"
    written = [one.model_copy(update={"level": level}) for one in written_findings(step, old, now)]
    return written + new_findings(*in_headers)


def _inline_faults(texts: dict[str, str]) -> Iterator[Finding]:
    for path, text in texts.items():
        code, header = only_code(text), path.endswith(".h")
        for found in (_STATIC_FUNCTION if header else _INLINE).finditer(code):
            if header and re.search(r"\b(__\w*_|__)?inline(__)?\b", found[0]):
                continue
            name = f"{called[1]}()" if (called := _CALLED.search(found[0])) else "a function"
            fault = "static in a header but not inline" if header else "inline in a .c file"
            line = code.count("\n", 0, found.start()) + 1
            yield Finding(level="fail", message=f"{name} is {fault}", file=path, line=line)


@dataclass(frozen=True)
class _Declaration:
    function: str
    name: str
    """The first variable that it declares."""
    line: int
    text: str
    """Without its indentation and comment."""
    width: int


def variable_order(step: Step) -> Iterator[Finding]:
    """Only disorder that the patch brings: netdev does not want old code reordered."""
    before, after = step.c_texts()
    old = [run for text in before.values() for run in _runs(text)]
    kept = {(one.function, one.text) for run in old for one in run}
    excused = {key for run in old for pair in _inversions(run) for key in _keys(*pair)}
    for path, text in after.items():
        for run in _runs(text):
            untouched = [one for one in run if (one.function, one.text) in kept]
            # No line fits between two that were out of order already.
            gaps = [pair for pair in _inversions(untouched) if _keys(*pair) & excused]
            for upper, lower in _inversions(run):
                trapped = any(upper is above or lower is below for above, below in gaps)
                if not trapped and not _keys(upper, lower) & excused:
                    yield _misplaced(path, upper, lower)


def _inversions(run: list[_Declaration]) -> list[tuple[_Declaration, _Declaration]]:
    return [(upper, lower) for upper, lower in pairwise(run) if lower.width > upper.width]


def _keys(upper: _Declaration, lower: _Declaration) -> set[tuple[str, ...]]:
    """A pair stays the same one if its lines are edited, or if its function is renamed."""
    return {(upper.function, upper.name, lower.name), (upper.text, lower.text)}


def _misplaced(path: str, upper: _Declaration, lower: _Declaration) -> Finding:
    message = f"in {lower.function}(), declare the longest line first"
    if re.search(rf"(?<![.>])\b{re.escape(upper.name)}\b", lower.text.partition("=")[2]):
        message += f"; {lower.name} needs {upper.name}, so assign it below the declarations"
    excerpt = f"{upper.text}\n{lower.text}"
    return Finding(level="warn", message=message, file=path, line=lower.line, excerpt=excerpt)


def _runs(text: str) -> Iterator[list[_Declaration]]:
    """The declarations that open each block of each function, split at empty lines and #ifdefs."""
    code, written = only_code(text), text.split("\n")
    first, counted = 0, 0
    for body in _FUNCTION.finditer(code):
        first, counted = first + code.count("\n", counted, body.start()), body.start()
        head = code[max(body.start() - 2000, 0) : body.start()]
        names = re.findall(r"^(?=\w)(?!__(?:acquires|releases|must_hold)).*?(\w+)\(", head, re.M)
        yield from _runs_in(names[-1] if names else "", body[0].split("\n"), first, written)


def _runs_in(
    function: str, lines: list[str], first: int, written: list[str]
) -> Iterator[list[_Declaration]]:
    run: list[_Declaration] = []
    opening, at = False, 0
    while at < len(lines):
        line, whole = lines[at].strip(), written[first + at]
        at += 1
        if not line and whole.strip():  # a comment
            continue
        declared = opening and not _STATEMENT.match(line) and _DECLARATION.match(line)
        if declared and line.endswith(";"):
            shown = whole[: len(lines[at - 1].rstrip())]
            name = next(group for group in declared.groups() if group is not None)
            run.append(
                _Declaration(function, name, first + at, shown.strip(), len(shown.expandtabs()))
            )
        elif declared:
            # People disagree on where one of several lines belongs, so it may be anywhere.
            while at < len(lines) and not lines[at - 1].rstrip().endswith(";"):
                at += 1
        else:
            if run:
                yield run
            run = []
            if line and not line.startswith("#"):
                opening = bool(_BLOCK.search(line))
