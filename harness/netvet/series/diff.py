"""Finds the diff in a text, and checks that it arrived whole.

`git apply` skips what it does not understand, so a damaged diff can apply in part. Every hunk is
counted here, and only what was understood is passed on.
"""

import re
from dataclasses import dataclass

from netvet.errors import InputError
from netvet.series import diffpaths
from netvet.series.diffpaths import NULL, quote, show
from netvet.series.hunks import NO_CONTEXT

START = re.compile(
    rb"^(?:diff --(?:git|cc|combined) |--- .*\n\+\+\+ .*\n@@|Binary files .* differ\r?$)", re.M
)
HUNK = re.compile(rb"@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
AT_TOP = re.compile(rb"@@ -[01]\b")
MOVE = re.compile(rb"(?:rename|copy) (from|to) (.*)")
HEADER = re.compile(rb"(?:old|new|new file|deleted file) mode |(?:dis)?similarity index |index ")
#: A signature, a list's footer, or the next file.
AFTER_HUNK = re.compile(rb"-{2,} ?$|--- |-{4,}")
RESEND = "Get the mail as it was sent, or have it sent again with git send-email"
LOST_TABS = f"the diff's whitespace is damaged: tabs became spaces. {RESEND}"
MAX_HEADER_LINE = 8192


@dataclass(frozen=True)
class Diff:
    text: bytes = b""
    files: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def find_diff(text: bytes) -> int | None:
    found = START.search(text)
    return found.start() if found else None


def explain_absence(text: bytes) -> str | None:
    """Why a text that once held a diff no longer does."""
    if b"@@ -" not in text:
        return None
    if b"\x1b[" in text:
        return "the diff has colour codes in it; make it with --no-color"
    if re.search(rb"<(br|div|pre|html)\b", text, re.IGNORECASE):
        return f"the diff was turned into HTML. {RESEND}"
    if re.search(rb"^>[> ]{0,20}@@ -", text, re.M):
        return "the diff is only quoted, as in a reply. Use the mail that it quotes"
    if not re.search(rb"^@@ -", text, re.M):
        return f"the diff's whitespace is damaged: its lines were joined or indented. {RESEND}"
    return "the diff has hunks, but no `---` and `+++` lines to name their file"


def read_diff(text: bytes) -> Diff:
    """`text` starts at the diff, and may go on after it."""
    if text.partition(b"\n")[0].endswith(b"\r"):
        text = text.replace(b"\r\n", b"\n")
    reader = _Reader(text.removesuffix(b"\n").split(b"\n"))
    reader.read()
    files = tuple(map(show, dict.fromkeys(reader.names)))
    return Diff(b"\n".join(reader.kept) + b"\n", files, tuple(reader.notes))


def lost_tabs(diff: bytes) -> bool:
    """Whether a mailer seems to have turned the tabs of kernel C into spaces.

    Only the tree can prove it: if such a diff does not apply, this is the likely cause.
    """
    indented = 0
    for file in re.split(rb"(?m)^\+\+\+ b/", diff)[1:]:
        if re.match(rb"\S+\.[ch]\s", file):
            if re.search(rb"(?m)^[ +-]\t", file):
                return False
            indented += len(re.findall(rb"(?m)^[ -] {7}", file))
    return indented >= 2


class _Reader:
    def __init__(self, lines: list[bytes]) -> None:
        self.lines = lines
        self.at = 0
        self.kept: list[bytes] = []
        self.names: list[bytes] = []
        self.notes: list[str] = []

    def peek(self, ahead: int = 0) -> bytes:
        return self.lines[self.at + ahead] if self.at + ahead < len(self.lines) else b""

    def take(self) -> bytes:
        self.at += 1
        return self.peek(-1)

    def at_sides(self) -> bool:
        return self.peek().startswith(b"--- ") and self.peek(1).startswith(b"+++ ")

    def read(self) -> None:
        while self.at < len(self.lines):
            if self.peek().startswith(b"diff --git "):
                self.git_file()
            elif self.at_sides():
                self.plain_file()
            else:
                self.skip(self.take())

    def skip(self, line: bytes) -> None:
        if line.startswith((b"diff --cc ", b"diff --combined ")):
            raise InputError("this is the combined diff of a merge, which cannot be applied")
        if line.startswith(b"Binary files "):
            raise InputError(f"`{show(line)}` has no data; make the diff with git diff --binary")
        if line.startswith(b"@@ -"):
            raise InputError(f"the hunk `{show(line[:60])}` is cut off from its file. {RESEND}")
        if line.startswith(b"Subject: "):
            raise InputError(
                "another mail follows the diff with no `From ` line before it; "
                "put the mails in a folder, one to a file"
            )
        if line.startswith(b"Only in "):
            self.notes.append(f"`{show(line)}` is not in the diff; diff -N would include it")

    def add_names(self, *names: bytes) -> None:
        for name in names:
            diffpaths.check(name)
        self.names += names

    def git_file(self) -> None:
        names = self.take().removeprefix(b"diff --git ").rstrip()
        if len(names) > MAX_HEADER_LINE or b" @@ -" in names:
            raise InputError(f"the diff's whitespace is damaged: its lines were joined. {RESEND}")
        if all(self.peek(ahead).endswith(b" ") for ahead in (-1, 0)):
            raise InputError(f"the diff's whitespace is damaged: lines were padded. {RESEND}")
        if b" " not in names:
            raise InputError(f"the diff's whitespace is damaged: long lines were wrapped. {RESEND}")
        headers, moved = [], {}
        while (move := MOVE.match(self.peek())) or HEADER.match(self.peek()):
            if move:
                moved[move[1]] = diffpaths.unquote(move[2])
            headers.append(self.take())
        if len(moved) == 2:
            old, new = moved[b"from"], moved[b"to"]
            prefixed = names not in (b"%s %s" % (old, new), b"%s %s" % (quote(old), quote(new)))
        elif moved:
            raise InputError(f"the rename or copy `{show(names)}` is cut short. {RESEND}")
        else:
            old, prefixed = diffpaths.git_name(names)
            new = old
        self.add_names(old, new)
        self.kept += [b"diff --git %s %s" % (quote(b"a/" + old), quote(b"b/" + new)), *headers]

        if self.at_sides():
            for mark, name in ((b"--- a/", old), (b"+++ b/", new)):
                given, stamp = diffpaths.side(self.take())
                bare = diffpaths.strip_prefix(given) if prefixed and given != NULL else given
                if bare not in (name, NULL):
                    diffpaths.check(bare)
                    raise InputError(f"the diff of {show(name)} also calls it {show(given)}")
                self.keep_side(mark, name, given, stamp)
            link = any(line.endswith(b" 120000") for line in headers)
            self.hunks(new, link=link)
        elif self.peek() == b"GIT binary patch":
            self.binary(new)
        elif self.peek().startswith(b"Binary files "):
            self.skip(self.take())
        elif not headers or not _needs_no_hunks(headers):
            raise InputError(f"the diff of {show(new)} ends after its header. {RESEND}")

    def plain_file(self) -> None:
        old, new = diffpaths.side(self.take()), diffpaths.side(self.take())
        name = diffpaths.plain_name(old[0], new[0])
        self.add_names(name)
        self.keep_side(b"--- a/", name, *old)
        self.keep_side(b"+++ b/", name, *new)
        self.hunks(name, link=False)

    def keep_side(self, mark: bytes, name: bytes, given: bytes, stamp: bytes) -> None:
        self.kept.append(mark[:4] + (NULL if given == NULL else quote(mark[4:] + name)) + stamp)

    def binary(self, name: bytes) -> None:
        self.kept.append(self.take())
        if not self.peek().startswith((b"literal ", b"delta ")):
            raise InputError(f"the binary diff of {show(name)} has no data. {RESEND}")
        while self.peek().startswith((b"literal ", b"delta ")):
            while self.peek():
                self.kept.append(self.take())
            self.kept.append(self.take())

    def hunks(self, name: bytes, *, link: bool) -> None:
        if self.peek().startswith(b"@@@ "):
            # git refuses these by itself, and the rest of the series can still be listed.
            self.notes.append(f"the diff of {show(name)} has a `@@@` hunk, which will not apply")
            while self.peek().startswith((b"@@", b" ", b"+", b"-")) and self.peek() != b"-- ":
                self.kept.append(self.take())
            return
        if not HUNK.match(self.peek()):
            raise InputError(f"the diff of {show(name)} has no readable hunk. {RESEND}")
        number = 0
        while header := HUNK.match(self.peek()):
            number += 1
            header = self.mend_sides(header, name) if number == 1 else header
            self.kept.append(self.take())
            where = f"hunk {number} of {show(name)}"
            body = self.hunk(where, int(header[1] or 1), int(header[2] or 1))
            self.kept += body
            self.check_end(where)
            # From the first line it may be a whole file, which only the tree can tell.
            if not any(line.startswith(b" ") for line in body) and not AT_TOP.match(header[0]):
                raise InputError(f"{where} {NO_CONTEXT}")
            for line in body if link else ():
                if line.startswith(b"+"):
                    diffpaths.check_link(name, line[1:])

    def mend_sides(self, header: re.Match[bytes], name: bytes) -> re.Match[bytes]:
        """A diff reversed by hand can leave the lines of a whole file counted on /dev/null."""
        old, new = (line[4:].startswith(NULL) for line in self.kept[-2:])
        if (old and header[2] == b"0" != header[1]) or (new and header[1] == b"0" != header[2]):
            self.notes.append(f"the hunk header of {show(name)} had its sides swapped")
            self.lines[self.at] = re.sub(rb"-(\S+) \+(\S+)", rb"-\2 +\1", header[0])
        return HUNK.match(self.peek()) or header

    def hunk(self, where: str, old: int, new: int) -> list[bytes]:
        body = []
        while old or new or self.peek().startswith(b"\\ "):
            if self.at >= len(self.lines) or self.peek().startswith((b"@@ -", b"diff --git ")):
                raise InputError(f"{where} is shorter than its header says. {RESEND}")
            # Mailers strip the lone space of an empty context line; nothing is lost by that.
            line = self.take() or b" "
            if line == b"-- " and re.match(rb"\d+\.\d+", self.peek()):
                raise InputError(f"{where} is shorter than its header says. {RESEND}")
            if line[:1] not in b" +-\\":
                raise InputError(
                    f"the diff's whitespace is damaged: in {where}, the line "
                    f"{show(line[:60])!r} was wrapped or lost its leading space. {RESEND}"
                )
            old -= line[:1] in b" -"
            new -= line[:1] in b" +"
            if old < 0 or new < 0:
                raise InputError(
                    f"{where} does not have the lines that its header counts. {RESEND}"
                )
            body.append(line)
        return body

    def check_end(self, where: str) -> None:
        ahead = 0
        while self.peek(ahead).startswith(b" "):
            ahead += 1
        line = self.peek(ahead)
        if line.startswith((b"+", b"-")) and not AFTER_HUNK.match(line):
            raise InputError(
                f"{where} is longer than its header says, so {show(line[:60])!r} would be lost; "
                "make the diff again"
            )


def _needs_no_hunks(headers: list[bytes]) -> bool:
    """A rename, a change of mode or an empty file: no `index` line names any content."""
    empty = re.compile(rb"index (0+|e69de29\w*|473a0f4\w*)\.\.(0+|e69de29\w*|473a0f4\w*)\b")
    return all(empty.match(line) for line in headers if line.startswith(b"index "))
