"""The file names in a diff's headers, and which of them a patch may touch."""

import posixpath
import re

from netvet.errors import InputError

QUOTED = rb'"(?:[^"\\]|\\.)*"'
ESCAPES = dict(zip(b"abtnvfr", b"\a\b\t\n\v\f\r", strict=True))
NULL = b"/dev/null"

#: A name that starts with one of these has no `a/` to strip.
KERNEL_FOLDERS = re.compile(
    rb"(Documentation|LICENSES|arch|block|certs|crypto|drivers|fs|include|init|io_uring|ipc"
    rb"|kernel|lib|mm|net|rust|samples|scripts|security|sound|tools|usr|virt)/"
)


def unquote(name: bytes) -> bytes:
    """Undoes git's C-style quoting."""
    if not re.fullmatch(QUOTED, name):
        return name

    def unescape(found: re.Match[bytes]) -> bytes:
        code = found[1]
        return bytes([int(code, 8) if len(code) == 3 else ESCAPES.get(code[0], code[0])])

    return re.sub(rb"\\([0-3][0-7]{2}|.)", unescape, name[1:-1])


def quote(name: bytes) -> bytes:
    escaped = re.sub(rb'[^ -~]|["\\]', lambda found: b"\\%03o" % found[0][0], name)
    return name if escaped == name else b'"' + escaped + b'"'


def show(name: bytes) -> str:
    return name.decode(errors="backslashreplace")


def side(line: bytes) -> tuple[bytes, bytes]:
    """The name on a `---` or `+++` line, and the time stamp after it."""
    name, tab, stamp = line[4:].partition(b"\t")
    if not tab and (found := re.search(rb" \d{4}-\d\d-\d\d \d\d:", name)):
        name, tab, stamp = name[: found.start()], b"\t", name[found.start() + 1 :]
    return unquote(name.rstrip(b" ")), tab + stamp


def strip_prefix(name: bytes) -> bytes:
    if name.startswith(b"/"):
        check(name)
    return name.partition(b"/")[2] or name


def git_name(names: bytes) -> tuple[bytes, bool]:
    """The file that a `diff --git` line names twice, and whether it has prefixes like `a/`."""
    if found := re.fullmatch(rb"(%s) (%s)" % (QUOTED, QUOTED), names):
        pairs = [(unquote(found[1]), unquote(found[2]))]
    else:
        pairs = [(names[: gap.start()], names[gap.end() :]) for gap in re.finditer(b" ", names)]
    for old, new in pairs:
        if old == new:
            return new, False
        if strip_prefix(old) == strip_prefix(new):
            return strip_prefix(new), True
    raise InputError(f"cannot tell which file `diff --git {show(names)}` changes")


def plain_name(old: bytes, new: bytes) -> bytes:
    """The file that a diff without git's headers changes."""
    if NULL in (old, new):
        old = new = new if old == NULL else old
    if not (KERNEL_FOLDERS.match(old) and KERNEL_FOLDERS.match(new)):
        old, new = strip_prefix(old), strip_prefix(new)
    check(old)
    # `diff tun.c tun.c.new` changes tun.c, as `diff tun.c.orig tun.c` does.
    return old if new.startswith(old) else new


def check(name: bytes) -> None:
    parts = name.replace(b"\\", b"/").split(b"/")
    if name.startswith(b"/") or b".." in parts:
        raise InputError(f"the path {show(name)} leaves the tree")
    if any(part.lower().rstrip(b". ") in (b".git", b"git~1") for part in parts):
        raise InputError(f"the path {show(name)} enters .git")
    if not name or b"\0" in name:
        raise InputError(f"{show(name)!r} is not a file name")


def check_link(name: bytes, target: bytes) -> None:
    """A build would follow the link, though git does not."""
    try:
        check(posixpath.normpath(posixpath.join(posixpath.dirname(name), target)))
    except InputError as error:
        raise InputError(f"{show(name)} is a symbolic link, and {error}") from error
