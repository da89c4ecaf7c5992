"""Makes other people's text safe to show. Subjects and consoles can hold any bytes at all."""

import re
import unicodedata

from rich.cells import cell_len, chop_cells

_UNUSUAL = re.compile(r"[^\n\t -~]")
_SURROGATE = re.compile("[\ud800-\udfff]")
# A frame has its source below it. A selftest puts the same prefix before each line.
_TRACEBACK = re.compile(
    r"^.*Traceback \(most recent call last\):.*\n?"
    r'|^(.{0,40}?)  File ".*", line \d+.*\n?(\1    .*\n?)*',
    re.MULTILINE,
)

# Controls, format characters (bidi overrides among them), surrogates, unassigned code points
# (XML forbids two of them), and the line and paragraph separators.
_HIDDEN = {"Cc", "Cf", "Cs", "Cn", "Zl", "Zp"}


def _spell(match: re.Match[str]) -> str:
    char = match.group()
    if unicodedata.category(char) not in _HIDDEN:
        return char
    if "\udc80" <= char <= "\udcff":  # an undecodable byte, as `surrogateescape` keeps it
        return f"\\x{ord(char) - 0xDC00:02x}"
    return char.encode("unicode_escape").decode()


def encodable(text: str) -> str:
    """Spells out what UTF-8 cannot hold, just as `printable` would, and keeps the rest."""
    return _SURROGATE.sub(_spell, text)


def printable(text: str) -> str:
    """Keeps newlines and tabs, and spells out everything else that is invisible."""
    return _UNUSUAL.sub(_spell, re.sub(r"(?<!\r)\r+\n", "\n", text))


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def excerpt(text: str, lines: int, columns: int = 500) -> list[str]:
    """The first and last lines: a splat names its cause first, a traceback or a build log last."""
    kept = printable(text).expandtabs().rstrip().lstrip("\n").splitlines()
    if len(kept) > lines + 1:
        head = lines // 2
        kept = [*kept[:head], f"[{len(kept) - lines} lines left out]", *kept[head - lines :]]
    return [line if len(line) <= columns else f"{line[:columns]} [cut]" for line in kept]


def without_traceback(text: str) -> str:
    """Leaves out the frames of Python's, and keeps what was raised."""
    return _TRACEBACK.sub("", text)


def wrap(text: str, width: int, first: str = "", rest: str = "  ", hard: bool = False) -> list[str]:
    """Breaks at spaces. A word too long for a line is split only if `hard` is set."""
    words = one_line(text).split()
    if hard:
        room = width - max(len(first), len(rest))
        words = [piece for word in words for piece in chop_cells(word, room)]
    lines: list[str] = []
    for word in words:
        if lines and cell_len(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines.append((rest if lines else first) + word)
    return lines


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"
