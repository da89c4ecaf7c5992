"""The hunks of a diff that has been read and found whole."""

import re
from dataclasses import dataclass

from netvet.series import diffpaths

HEADER = re.compile(rb"@@ -(\d{1,18})(?:,(\d{1,9}))? \+(\d{1,18})(?:,(\d{1,9}))? @@(.*)")
NO_CONTEXT = "has no lines of context, so its place is not sure; make the diff again without -U0"


@dataclass(frozen=True)
class Hunk:
    path: str
    """The file's name after the patch, or before it if the patch deletes the file."""
    old_start: int
    new_start: int
    heading: bytes
    """What follows the second `@@`: as a rule, the start of the function that the hunk is in."""
    lines: tuple[bytes, ...]
    """Each starts with its mark: a space, `-` or `+`."""
    whole_file: bool
    """It creates or deletes the file."""

    def marked(self, marks: bytes) -> list[bytes]:
        """The text of the lines that have one of these marks."""
        return [line[1:] for line in self.lines if line[:1] in marks]


def read_hunks(diff: bytes) -> list[Hunk]:
    hunks = []
    names = [b"", b""]
    lines = iter(diff.split(b"\n"))
    for line in lines:
        if line.startswith((b"--- ", b"+++ ")):
            names = [names[1], diffpaths.side(line)[0]]
        elif header := HEADER.match(line):
            left = int(header[2] or 1) + int(header[4] or 1)
            body = []
            while left > 0 and (text := next(lines, None)) is not None:
                if not text.startswith(b"\\"):
                    body.append(text or b" ")
                    left -= 1 if text.startswith((b"-", b"+")) else 2
            name = names[0] if names[1] == diffpaths.NULL else names[1]
            hunks.append(
                Hunk(
                    path=diffpaths.show(name.partition(b"/")[2]),
                    old_start=int(header[1]),
                    new_start=int(header[3]),
                    heading=header[5].strip(),
                    lines=tuple(body),
                    whole_file=diffpaths.NULL in names,
                )
            )
    return hunks
